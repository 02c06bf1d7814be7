package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/overstory-swarm/overstory/cmd/ovbench/internal/rawstream"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// In one sample, each of the senders sends its mails one after another.
const (
	senders   = 32
	mailsEach = 32
)

// mailRate is how many mails of 1 KB a second the API takes for one agent, who is in a turn.
// The floor is as many publishers of as much to a bare JetStream stream, on the same disk.
var mailRate = figure{
	name: "mail-rate", unit: "/s", samples: 20, summary: median, sandbox: "process",
	target: target{"at least 40% of the floor", func(value, floor float64) bool { return value >= 0.4*floor }},
	prepare: func(ctx context.Context, f *fleet) (probes, error) {
		f.api.HTTP.Transport.(*http.Transport).MaxIdleConnsPerHost = senders
		if err := f.putToWork(ctx, 1); err != nil {
			return probes{}, err
		}
		raw, err := rawstream.Open(ctx, f.data+"-raw")
		if err != nil {
			return probes{}, fmt.Errorf("start a bare JetStream: %w", err)
		}
		f.atClose(raw.Close)
		s, mail := f.api.Swarm(f.swarms[0]), swarm.MailRequest{To: "agent-0", Subject: "Progress", Body: strings.Repeat("So far, so good.", 64)}
		return probes{
			figure: perSecond(func(ctx context.Context) error {
				_, err := s.SendMail(ctx, mail)
				return err
			}),
			floor: perSecond(func(ctx context.Context) error { return raw.Publish(ctx, []byte(mail.Body)) }),
		}, nil
	},
}

func perSecond(send func(context.Context) error) probe {
	return func(ctx context.Context) (float64, error) {
		all, ctx := errgroup.WithContext(ctx)
		start := time.Now()
		for range senders {
			all.Go(func() (err error) {
				for i := 0; i < mailsEach && err == nil; i++ {
					err = send(ctx)
				}
				return err
			})
		}
		err := all.Wait()
		return senders * mailsEach / time.Since(start).Seconds(), err
	}
}
