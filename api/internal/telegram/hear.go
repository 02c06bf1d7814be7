package telegram

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/api/internal/caller"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// patience bounds the calls for one update, behind which all the others wait.
	patience = time.Minute
	// These are Telegram's limits on a menu.
	maxMenu, maxDescription = 100, 256
)

var (
	// An app may add the bot's name to a command.
	commandLine = regexp.MustCompile(`(?s)^/([\w:-]+)(?:@\w+)?(\s.*)?$`)
	menuName    = regexp.MustCompile(`^[a-z0-9_]{1,32}$`)

	// ownCommands stand for the flags of ov chat. The swarm carries out all others.
	ownCommands = []menuItem{
		{"swarm", "[ID] – Show the swarms, or talk to the one that you name"},
		{"budget", "[USD|off] – Show the most that a message may cost, or set it"},
	}
)

// hear acts on an update, unless it did just before a restart.
func (p *person) hear(ctx context.Context, u update) {
	if u.ID == p.Update {
		return
	}
	call, cancel := context.WithTimeout(client.WithIdempotencyKey(ctx, fmt.Sprintf("%d-%d", p.bot.self.ID, u.ID)), patience)
	defer cancel()
	var err error
	if u.Press != nil {
		err = p.pressed(call, u.Press)
	} else {
		err = p.read(call, u.Message)
	}
	if err != nil {
		if ctx.Err() != nil {
			return // it comes again
		}
		p.tell(explain(err), false)
	}
	p.Update = u.ID
	p.keep(ctx)
}

func explain(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return "The fleet has not answered in time, and may still do it. Look before you ask again."
	}
	return "Not done: " + err.Error()
}

func (p *person) read(ctx context.Context, m *message) error {
	switch {
	case m.Text == "":
		return swarm.Errorf(swarm.Invalid, "the bot reads only text").WithHint("write it out")
	case m.Forwarded != nil, m.ViaBot != nil:
		return swarm.Errorf(swarm.Invalid, "those are someone else's words").WithHint("if you mean them, paste them into a message of your own")
	case p.isAboutNeed(m.ReplyTo):
		return p.answered(ctx, m)
	}
	found := commandLine.FindStringSubmatch(m.Text)
	if found == nil {
		return p.say(ctx, m.Text)
	}
	switch name, rest := found[1], found[2]; strings.ToLower(name) {
	case "start", "help":
		return p.help(ctx)
	case "swarm":
		return p.chooseSwarm(ctx, strings.TrimSpace(rest))
	case "budget":
		return p.chooseBudget(strings.TrimSpace(rest))
	default:
		return p.say(ctx, "/"+name+rest)
	}
}

// commands returns the bot's own, and those of the user's swarm if it can.
func (p *person) commands(ctx context.Context) ([]menuItem, error) {
	all := slices.Clone(ownCommands)
	s, err := p.choose(ctx, p.Swarm)
	if err != nil {
		return all, err
	}
	for c, err := range s.ChatCommands(ctx) {
		if err != nil {
			return all, err
		}
		name := strings.NewReplacer("-", "_", ":", "_").Replace(strings.ToLower(c.Name))
		if c.Argument != "" {
			c.Description = c.Argument + " – " + c.Description
		}
		if !slices.ContainsFunc(all, func(other menuItem) bool { return other.Command == name }) {
			all = append(all, menuItem{name, clip(cmp.Or(strings.TrimSpace(c.Description), "A "+c.Kind), maxDescription)})
		}
	}
	return all, nil
}

func (p *person) help(ctx context.Context) error {
	all, err := p.commands(ctx)
	lines := []string{"Write to talk to the swarm's chat agent. Whatever needs you comes here, with buttons.", ""}
	for _, c := range all {
		lines = append(lines, "/"+c.Command+" "+c.Description)
	}
	if err != nil {
		lines = append(lines, "", "A swarm has more, but "+err.Error())
	}
	p.tell(strings.Join(lines, "\n"), false)
	p.menuDue = true
	return nil
}

func (p *person) nextMenu(ctx context.Context) (*write, error) {
	if !p.menuDue {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	all, _ := p.commands(ctx) // /help says why some are missing
	all = slices.DeleteFunc(all, func(c menuItem) bool { return !menuName.MatchString(c.Command) })
	in := request{Menu: all[:min(len(all), maxMenu)], Scope: scope{"chat", p.id}}
	return &write{"setMyCommands", in, func(int64) { p.menuDue = false }}, nil
}

// choose returns the swarm with that id, or with none the only one.
func (p *person) choose(ctx context.Context, id string) (*client.Swarm, error) {
	none := func(context.Context) (string, error) { return "", nil }
	return caller.Caller{Client: p.fleet, Default: none}.Choose(ctx, id, "choose one with /swarm ID")
}

func (p *person) chooseSwarm(ctx context.Context, id string) error {
	if id != "" {
		t, err := p.join(ctx, id)
		if err == nil {
			p.tell("You are talking to "+t.Swarm+".", false)
		}
		return err
	}
	lines := []string{"Choose a swarm with /swarm ID. You may see these:"}
	for s, err := range p.fleet.Swarms(ctx) {
		if err != nil {
			return err
		}
		if s.ID == p.Swarm {
			s.ID += ", to which you are talking"
		}
		lines = append(lines, s.ID)
	}
	p.tell(strings.Join(lines, "\n"), false)
	return nil
}

func (p *person) chooseBudget(dollars string) error {
	switch usd, err := strconv.ParseFloat(strings.TrimPrefix(dollars, "$"), 64); {
	case dollars == "":
	case strings.EqualFold(dollars, "off"):
		p.BudgetUSD = nil
	case err == nil && usd > 0 && !math.IsInf(usd, 0):
		p.BudgetUSD = &usd
	default:
		return swarm.Errorf(swarm.Invalid, "%.40q is not a budget", dollars).WithHint("write it like /budget 2.50 or /budget off")
	}
	text := "Your messages have only the swarm's budgets."
	if p.BudgetUSD != nil {
		text = "Each of your messages may cost " + swarm.Dollars(*p.BudgetUSD) + ", with the runs that it starts."
	}
	p.tell(text, false)
	return nil
}
