package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/project"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// These keep the answer to /history to a screen or two.
const recalledMessages, maxRecalled = 20, 400

// A commandLine is a message that starts with a command's name.
type commandLine struct {
	by             swarm.Caller
	name, argument string
	allowance      allowance
}

// commandName takes no path for a command: "/etc/hosts is empty" is a message.
var commandName = regexp.MustCompile(`^/([\w:-]+)(?:\s|$)`)

func parseCommand(by swarm.Caller, req swarm.ChatRequest) (_ commandLine, ok bool) {
	found := commandName.FindStringSubmatch(req.Text)
	if found == nil {
		return commandLine{}, false
	}
	return commandLine{by, found[1], strings.TrimSpace(req.Text[len(found[0]):]), allowanceOf(by, req)}, true
}

// A command is one that the conversation has.
type command struct {
	swarm.ChatCommand
	obey func(context.Context, commandLine) (swarm.ChatMessage, error)
}

// plainName is how a command's name is spelt where only letters, digits and _ are allowed, as in Telegram.
func plainName(name string) string {
	return strings.NewReplacer("-", "_", ":", "_").Replace(strings.ToLower(name))
}

func (s *Supervisor) builtInCommands() []command {
	builtIn := func(name, argument, description string) swarm.ChatCommand {
		return swarm.ChatCommand{Name: name, Argument: argument, Description: description, Kind: "builtin"}
	}
	return []command{
		{builtIn("help", "", "List the commands"), s.listCommands},
		{builtIn("history", "", "Show what was said last"), s.recall},
		{builtIn("agents", "", "List the swarm's live agents"), s.listAgents},
		{builtIn("tokens", "", "Show what this session has used and cost"), s.countTokens},
		{builtIn("model", "[MODEL]", "Show the model, or change it; default undoes that"), s.chooseModel},
		{builtIn("stop", "", "Interrupt the reply, and drop the messages that wait"), s.stopReplies},
		{builtIn("reset", "", "Start a new session, which remembers nothing"), s.resetChat},
	}
}

// commands returns them all, or with an error the built-in ones. Of two with one name the first counts, so a repository cannot take a built-in one's.
func (s *Supervisor) commands(ctx context.Context, by swarm.Caller) ([]command, error) {
	all := s.builtInCommands()
	workflows, err := s.Workflows(ctx)
	if err != nil {
		return all, err
	}
	skills, err := s.Skills(ctx, by)
	if err != nil {
		return all, err
	}
	add := func(c command, problems []string) {
		if len(problems) == 0 && !slices.ContainsFunc(all, func(other command) bool { return other.Name == c.Name }) {
			c.Description = title(c.Description)
			all = append(all, c)
		}
	}
	for _, w := range workflows.Items {
		add(command{swarm.ChatCommand{Name: w.Name, Argument: "PROMPT", Description: w.Description, Kind: "workflow"}, s.startWorkflow}, w.Problems)
	}
	for _, k := range skills.Items {
		use := func(ctx context.Context, line commandLine) (swarm.ChatMessage, error) {
			return s.useSkill(ctx, line, k)
		}
		add(command{swarm.ChatCommand{Name: k.Name, Argument: "[TASK]", Description: k.Description, Kind: "skill"}, use}, k.Problems)
	}
	return all, nil
}

// ChatCommands lists the commands of the conversation.
func (s *Supervisor) ChatCommands(ctx context.Context, by swarm.Caller) (page swarm.Page[swarm.ChatCommand], _ error) {
	all, err := s.commands(ctx, by)
	for _, c := range all {
		page.Items = append(page.Items, c.ChatCommand)
	}
	return page, err
}

func (s *Supervisor) obey(ctx context.Context, line commandLine) (_ swarm.ChatMessage, err error) {
	named := func(c command) bool { return c.Name == line.name }
	alike := func(c command) bool { return plainName(c.Name) == plainName(line.name) }
	all := s.builtInCommands()
	if !slices.ContainsFunc(all, alike) { // those work while the remote is away
		if all, err = s.commands(ctx, line.by); err != nil {
			return swarm.ChatMessage{}, err
		}
	}
	i := slices.IndexFunc(all, named)
	if i < 0 {
		i = slices.IndexFunc(all, alike)
	}
	switch {
	case i < 0:
		return swarm.ChatMessage{}, swarm.Errorf(swarm.Invalid, "there is no command /%.80s", line.name).
			WithHint("/help lists them; to say that to the agent, put a word before it")
	case all[i].Argument == "" && line.argument != "":
		return swarm.ChatMessage{}, swarm.Errorf(swarm.Invalid, "/%s takes nothing after it", all[i].Name).WithHint("give it on a line of its own")
	}
	line.name = all[i].Name
	return all[i].obey(ctx, line)
}

// fleetSays returns an answer that is not kept.
func fleetSays(lines ...string) swarm.ChatMessage {
	return swarm.ChatMessage{From: swarm.Fleet, Text: strings.Join(lines, "\n"), Outcome: swarm.ChatAnswered, Cost: swarm.Usage{}.Cost(), CreatedAt: now()}
}

// note records a change that all in the conversation should know of, and returns it as the command's answer.
func (s *Supervisor) note(ctx context.Context, by swarm.Caller, text string) (swarm.ChatMessage, error) {
	id := newID("msg")
	if err := s.change(func() error {
		return s.remarkOn(id, agent{}, text, remark{Outcome: swarm.ChatAnswered}, receiptOf(by, id))
	}); err != nil {
		return swarm.ChatMessage{}, err
	}
	return s.said(ctx, []string{id})
}

// chatAgent returns the newest, and whether that is live.
func (s *Supervisor) chatAgent() (a agent, live bool, err error) {
	err = s.read(func() error {
		a, _ = s.agentNamed(swarm.RoleChat)
		live = s.takesMail(a)
		return nil
	})
	return a, live, err
}

func (s *Supervisor) listCommands(ctx context.Context, line commandLine) (swarm.ChatMessage, error) {
	all, err := s.commands(ctx, line.by)
	headings := map[string]string{"workflow": "Workflows, each of which starts a run:", "skill": "Skills, which the agent uses:"}
	var lines []string
	for i, c := range all {
		if i > 0 && c.Kind != all[i-1].Kind {
			lines = append(lines, "", headings[c.Kind])
		}
		lines = append(lines, fmt.Sprintf("%-22s %s", "/"+c.Name+" "+c.Argument, c.Description))
	}
	if project.IsConfigError(err) {
		lines, err = append(lines, "", "Workflows and skills are left out: "+err.Error()), nil
	}
	return fleetSays(lines...), err
}

func (s *Supervisor) recall(ctx context.Context, _ commandLine) (swarm.ChatMessage, error) {
	said, err := s.Chat(ctx, swarm.FeedQuery{Last: recalledMessages}, false)
	if err != nil {
		return swarm.ChatMessage{}, err
	}
	var lines []string
	for m, err := range said {
		if err != nil {
			return m, err
		}
		lines = append(lines, m.From+": "+strings.ReplaceAll(clip(m.Text, maxRecalled), "\n", "\n  "))
	}
	return fleetSays(cmp.Or(strings.Join(lines, "\n"), "Nothing has been said yet.")), nil
}

func (s *Supervisor) listAgents(context.Context, commandLine) (swarm.ChatMessage, error) {
	var lines []string
	err := s.read(func() error {
		for _, a := range s.agents.liveRows() {
			if about := ": " + a.Title; !a.Status.Ended() {
				if a.Rights.Standing {
					about = ""
				}
				lines = append(lines, fmt.Sprintf("%s (%s) is %s%s", a.Name, a.Role, a.Status, about))
			}
		}
		return nil
	})
	return fleetSays(cmp.Or(strings.Join(lines, "\n"), "No agent is live.")), err
}

func (s *Supervisor) countTokens(context.Context, commandLine) (swarm.ChatMessage, error) {
	a, live, err := s.chatAgent()
	if !live {
		return fleetSays("This session has used nothing yet."), err
	}
	t, cost := a.Usage.Tokens, "not known"
	if a.CostUSD != nil {
		cost = swarm.Dollars(*a.CostUSD)
	}
	if a.Budget.USD > 0 {
		cost += ", of a budget of " + swarm.Dollars(a.Budget.USD)
	}
	return fleetSays(
		fmt.Sprintf("Tokens: %d (input %d, output %d, cache read %d, cache write %d)", t.Total(), t.Input, t.Output, t.CacheRead, t.CacheWrite),
		fmt.Sprintf("Requests: %d", a.Usage.Requests),
		"Cost: "+cost,
	), nil
}

func (p plan) describe() string {
	return cmp.Or(p.model, "the default one") + ", on the runtime " + p.runtime
}

func (s *Supervisor) chooseModel(ctx context.Context, line commandLine) (swarm.ChatMessage, error) {
	if line.argument == "" {
		a, live, err := s.chatAgent()
		p := plan{runtime: a.Runtime, model: a.Model}
		if cfg := s.config(); !live && err == nil {
			p, err = s.resolveRuntime(cfg, cfg.Roles[swarm.RoleChat], choice{}, plan{model: a.Chosen})
		}
		return fleetSays("The model is " + p.describe() + "."), err
	}
	chosen := line.argument
	if chosen == "default" {
		chosen = ""
	}
	if len(strings.Fields(chosen)) > 1 || len(chosen) > maxLabel {
		return swarm.ChatMessage{}, swarm.Errorf(swarm.Invalid, "%.80q is not a model's name", chosen).WithHint("write MODEL, PROVIDER/MODEL or default")
	}
	var p plan
	if err := s.withChatAgent(ctx, line.by, &chosen, func(a agent) (err error) {
		if a.inTurn() || a.Exchange.MessageID != "" {
			return swarm.Errorf(swarm.Conflict, "the agent is in the middle of a turn").WithHint("wait for its reply, or /stop it")
		}
		cfg := s.config()
		if p, err = s.planRuntime(cfg, cfg.Roles[a.Role], choice{}, plan{runtime: a.Runtime, model: chosen, options: a.RuntimeOptions}); err != nil {
			return err
		}
		p.applyTo(&a.Agent)
		if a.Chosen = chosen; a.Sandbox != nil { // which was told its model as it started
			return s.retire(a, a.trouble())
		}
		return s.putAgent("", line.by.Name, a)
	}); err != nil {
		return swarm.ChatMessage{}, err
	}
	return s.note(ctx, line.by, line.by.Name+" has set the model to "+p.describe()+".")
}

func (s *Supervisor) stopReplies(ctx context.Context, line commandLine) (swarm.ChatMessage, error) {
	var waiting []mail
	if err := s.change(func() error {
		a, _ := s.agentNamed(swarm.RoleChat)
		waiting = s.unanswered(a)
		for _, m := range waiting {
			if err := s.interruptReply(line.by, m); err != nil {
				return err
			}
		}
		return nil
	}); err != nil || len(waiting) == 0 {
		return fleetSays("No message is waiting for a reply."), err
	}
	_, err := s.awaitReply(ctx, waiting[0].ID)
	return fleetSays("Stopped."), err
}

// resetChat stops the agent, so that the next message starts another, with a new session, worktree and budget.
func (s *Supervisor) resetChat(ctx context.Context, line commandLine) (swarm.ChatMessage, error) {
	var a agent
	if err := s.change(func() error {
		if a, _ = s.agentNamed(swarm.RoleChat); !s.takesMail(a) {
			return nil
		}
		return s.endAgent(a, swarm.AgentStopped, "reset by "+line.by.Name, line.by.Name)
	}); err != nil {
		return swarm.ChatMessage{}, err
	}
	if err := s.awaitFor(ctx, endPatience, func() bool { return s.agents.rows[a.ID].Ending == nil }); err != nil {
		return swarm.ChatMessage{}, err
	}
	return s.note(ctx, line.by, line.by.Name+" has reset the conversation. The agent remembers nothing from before.")
}

// startWorkflow starts a run in the person's own name, with no model in between.
func (s *Supervisor) startWorkflow(ctx context.Context, line commandLine) (swarm.ChatMessage, error) {
	if line.argument == "" {
		return swarm.ChatMessage{}, swarm.Errorf(swarm.Invalid, "/%s needs a prompt", line.name).WithHint("write it after the command")
	}
	req := swarm.RunRequest{Workflow: line.name, Prompt: line.argument, Labels: map[string]string{chatLabel: "command"}}
	r, err := s.startRun(ctx, line.by, req, func(h *hiring) error { h.Allowance = line.allowance; return nil })
	return startedRun(r), err
}

// useSkill asks the agent to. The skill may be newer than its sandbox, or its worktree.
func (s *Supervisor) useSkill(ctx context.Context, line commandLine, k swarm.Skill) (swarm.ChatMessage, error) {
	text := k.Prompt(line.argument)
	if k.Plugin == "" {
		text += "\n\n(It is " + k.File + ". Pull first, in case that has changed.)"
	}
	return s.ask(ctx, line.by, text, remark{Allowance: line.allowance, Plugin: k.Plugin != ""})
}

func startedRun(r swarm.Run) swarm.ChatMessage {
	answer := fleetSays("Started the run " + r.ID + " of " + r.Workflow + ". The conversation will say how it ends.")
	answer.RunID = r.ID
	return answer
}
