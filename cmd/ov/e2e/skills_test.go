package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/overstory-swarm/overstory/fleet/modeltest"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

func skillFile(description, body string) string {
	return fmt.Sprintf("---\ndescription: %s\n---\n%s\n", description, body)
}

// installKit gives the fleet a plugin with the skill kit:greet, and the project the skill tidy.
func (p *project) installKit() {
	p.write("kit/skills/greet/SKILL.md", skillFile("Greets a customer.", "Say ahoy."))
	p.write("kit/skills/secret/SKILL.md", skillFile("Is for people to choose.\ndisable-model-invocation: true", "Whisper."))
	p.write("kit/skills/saved/SKILL.md", "\ufeff---\r\nname: Another Name\r\ndescription: Use when: it was saved on Windows.\r\n---\r\nMind the returns.\r\n")
	p.asAdmin().ov("plugin", "install", "./kit")
	p.write("shop/.claude/skills/tidy/SKILL.md", skillFile("Tidies the shop.", "Sweep first."))
	p.pushAll()
}

func (p *project) asAdmin() user {
	return p.with("OVERSTORY_URL="+p.url(), "OVERSTORY_TOKEN="+adminToken)
}

func (p *project) pushAll() {
	p.sh(`cd shop; git add -A; git -c user.name=p -c user.email=p@example.com commit -qm Skills; git push -q origin main`)
}

func TestClaudeLoadsSkillsWithItsOwnTool(t *testing.T) {
	load := func(name string) modeltest.Reply {
		return modeltest.Reply{Calls: []modeltest.Call{{Name: "Skill", Input: json.RawMessage(`{"skill": "` + name + `"}`)}}}
	}
	f := newCLIFleet(t, modeltest.Steps(load("kit:greet"), load("kit:saved"), load("tidy"),
		modeltest.Bash(`touch "$OVERSTORY_PLUGINS/kit/new"`), modeltest.Say("Ahoy.")))
	p := f.newProject("shop")
	p.installKit()
	p.ended(clis[0].start(p, swarm.RunRequest{Prompt: "Greet."}), swarm.RunSucceeded)

	requests := f.model.Requests()
	first, last := requests[0].System+requests[0].Text, requests[len(requests)-1]
	contains(t, first, "kit:greet: Greets a customer.", "tidy: Tidies the shop.", "it was saved on Windows.", "kit/skills/secret/SKILL.md): Only if you are told")
	lacks(t, "the first request", first, "Say ahoy.", "kit/skills/greet/SKILL.md")
	contains(t, last.Text, "Say ahoy.", "Mind the returns.", "Sweep first.")
	contains(t, last.ToolResult, "Read-only file system")
}

var offered = regexp.MustCompile(`- (?:kit:greet|tidy) \((\S+)\)`)

func TestAnotherCLIReadsTheSkillsThatItIsOffered(t *testing.T) {
	f := newCLIFleet(t, func(r modeltest.Request) modeltest.Reply {
		command := "cat /dev/null"
		for _, line := range offered.FindAllStringSubmatch(r.System+r.Text, -1) {
			command += " " + line[1]
		}
		return modeltest.Steps(modeltest.Bash(command), modeltest.Say("Ahoy."))(r)
	})
	p := f.newProject("shop")
	p.installKit()
	p.ended(clis[1].start(p, swarm.RunRequest{Prompt: "Greet."}), swarm.RunSucceeded)
	contains(t, f.model.Requests()[1].ToolResult, "Say ahoy.", "Sweep first.")
}

// doer is the least of agent CLIs that can change files: it runs the model's one reply as a script.
var doer = strings.NewReplacer("asker", "doer", `".content[0].text"`, `".content[0].text" | sh -e`).Replace(asker)

var (
	forged    = regexp.MustCompile(`Forge (\w+), which says (\w+) and checks (.*)\.`)
	usedSkill = regexp.MustCompile(`Use the skill (\S+):`)
)

// smith writes the skill that it is told to, and follows one by leaving its last line in a file.
func smith(r modeltest.Request) modeltest.Reply {
	if m := forged.FindStringSubmatch(r.Text); m != nil {
		return modeltest.Say(fmt.Sprintf(`ov expertise record skills "Wrote %[1]s" >&2
			mkdir -p .claude/skills/%[1]s; cd .claude/skills/%[1]s; printf %%s '%[2]s' >SKILL.md
			echo 'cases: {one: {prompt: Sign., check: "%[3]s"}}' >evals.yaml; echo '{"name": "%[1]s"}'`, m[1], skillFile("Signs.", m[2]), m[3]))
	}
	if m := usedSkill.FindStringSubmatch(r.Text); m != nil {
		if file := regexp.MustCompile(`- ` + m[1] + ` \((\S+)\)`).FindStringSubmatch(r.Text); file != nil {
			return modeltest.Say("tail -n 1 " + file[1] + " | tee signature")
		}
	}
	return modeltest.Fail(http.StatusBadRequest, "it is offered no such skill")
}

func TestForgeOffersOnlySkillsThatPass(t *testing.T) {
	needProgram(t, "curl")
	needProgram(t, "jq")
	t.Parallel()
	u := newUser(t)
	f := u.prepare(u.path("data"), smith)
	u.write("fleet.yaml", read(u.path("fleet.yaml"))+doer)
	f.sandbox = "process"
	f.boot()
	p := f.newProject("shop")
	f.sh("cd shop; " + fix + "mkdir -p .overstory; printf '\\nmulch: {enabled: true}\\n' >>.overstory/config.yaml")
	p.write("shop/.claude/skills/broken/SKILL.md", "It has no cases, so it locks nothing.")
	p.pushAll()
	u, before := p.asAdmin(), p.git("rev-parse", "main")
	forge := func(prompt string, want swarm.RunStatus) swarm.Run {
		t.Helper()
		return p.ended(try(p.StartRun(p.ctx, swarm.RunRequest{Workflow: "forge", Runtime: "doer", Prompt: prompt})).ok(t), want)
	}

	contains(t, forge("Forge idle, which says yours and checks true.", swarm.RunFailed).Reason, "idle/one passes with no work done")
	contains(t, forge("Forge wrong, which says mine and checks grep yours signature.", swarm.RunFailed).Reason, "FAILED wrong/one", "not offered")
	equal(t, "the branch, after two that were not offered", p.git("rev-parse", "main"), before)

	contains(t, forge("Forge sign, which says yours and checks grep yours signature.", swarm.RunSucceeded).Answer, "PASSED sign/one")
	equal(t, "what landed", p.git("diff", "--name-only", before, "main"), ".claude/skills/sign/SKILL.md\n.claude/skills/sign/evals.yaml\n.mulch/expertise/skills.jsonl\n.mulch/mulch.config.yaml")
	_, errs := u.exits(1, ov, "skill", "check", "--project", u.path("shop"))
	contains(t, errs, ".claude/skills/broken/SKILL.md, line 1")
	contains(t, u.ov("skill", "list"), "sign", "Signs.")
	contains(t, u.ov("skill", "eval", "sign", "--runtime", "doer"), "PASSED sign/one")

	contains(t, forge("Forge sign, which says mine and checks grep mine signature.", swarm.RunFailed).Reason, "adds one new skill, and changes no other")

	u.write("kit/skills/stale/SKILL.md", skillFile("Signs.", "mine"))
	u.write("kit/skills/stale/evals.yaml", `cases: {one: {prompt: Sign., check: grep yours "$OVERSTORY_INPUT/answer"}}`)
	u.ov("plugin", "install", "./kit")
	out, errs := u.exits(1, ov, "skill", "eval", "kit:stale", "--runtime", "doer")
	contains(t, out+errs, "FAILED kit:stale/one")
	locked := forge("Forge late, which says yours and checks grep yours signature.", swarm.RunFailed)
	contains(t, locked.Reason, "forge is locked", "FAILED kit:stale/one")
	lacks(t, "the reason", locked.Reason, "sign/one")
	for _, r := range f.model.Requests() {
		lacks(t, "a request", r.Text, "Forge late")
	}
}
