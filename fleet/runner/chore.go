package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/overstory-swarm/overstory/fleet/internal/link"
	"github.com/overstory-swarm/overstory/fleet/internal/runtimes"
)

var errChoreTooLarge = fmt.Errorf("its output and files are past the limit of %d bytes", link.MaxChoreResult)

// runChore does the job's chore, and reports what came of it.
func (r *runner) runChore(ctx context.Context) error {
	limited, cancel := context.WithTimeout(ctx, r.job.GateTimeout)
	defer cancel()
	result, err := r.doChore(limited, *r.job.Chore)
	if limited.Err() != nil {
		err = fmt.Errorf("it did not end within %v", r.job.GateTimeout)
	}
	if err != nil {
		result = link.ChoreResult{Failure: err.Error()}
	}
	return r.fleet.call(ctx, link.ChorePath, result, nil)
}

func (r *runner) doChore(ctx context.Context, chore link.Chore) (link.ChoreResult, error) {
	result, room := link.ChoreResult{Files: map[string]string{}}, link.MaxChoreResult
	for _, args := range chore.Commands {
		var output strings.Builder
		var tail string
		keepTail := func(line []byte, _ bool) { tail = lastLines(tail+string(line)+"\n", maxQuoted) }
		if err := runtimes.Exec(ctx, runtimes.Command{
			Args: args, Dir: r.paths.Work, Env: r.env, MaxLine: link.MaxChoreResult, Stderr: keepTail,
			Stdout: func(line []byte, _ bool) {
				if room -= len(line) + 1; room >= 0 {
					output.WriteString(string(line) + "\n")
				}
			},
		}); err != nil {
			return result, quoting(strings.TrimSpace(output.String()+tail), fmt.Errorf("%s %w", args[0], err))
		}
		result.Outputs = append(result.Outputs, output.String())
	}
	for _, name := range chore.Files {
		switch data, err := os.ReadFile(filepath.Join(r.paths.Work, name)); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return result, err
		case !utf8.Valid(data): // JSON would silently replace those bytes
			return result, fmt.Errorf("%s is not UTF-8 text", name)
		default:
			result.Files[name], room = string(data), room-len(data)
		}
	}
	if room < 0 {
		return result, errChoreTooLarge
	}
	return result, nil
}
