package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"time"
)

const replyBody = "Yes, once more."

// mailToTurn is the time from before a reply is sent to an idle agent until the
// script of its next turn runs. The floor is an HTTP round trip on loopback,
// one synced write, and starting sh.
var mailToTurn = figure{
	name: "mail-to-turn", unit: "ms", samples: 200, summary: median,
	target: target{"at most 5 ms", func(value, _ float64) bool { return value <= 5 }},
	tail:   25, overstory: overstoryMail,
	prepare: func(ctx context.Context, f *fleet) (probes, error) {
		figure, figureErr := replyToTurn(ctx, f)
		floor, floorErr := postSyncAndSpawn(f)
		return probes{figure, floor}, errors.Join(figureErr, floorErr)
	},
}

func replyToTurn(ctx context.Context, f *fleet) (probe, error) {
	s, err := f.addSwarm(ctx)
	if err != nil {
		return nil, err
	}
	agent, err := startAsker(ctx, s, "asker")
	if err != nil {
		return nil, err
	}
	f.atClose(agent.unfollow)
	return agent.replyToTurn, nil
}

func postSyncAndSpawn(f *fleet) (probe, error) {
	journal, err := os.CreateTemp(f.dir, "journal-")
	if err != nil {
		return nil, err
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(journal, r.Body); errors.Join(err, journal.Sync()) != nil {
			w.WriteHeader(http.StatusInsufficientStorage)
		}
	}))
	f.atClose(func() {
		server.Close()
		_ = journal.Close()
	})
	return func(ctx context.Context) (float64, error) {
		start := time.Now()
		resp, err := server.Client().Post(server.URL, "text/plain", strings.NewReader(replyBody))
		if err != nil {
			return 0, err
		}
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return 0, fmt.Errorf("cannot write and sync %s", journal.Name())
		}
		printed, err := output(exec.CommandContext(ctx, "/bin/sh", "-c", printTime))
		if err != nil {
			return 0, err
		}
		return untilPrinted(start, printed)
	}, nil
}
