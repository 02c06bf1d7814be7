package api_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// kit makes a plugin with one of each part, whose program prints $1.
const kit = `kit() {
	mkdir -p skills/greet roles workflows
	printf '%s\n' --- 'description: Greets people.' --- 'Run hello.' >skills/greet/SKILL.md
	echo "echo $1" >skills/greet/hello; chmod +x skills/greet/hello
	echo 'instructions: Look.' >roles/auditor.yaml
	echo 'steps: {look: {role: auditor, script: $OVERSTORY_PLUGINS/kit/skills/greet/hello}}' >workflows/audit.yaml
}
release() { kit $1; git add -A; git commit -qm $1; git tag -am $1 $1; }
`

// newPlugin runs a script, which may call kit and release, in a new folder of that name.
func (f *testFleet) newPlugin(name, script string) (dir string) {
	dir = filepath.Join(f.t.TempDir(), name)
	check(os.Mkdir(dir, 0o755))
	sh(f.t, dir, kit+script)
	return dir
}

func (f *testFleet) plugin(args ...string) result[string] {
	return try(runOv(f.ctx, "http://"+f.addr, append([]string{"plugin"}, args...)...))
}

func (p *project) skillNames() string {
	var names []string
	for _, s := range try(p.Skills(p.ctx)).ok(p.t) {
		names = append(names, s.Name)
	}
	return strings.Join(names, " ")
}

func TestAPluginFromInstallToRemoval(t *testing.T) {
	f := newFleet(t, "")
	p := f.newProject("shop", "")
	source := f.newPlugin("kit", "git init -qb main; release v1.9.0; release v1.10.0; release v2.0.0-rc1")
	audit := func() string { return p.ended(p.follow("kit:audit", "x"), swarm.RunSucceeded).Answer }

	request := swarm.PluginRequest{PluginSource: swarm.PluginSource{Source: "file://" + source}}
	got := try(f.InstallPlugin(f.ctx, request)).ok(t)
	equal(t, "the pin", got.PluginVersion, swarm.PluginVersion{Version: "v1.10.0", Commit: sh(t, source, "git rev-parse v1.10.0^{commit}")})
	equal(t, "what it brings", fmt.Sprint(got.Skills, got.Roles, got.Workflows), "[kit:greet] [auditor] [kit:audit]")
	try(f.InstallPlugin(f.ctx, request)).ok(t)
	sh(t, source, kit+"release v1.11.0")
	try(f.InstallPlugin(f.ctx, request)).refused(t, swarm.Conflict, "ov plugin update kit")
	equal(t, "its workflow, in its role, after the source has moved", audit(), "v1.10.0")

	hold := p.newBarrier()
	working := p.startRun(hold.String() + "; $OVERSTORY_PLUGINS/kit/skills/greet/hello")
	hold.reached()
	contains(t, f.plugin("update").ok(t), "v1.10.0", "v1.11.0")
	f.restart(func() {})
	equal(t, "what a new agent has", audit(), "v1.11.0")
	hold.release()
	equal(t, "what an agent at work has kept", p.ended(working, swarm.RunSucceeded).Answer, "v1.10.0")

	sh(t, source, kit+"echo 'steps: {a: {needs: b, prompt: x}}' >workflows/bad.yaml; release v1.12.0")
	contains(t, fmt.Sprint(f.plugin("update", "kit").err), "kit stays as it was", "workflows/bad.yaml, line 1")
	f.plugin("update", "kit", "--ref", sh(t, source, "git rev-parse --short v1.9.0^{commit}")).ok(t)

	twin := p.restored(f.backUp())
	equal(t, "what a restored fleet has", twin.ended(twin.follow("kit:audit", "x"), swarm.RunSucceeded).Answer, "v1.9.0")

	f.plugin("disable", "kit").ok(t)
	try(p.StartRun(p.ctx, swarm.RunRequest{Workflow: "kit:audit", Prompt: "x"})).refused(t, swarm.Invalid, "no workflow")
	try(p.StartAgent(p.ctx, swarm.AgentRequest{Role: "auditor", Prompt: "true"})).refused(t, swarm.Invalid, "auditor")
	_, body := f.request(http.MethodGet, "/api/v1/swarms/shop/skills", adminToken, "")
	contains(t, body, `"items":[]`)
	f.plugin("enable", "kit").ok(t)
	equal(t, "the skills", p.skillNames(), "kit:greet")
	f.plugin("remove", "kit").ok(t)
	f.restart(func() {})
	equal(t, "the plugins", len(try(f.Plugins(f.ctx)).ok(t)), 0)

	_, body = f.request(http.MethodGet, "/api/v1/events", adminToken, "")
	for event, want := range map[string]int{"installed": 1, "updated": 2, "disabled": 1, "enabled": 1, "removed": 1} {
		equal(t, "the events plugin."+event, strings.Count(body, `"plugin.`+event+`"`), want)
	}
}

func TestABrokenPluginOrSkillLeavesTheOthersWorking(t *testing.T) {
	f := newFleet(t, "")
	p := f.newProject("shop", "")
	f.plugin("install", f.newPlugin("kit", "kit one")).ok(t)
	for _, c := range []struct{ script, want string }{
		{`kit x; printf '%s\n' --- 'name: a' 'description: [' '  x' --- >skills/greet/SKILL.md`, "skills/greet/SKILL.md is not valid YAML: line 2"},
		{`kit x; echo Greet. >skills/greet/SKILL.md`, "skills/greet/SKILL.md, line 1"},
		{`kit x; printf 'cases:\n  one: {prompt: x}' >skills/greet/evals.yaml`, "skills/greet/evals.yaml, line 2"},
		{`kit x; touch skills/greet/evals.yaml`, "it has no cases"},
		{`kit x; echo 'pushse: true' >>roles/auditor.yaml`, "roles/auditor.yaml, line 2"},
		{`kit x; mv roles/auditor.yaml roles/builder.yaml`, "cannot change the built-in role builder"},
		{`kit x; mkdir .claude-plugin; printf '{\n"name": x}' >.claude-plugin/plugin.json`, "plugin.json, line 2"},
		{`kit x; touch ../outside; ln -s ../outside link`, `"link" is a link to "../outside"`},
		{`kit x; ln -s /skills link; git init -q; release v1.0`, `"link" is a link to "/skills"`},
		{`kit x; truncate -s 33M big`, `"big", of 34603008 bytes, takes the plugin past the limit of 32 MiB`},
		{`kit x; truncate -s 1M skills/greet/SKILL.md`, "skills/greet/SKILL.md is not a regular file of at most"},
		{`kit x`, "both have the role auditor"},
		{`touch notes`, "is no plugin"},
	} {
		contains(t, fmt.Sprint(f.plugin("install", f.newPlugin("other", c.script)).err), c.want)
	}
	contains(t, fmt.Sprint(f.plugin("install", "http://me:secret@"+f.addr+"/kit.git").err), "has credentials in it", "--token-env")
	for _, name := range []string{"../x", "/x", ".git/config", "skills/greet/SKILL.md/x"} {
		files := []swarm.PluginFile{{Path: name, Kind: swarm.FilePlain}, {Path: "skills/greet/SKILL.md", Kind: swarm.FilePlain}}
		request := swarm.PluginRequest{PluginSource: swarm.PluginSource{Source: "/other"}, Upload: &swarm.PluginUpload{Files: files}}
		try(f.InstallPlugin(f.ctx, request)).refused(t, swarm.Invalid, "cannot have a file named")
	}

	out := f.plugin("install", f.newPlugin("other", `kit x; rm -r roles; mkdir hooks; echo {} >hooks/hooks.json; ln -s hello skills/greet/hi; ln -s skills link`)).ok(t)
	contains(t, out, "hooks/hooks.json: a plugin's hooks", "link: it is a link to a folder")
	installed := f.data("plugins", try(f.Plugins(f.ctx)).ok(t)[1].Digest)
	equal(t, "the files", sh(t, installed, "find . -type l; ls; skills/greet/hi"), "skills\nworkflows\nx")

	p.push(`mkdir -p .claude/skills/good .claude/skills/bad; echo x >.claude/skills/bad/SKILL.md
		printf '\357\273\277---\r\ndescription: Use when: it rains\r\n---\r\n' >.claude/skills/good/SKILL.md`)
	f.restart(func() { sh(t, installed, "rm -f skills/greet/SKILL.md; touch skills/greet/SKILL.md") })
	contains(t, f.plugin("list").ok(t), "other is refused: skills/greet/SKILL.md, line 1")
	equal(t, "the skills", p.skillNames(), "bad good kit:greet")
	skills := try(p.Skills(p.ctx)).ok(t)
	contains(t, fmt.Sprint(skills[0].Problems), ".claude/skills/bad/SKILL.md, line 1")
	equal(t, "a description as Windows saves it", skills[1].Description, "Use when: it rains")
	equal(t, "the other plugin's workflow", p.ended(p.follow("kit:audit", "x"), swarm.RunSucceeded).Answer, "one")

	f.plugin("update", "other").ok(t)
	f.restart(func() {})
	equal(t, "the skills, once it is mended", p.skillNames(), "bad good kit:greet other:greet")
}

func TestSkillsAsOtherToolsLayThemOut(t *testing.T) {
	f := newFleet(t, "")
	p := f.newProject("shop", "")
	f.plugin("install", f.newPlugin("my skills.v2", "kit x")).ok(t)
	p.push(kit + `kit x; mkdir -p .claude/skills/file; cd .claude/skills
		ln -s ../../skills/greet linked; ln -s ../../../skills/greet/SKILL.md file/
		ln -s nowhere dangling; ln -s circle circle; ln -s ../../../outside away; ln -s ../../lines flat; cd ../..`)
	equal(t, "the skills", p.skillNames(), "file linked my-skills-v2:greet")
	equal(t, "a linked one", try(p.Skills(p.ctx)).ok(t)[1].Description, "Greets people.")
	p.push("git rm -rq .claude; mkdir -p .claude; ln -s ../skills .claude/skills")
	equal(t, "those of a linked folder", p.skillNames(), "greet my-skills-v2:greet")
}
