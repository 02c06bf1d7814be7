package config

import (
	_ "crypto/sha256" // without it, no image digest is valid
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/distribution/reference"
	"github.com/docker/go-units"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// maxLabel is the longest path on Linux, and far past any name.
	maxLabel = 4096
	// maxSize and maxNumber keep arithmetic on limits clear of overflow.
	maxSize   Size = 1 << 50
	maxNumber      = 1_000_000
	// minMemory and minCPUs are the least with which Docker starts a container.
	minMemory Size = 6 << 20
	minCPUs        = 0.01
	minPeriod      = 200 * time.Millisecond
)

// A Size is a number of bytes.
type Size int64

func (s Size) String() string { return units.BytesSize(float64(s)) }

var (
	validEnvName = lazyre.New(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// A model cannot pass for a flag.
	validModel = lazyre.New(`^[A-Za-z0-9@][[:graph:]]*$`)
	// badBranch is the rules of git-check-ref-format(1).
	badBranch = lazyre.New(`^[-/.]|[/.]$|[\pC ~^:?*[\\]|\.\.|//|/\.|\.lock(/|$)|@\{|^@$|^HEAD$`)

	// errEnvName does not repeat the value, which may be the secret itself.
	errEnvName = invalid("expected the name of an environment variable", "use letters, digits and '_', not starting with a digit")
)

func unexpected(found, want, hint string) error {
	return invalid(fmt.Sprintf("expected %s, found %q", want, clip(found)), hint)
}

// optional lets "" undo what a lower layer set.
func optional(parse func(string) (string, error)) func(string) (string, error) {
	return func(s string) (string, error) {
		if s == "" {
			return "", nil
		}
		return parse(s)
	}
}

// text is whatever a process can be given.
func text(s string) (string, error) {
	if strings.ContainsRune(s, 0) {
		return "", invalid("expected text, found a NUL character", "remove it")
	}
	return s, nil
}

func label(s string) (string, error) {
	s = strings.TrimSpace(s)
	if len(s) > maxLabel || strings.ContainsFunc(s, unicode.IsControl) {
		return "", invalid("expected one short line of text", "shorten it, and remove line breaks and control characters")
	}
	return s, nil
}

func envName(s string) (string, error) {
	if !validEnvName().MatchString(s) {
		return "", errEnvName
	}
	return s, nil
}

func branch(s string) (string, error) {
	if len(s) > maxLabel || badBranch().MatchString(s) {
		return "", unexpected(s, "a branch name", "write it like main or release/2.0")
	}
	return s, nil
}

func model(s string) (string, error) {
	if len(s) > 255 || !validModel().MatchString(s) {
		return "", unexpected(s, "a model", "write it like sonnet, or as its provider does")
	}
	return s, nil
}

func image(s string) (string, error) {
	if _, err := reference.ParseAnyReference(s); err != nil {
		return "", unexpected(s, "an image", "write it in lower case, like registry.example.com/team/agent:1.4")
	}
	return s, nil
}

func deliver(s string) (swarm.Deliver, error) { return swarm.Deliver(s), swarm.Deliver(s).Check() }

func trueOrFalse(s string) (bool, error) {
	value, err := strconv.ParseBool(s)
	if err != nil {
		return false, unexpected(s, "true or false", "write one of them")
	}
	return value, nil
}

func count(s string) (int, error) {
	n, err := strconv.ParseFloat(s, 64) // some JSON writers give 4 as 4.0
	if err != nil || n != math.Trunc(n) || n < 1 || n > maxNumber {
		return 0, unexpected(s, "a whole number", fmt.Sprintf("use one from 1 to %d", maxNumber))
	}
	return int(n), nil
}

func cpus(s string) (float64, error) {
	n, err := strconv.ParseFloat(s, 64)
	if err != nil || math.IsNaN(n) || n < minCPUs || n > maxNumber {
		return 0, unexpected(s, fmt.Sprintf("a number of CPUs, at least %v", minCPUs), "write it like 2 or 0.5")
	}
	return n, nil
}

func duration(s string) (swarm.Duration, error) {
	d, err := time.ParseDuration(s)
	if err != nil || d <= 0 {
		return 0, unexpected(s, "a duration above zero", "write it like 90s, 15m or 2h")
	}
	return swarm.Duration(d), nil
}

func milliseconds(s string) (time.Duration, error) {
	n, err := strconv.ParseFloat(s, 64)
	if err != nil || !(n >= 1 && n <= float64(day/time.Millisecond)) {
		return 0, unexpected(s, "a number of milliseconds, up to a day", "write it like 60000")
	}
	return time.Duration(n * float64(time.Millisecond)), nil
}

// period is a time by which the watchdog looks at sandboxes, so a tiny one would keep it busy.
func period(s string) (time.Duration, error) {
	d, err := milliseconds(s)
	if err == nil && d < minPeriod {
		return 0, unexpected(s, fmt.Sprintf("at least %d milliseconds", minPeriod.Milliseconds()), "write five minutes as 300000")
	}
	return d, err
}

// orZero also takes 0, or 0s.
func orZero[T any](parse func(string) (T, error)) func(string) (T, error) {
	return func(s string) (zero T, err error) {
		if n, err := strconv.ParseFloat(strings.TrimRight(s, "hms"), 64); err == nil && n == 0 {
			return zero, nil
		}
		value, err := parse(s)
		if refusal, ok := errors.AsType[*swarm.Error](err); ok {
			err = refusal.WithHint("%s; 0 is allowed too", refusal.Hint)
		}
		return value, err
	}
}

func size(s string) (int64, error) {
	n, err := units.RAMInBytes(s)
	if err != nil || n < 1 || Size(n) > maxSize {
		return 0, unexpected(s, "a size above zero", "write it in bytes, or like 256KiB or 2MiB")
	}
	return n, nil
}

func memory(s string) (Size, error) {
	n, err := size(s)
	if err != nil || Size(n) < minMemory {
		return 0, unexpected(s, fmt.Sprintf("a size of at least %v", minMemory), "write it like 512m or 2GiB")
	}
	return Size(n), nil
}
