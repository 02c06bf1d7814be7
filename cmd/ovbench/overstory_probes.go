package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"
)

// overstoryPoll is how often Overstory's server looks for mail.
const overstoryPoll = 2 * time.Second

var (
	// overstorySling is the time from before its sling starts until the agent's program runs.
	overstorySling = comparison{quoted: 155, samples: 30, prepare: func(_ context.Context, o *overstory) (probe, error) { return o.sling, nil }}
	// overstoryMail is the time from before mail is posted to its server until an idle agent's program runs.
	overstoryMail = comparison{quoted: 1290, samples: 15, prepare: mailToOverstory}
)

// overstoryCommand times a command as a whole process, in a project with that many agents.
func overstoryCommand(quoted float64, agents int, args ...string) comparison {
	return comparison{quoted: quoted, samples: 100, prepare: func(ctx context.Context, o *overstory) (probe, error) {
		for range agents {
			if _, err := o.sling(ctx); err != nil {
				return nil, err
			}
		}
		return func(ctx context.Context) (float64, error) { return timeProcess(o.command(ctx, args...)) }, nil
	}}
}

// sling returns once the new agent's first turn is over.
func (o *overstory) sling(ctx context.Context) (float64, error) {
	cmd := o.command(ctx, "sling", fmt.Sprint("task-", o.agents), "--name", fmt.Sprint("agent-", o.agents))
	o.agents++
	return o.untilTurn(ctx, func() error {
		_, err := output(cmd)
		return err
	})
}

// untilTurn returns the milliseconds from before cause is called until the stand-in runs.
func (o *overstory) untilTurn(ctx context.Context, cause func() error) (float64, error) {
	if err := os.RemoveAll(o.path("began")); err != nil {
		return 0, err
	}
	start := time.Now()
	if err := cause(); err != nil {
		return 0, err
	}
	var printed []byte
	if err := poll(ctx, func() (_ bool, err error) {
		if printed, err = os.ReadFile(o.path("began")); errors.Is(err, fs.ErrNotExist) {
			return false, nil
		}
		return len(printed) > 0, err
	}); err != nil {
		return 0, err
	}
	return untilPrinted(start, string(printed))
}

func mailToOverstory(ctx context.Context, o *overstory) (probe, error) {
	if _, err := o.sling(ctx); err != nil {
		return nil, err
	}
	url, err := o.serve(ctx)
	send := func() error {
		resp, err := http.Post(url+"/api/mail", "application/json", strings.NewReader(`{"to":"agent-0","subject":"Again?","body":"`+replyBody+`"}`))
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if resp.StatusCode >= http.StatusMultipleChoices {
			return fmt.Errorf("the mail was refused with %s", resp.Status)
		}
		return nil
	}
	return func(ctx context.Context) (float64, error) {
		// Mail comes at any moment of the poll, and the end of the last sample is not any.
		if err := sleep(ctx, rand.N(overstoryPoll)); err != nil {
			return 0, err
		}
		took, err := o.untilTurn(ctx, send)
		return took, cmp.Or(err, sleep(ctx, rest)) // for the turn to end
	}, err
}

// serve starts Overstory's server on loopback, and returns its URL.
func (o *overstory) serve(ctx context.Context) (string, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0") // it takes no port 0 itself
	if err != nil {
		return "", err
	}
	cmd := o.command(ctx, "serve", "--json", "--host", "127.0.0.1", "--port", strconv.Itoa(free.Addr().(*net.TCPAddr).Port))
	stdout, err := cmd.StdoutPipe()
	if err := errors.Join(err, free.Close()); err != nil {
		return "", err
	}
	if err := cmd.Start(); err != nil {
		return "", err
	}
	o.stop = func() {
		_ = cmd.Process.Kill() // it may have exited
		_ = cmd.Wait()
	}
	var started struct{ URL, Error string }
	if err := json.NewDecoder(stdout).Decode(&started); started.URL == "" {
		return "", fmt.Errorf("its server did not start: %s", cmp.Or(started.Error, fmt.Sprint(err)))
	}
	return started.URL, nil
}
