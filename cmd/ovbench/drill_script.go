package main

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// This file is what the drill's agents do. Like a model, it remembers nothing:
// the conversation shows which steps are due, and which are done. A step may be
// cut anywhere, so each is safe to repeat.

// A job is one piece of the operator's work. Its text is the prompt of all who work on it.
type job struct {
	kind   jobKind
	number string
}

type jobKind string

const (
	teamJob    jobKind = "team"    // two branches land, one after a review that asks for a change
	soloJob    jobKind = "solo"    // one branch lands
	spoiledJob jobKind = "spoiled" // the gate must refuse its branch, which its author does not heal
	endlessJob jobKind = "endless" // it writes a file, and works until it is cancelled
)

func (j job) String() string { return fmt.Sprintf("Do the %s job %s.", j.kind, j.number) }

var jobText = regexp.MustCompile(`Do the (\w+) job (\d+)\.`)

func jobsIn(text string) (jobs []job) {
	for _, match := range jobText.FindAllStringSubmatch(text, -1) {
		jobs = append(jobs, job{jobKind(match[1]), match[2]})
	}
	return jobs
}

// member names one who works on the job, and also that one's task and folder.
func (j job) member(part string) string { return part + "-" + j.number }

// folder is that of a job for one. They are shelved by their last digits, or each
// commit of a soak would have a tree as long as its past.
func (j job) folder() string {
	return path.Join(string(j.kind), j.number[max(0, len(j.number)-2):], j.number)
}

// yield returns the files that must be on the target when the job is over.
func (j job) yield() []string {
	switch j.kind {
	case teamJob:
		return []string{j.member("left") + "/draft", j.member("left") + "/change", j.member("right") + "/draft"}
	case soloJob:
		return []string{j.folder() + "/draft"}
	}
	return nil
}

// outcome returns how the job's run must end, and a part of its reason.
func (j job) outcome() (swarm.RunStatus, string) {
	switch j.kind {
	case spoiledJob:
		return swarm.RunFailed, gateRefusal
	case endlessJob:
		return swarm.RunCancelled, "cancelled by " + swarm.Operator
	}
	return swarm.RunSucceeded, ""
}

const (
	// gateScript lasts long enough for a fault to find it.
	gateScript = "touch ~/" + gatesMark + "; sleep 0.7; " + refuseSpoilers

	noteSubject, changeSubject, againSubject = "Note", "Make the change", "Look again"
	changesRequested, approved, changeMade   = "CHANGES REQUESTED", "APPROVED", "The change is made"
)

var noteText = regexp.MustCompile(`Subject: ` + noteSubject + ` (\d+)`)

// A deed is what a step has done once its command has succeeded.
type deed struct{ verb, object string }

const (
	wrote   = "wrote"   // a file, which holds its own path
	started = "started" // an agent
	mailed  = "mailed"  // an agent
	queued  = "queued"  // an agent's branch
	ran     = "ran"     // something that leaves nothing to check
)

type step struct {
	deed
	command string
}

// script returns an agent's steps so far, and what it says when they are done.
func script(c conversation) (steps []step, answer string) {
	answer = "Done"
	for _, note := range noteText.FindAllStringSubmatch(c.text, -1) {
		steps = append(steps, write(c.folder()+"/note-"+note[1]))
	}
	switch j := c.job(); c.role {
	case swarm.RoleCoordinator:
		for _, j := range jobsIn(c.text) {
			steps = append(steps, sling(j, swarm.RoleLead, j.member("lead"), j.member("lead")))
		}
	case swarm.RoleLead:
		steps = append(steps, leadSteps(c, j)...)
	case swarm.RoleScout:
		steps = append(steps, write(c.folder()+"/findings"))
	case swarm.RoleReviewer:
		if answer = changesRequested; c.has(againSubject) {
			left := j.member("left")
			steps, answer = append(steps, step{deed{ran, "review"},
				fmt.Sprintf("git fetch -q origin %s && git cat-file -e FETCH_HEAD:%s/change", branchOf(left), left)}), approved
		}
	case swarm.RoleBuilder:
		if steps = append(steps, builderSteps(c, j)...); c.has(changeSubject) {
			steps, answer = append(steps, write(c.folder()+"/change")), changeMade
		}
	}
	return steps, answer
}

func leadSteps(c conversation, j job) (steps []step) {
	scout, left, right, reviewer := j.member("scout"), j.member("left"), j.member("right"), j.member("reviewer")
	after := func(news string, due ...step) {
		if c.has(news) {
			steps = append(steps, due...)
		}
	}
	after(j.String(), sling(j, swarm.RoleScout, scout, scout))
	after(scout+" has completed",
		step{deed{ran, "spec"}, fmt.Sprintf("ov spec write %s --body 'Write a draft.'", left)},
		sling(j, swarm.RoleBuilder, left, left, "--files", left),
		sling(j, swarm.RoleBuilder, right, right, "--files", right))
	after(right+" has completed", merge(right))
	after(left+" has completed", sling(j, swarm.RoleReviewer, reviewer, left))
	after(changesRequested, mail(left, changeSubject))
	after(changeMade, mail(reviewer, againSubject))
	after(approved, merge(left))
	return steps
}

func builderSteps(c conversation, j job) []step {
	steps := []step{write(c.folder() + "/draft")}
	switch j.kind {
	case endlessJob:
		return append(steps, step{deed{ran, "toil"}, sleeperScript})
	case spoiledJob:
		steps = append(steps, write(c.folder()+"/"+spoiler))
	}
	// What it writes later, it leaves for the fleet to commit.
	return append(steps, step{deed{ran, "commit"}, "git add . && { git diff --cached --quiet || git commit -qm Draft; }"})
}

func write(file string) step {
	return step{deed{wrote, file}, fmt.Sprintf("mkdir -p %s && echo %s >%[2]s", path.Dir(file), file)}
}

// sling looks first, since a name is free again once its run has ended.
func sling(j job, role, name, task string, more ...string) step {
	return step{deed{started, name}, fmt.Sprintf(
		`seen=$(ov inspect %s 2>&1) || { echo "$seen" | grep 'has no agent' && ov sling %s --capability %s --name %[1]s --prompt '%[4]s' %s; }`,
		name, task, role, j, strings.Join(more, " "))}
}

func mail(to, subject string) step {
	return step{deed{mailed, to}, fmt.Sprintf("ov mail send --to %s --subject '%s'", to, subject)}
}

func merge(author string) step {
	return step{deed{queued, author}, fmt.Sprintf(
		`seen=$(ov merge --branch %s 2>&1) || { echo "$seen"; echo "$seen" | grep -q 'is already'; }`, branchOf(author))}
}

func branchOf(member string) string { return swarm.BranchPrefix + member + "/" + member }

// shell is the step as a command that says how it went, and keeps the rest of
// its output unless it fails. One that is refused because its agent is at work
// again is put off, until that agent's next mail.
func (s step) shell() string {
	return fmt.Sprintf(`if out=$({ %s; } 2>&1); then echo 'STEP DONE: %s %s.'; else case $out in
*'still at work'* | *'has not completed'* | *'already working'*) echo 'STEP PUT OFF: %[2]s %[3]s.' ;;
*) echo "STEP FAILED: $out"; sleep 0.2 ;;
esac; fi`, s.command, s.verb, s.object)
}

var doneText = regexp.MustCompile(`(?m)^STEP DONE: (\w+) (\S+)\.$`)

// deeds returns all that the conversation shows to have been done.
func (c conversation) deeds() (deeds []deed) {
	for _, match := range doneText.FindAllStringSubmatch(c.text, -1) {
		deeds = append(deeds, deed{match[1], match[2]})
	}
	return deeds
}

// next returns the first of the steps that is neither done nor put off.
func (c conversation) next(steps []step) (step, bool) {
	done, sinceMail := c.deeds(), c.text[max(0, strings.LastIndex(c.text, "\nMail from ")):]
	for _, s := range steps {
		if !slices.Contains(done, s.deed) && !strings.Contains(sinceMail, fmt.Sprintf("STEP PUT OFF: %s %s.", s.verb, s.object)) {
			return s, true
		}
	}
	return step{}, false
}
