package skill

import (
	"path"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzSkill(f *testing.F) {
	f.Add("---\nname: a\ndescription: >\n  Use it\n  when: asked.\n---\nText\n", "cases:\n  one: {prompt: Do it, check: 'true'}\n")
	f.Add("---\ndescription: Bare: colon\ndisable-model-invocation: true\n---\n", "cases:\n  one:\n    prompt: |\n      Do it\n    check: test -f a\n")
	read := func(header, cases string) Skill {
		return Read("", "tidy", func(file string) ([]byte, error) {
			return []byte(map[string]string{File: header, CasesFile: cases}[path.Base(file)]), nil
		})
	}
	f.Fuzz(func(t *testing.T, header, cases string) {
		s := read(header, cases)
		if len(s.Problems) > 0 {
			return
		}
		// A description cannot pass for another skill's line, or for a heading.
		_, list, _ := strings.Cut(Index([]Skill{s}, false), "\n- ")
		if s.Description == "" || utf8.RuneCountInString(s.Description) > maxDescription || strings.IndexAny(list, "\r\n") != len(list)-1 || s.Cases == 0 {
			t.Errorf("%+v is offered as %q", s, list)
		}
		if both := header + cases; !utf8.ValidString(both) || strings.ContainsAny(both, "\r\ufeff") {
			return
		}
		saved := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
		if other := read(saved(header), saved(cases)); !reflect.DeepEqual(other, s) {
			t.Errorf("it is %+v, and as Windows saves it %+v", s, other)
		}
	})
}
