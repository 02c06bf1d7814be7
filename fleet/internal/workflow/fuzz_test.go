package workflow

import (
	"strings"
	"testing"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// What fills a hole is text, even if it looks like a hole itself.
func FuzzTemplate(f *testing.F) {
	f.Add("Do this: ", "${{ base }}", " }} and no more")
	f.Add("$", "}}", "\n")
	f.Fuzz(func(t *testing.T, before, prompt, after string) {
		text := before + "${{ prompt }}" + after
		w, problems := Compile("w.yaml", Definition{Steps: []StepDefinition{{Name: Text{Value: "a"}, Prompt: Text{Value: text}}}})
		if strings.Count(text, holeStart) > 1 {
			if w != nil && !w.Last().Quotes() && strings.Count(text, "prompt") < len(w.Last().prompt.holes) {
				t.Error("it has more than the run's prompt in it, and may be run as a script")
			}
			return
		}
		if w == nil {
			t.Fatal(problems)
		}
		plan, err := w.Last().Plan(Scope{Prompt: prompt, Base: "main"}, swarm.DefaultLimits())
		if err != nil || plan.Jobs[0].Prompt != before+prompt+after {
			t.Errorf("got %+v (%v)", plan, err)
		}
	})
}
