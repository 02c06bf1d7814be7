package runtimes

import (
	"cmp"
	"slices"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A Choice is a model, and the way to it. Provider and Protocol are "" for a
// CLI that is unmetered or takes no model.
type Choice struct {
	Model    string `json:"model"` // as the provider knows it; "" leaves it to the CLI
	Provider string `json:"provider,omitempty"`
	Protocol string `json:"protocol,omitempty"`
}

const maxModelName = 255

// modelName fits aliases, full names and suffixes such as [1m], but no flag.
var modelName = lazyre.New(`^[A-Za-z0-9@][A-Za-z0-9._:@/\[\]-]*$`)

// families are the models whose name tells their provider.
var families = map[string]lazyre.Regexp{
	"anthropic": lazyre.New(`^(claude-|sonnet|opus|haiku)`),
	"openai":    lazyre.New(`^(gpt-|o\d)`),
	"google":    lazyre.New(`^gemini-`),
}

// UsesModel is false of a runtime that runs a script.
func (a Adapter) UsesModel() bool { return a.Unmetered || len(a.Protocols) > 0 }

// Choose resolves MODEL or PROVIDER/MODEL, or "" for a's default. speaks
// returns a provider's protocols, or nil if there is no such provider.
func (a Adapter) Choose(model string, speaks func(provider string) []string) (Choice, error) {
	if (!a.UsesModel() || a.FixedModel) && model != "" {
		return Choice{}, swarm.Errorf(swarm.Invalid, "the runtime %s takes no model, and was given %.80q", a.Name, model).
			WithHint("leave the model out, or choose another runtime")
	}
	model = cmp.Or(model, a.Model)
	c := Choice{Model: model}
	if len(a.Protocols) > 0 {
		c = a.split(model)
	}
	if model != "" && (len(model) > maxModelName || !modelName().MatchString(model) || !modelName().MatchString(c.Model)) {
		return c, swarm.Errorf(swarm.Invalid, "%.80q is not a model", model).WithHint("write it as MODEL or PROVIDER/MODEL")
	}
	if c.Provider == "" {
		return c, nil
	}
	spoken := speaks(c.Provider)
	if spoken == nil {
		return c, swarm.Errorf(swarm.Invalid, "there is no provider %.40q", c.Provider).
			WithHint("write the model as PROVIDER/MODEL, with anthropic, openai, google, or one of providers in fleet.yaml")
	}
	common := slices.IndexFunc(a.Protocols, func(p string) bool { return slices.Contains(spoken, p) })
	if common < 0 {
		return c, swarm.Errorf(swarm.Invalid, "the runtime %s cannot use the provider %s: it speaks %s, and the provider %s",
			a.Name, c.Provider, strings.Join(a.Protocols, " or "), strings.Join(spoken, " or ")).
			WithHint("choose another runtime, or another model as PROVIDER/MODEL; 'ov runtimes' lists what each speaks")
	}
	c.Protocol = a.Protocols[common]
	return c, nil
}

func (a Adapter) split(model string) Choice {
	if provider, name, ok := strings.Cut(model, "/"); ok {
		return Choice{Model: name, Provider: provider}
	}
	if families[a.Provider] == nil { // the operator chose an account, which a model's name must not lead away from
		return Choice{Model: model, Provider: a.Provider}
	}
	for provider, family := range families {
		if family().MatchString(model) {
			return Choice{Model: model, Provider: provider}
		}
	}
	return Choice{Model: model, Provider: a.Provider}
}

// Honours reports whether a can do as the options say.
func (a Adapter) Honours(o swarm.RuntimeOptions) error {
	cannot := func(option, why string) error {
		return swarm.Errorf(swarm.Unsupported, "the runtime %s cannot honour %s: %s", a.Name, option, why).
			WithHint("leave it out of the request and of runtime in the configuration, or choose another runtime; 'ov runtimes' lists what each honours")
	}
	switch {
	case o.MaxTurns > 0 && a.Unmetered:
		return cannot("maxTurns", "its model requests pass the gateway by")
	case len(o.AllowedTools) > 0 && len(a.Tools) == 0:
		return cannot("allowedTools", "it has no setting for that")
	case len(o.MCPServers) > 0 && !a.MCP:
		return cannot("mcpServers", "it has no setting for that")
	}
	return nil
}
