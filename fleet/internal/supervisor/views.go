package supervisor

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A viewer turns records into what the API shows, by reading their long texts
// from the journal. It needs no lock. Each method also says how much it read.
type viewer struct {
	ctx context.Context
	*ledger
}

func (s *Supervisor) view(ctx context.Context) viewer { return viewer{ctx, &s.ledger} }

func (v viewer) text(ref textRef) (string, error) {
	if ref == 0 {
		return "", nil
	}
	stored, err := v.journal.Get(v.ctx, uint64(ref))
	return string(stored.Data), err
}

// answer reads an answer, and the value that a schema made of it.
func (v viewer) answer(text, parsed textRef) (answer string, output json.RawMessage, err error) {
	answer, err = v.text(text)
	value, valueErr := v.text(parsed)
	return answer, json.RawMessage(cmp.Or(value, "null")), cmp.Or(err, valueErr)
}

func (v viewer) ofRun(r run) (_ swarm.Run, size int, err error) {
	if r.PullID != "" {
		r.Branch = r.target()
	}
	r.Answer, r.Output, err = v.answer(r.AnswerText, r.OutputText)
	return r.Run, len(r.Answer) + len(r.Output), err
}

func (v viewer) ofAgent(a agent) (_ swarm.Agent, size int, err error) {
	a.Answer, a.Output, err = v.answer(a.AnswerText, a.OutputText)
	return a.Agent, len(a.Answer) + len(a.Output), err
}

func (v viewer) ofMail(m mail) (_ swarm.Mail, size int, err error) {
	stored, err := v.journal.Get(v.ctx, cmp.Or(m.CopyOf, m.Born))
	if err != nil {
		return m.Mail, 0, err
	}
	first := entry{Mail: &mail{}}
	err = json.Unmarshal(stored.Data, &first)
	m.Body, m.Payload = first.Mail.Body, first.Mail.Payload
	return m.Mail, len(stored.Data), err
}

func (v viewer) ofMerge(m queueEntry) (_ swarm.Merge, size int, err error) {
	output, err := v.text(m.OutputText)
	if output != "" {
		m.Gates = slices.Clone(m.Gates)
		m.Gates[len(m.Gates)-1].Output = output
	}
	return m.Merge, len(output), err
}

func (v viewer) ofSpec(sp spec) (_ swarm.Spec, size int, err error) {
	sp.Body, err = v.text(sp.BodyText)
	return sp.Spec, len(sp.Body), err
}

func (v viewer) ofEntry(e entry) (json.RawMessage, error) {
	switch {
	case e.Notice != nil:
		return e.Notice.Data, nil
	case e.Run != nil:
		return marshal(v.ofRun(*e.Run))
	case e.Agent != nil:
		return marshal(v.ofAgent(*e.Agent))
	case e.Rule != nil:
		return json.Marshal(e.Rule.view())
	case e.Pull != nil:
		return json.Marshal(e.Pull.Pull)
	case e.Group != nil:
		return json.Marshal(swarm.TaskGroupRequest{Name: e.Group.Name, Tasks: e.Group.Tasks})
	case e.Claim != nil:
		return json.Marshal(e.Claim.Claim)
	case e.Step != nil:
		return json.Marshal(e.Step.Step)
	case e.Dismissal != nil:
		return json.Marshal(e.Dismissal.Need)
	case e.Spec != nil:
		return marshal(v.ofSpec(*e.Spec))
	case e.Merge != nil:
		return marshal(v.ofMerge(*e.Merge))
	default:
		return marshal(v.ofMail(*e.Mail))
	}
}

func marshal[V any](view V, _ int, err error) (json.RawMessage, error) {
	if err != nil {
		return nil, err
	}
	return json.Marshal(view)
}

// ofAll views mail in order.
func (v viewer) ofAll(all []mail) ([]swarm.Mail, error) {
	views := make([]swarm.Mail, len(all))
	for i, m := range all {
		var err error
		if views[i], _, err = v.ofMail(m); err != nil {
			return nil, err
		}
	}
	return views, nil
}

// title returns the start of a prompt's first line.
func title(prompt string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(prompt), "\n")
	return clip(strings.TrimSpace(line), 80)
}

// clip cuts text to at most limit bytes and a mark, between characters.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
