// Package lazyre compiles a regular expression at its first use. Every ov command
// and every runner would otherwise compile all of the fleet's as it starts.
package lazyre

import (
	"os"
	"regexp"
	"strings"
	"sync"
)

// inTest has tests compile each at once, so that a bad one cannot go unnoticed.
var inTest = len(os.Args) > 0 && strings.HasSuffix(os.Args[0], ".test")

// A Regexp returns the compiled expression.
type Regexp func() *regexp.Regexp

// New is regexp.MustCompile, put off.
func New(expression string) Regexp {
	re := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
	if inTest {
		re()
	}
	return re
}
