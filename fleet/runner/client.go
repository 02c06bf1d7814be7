package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// retryEvery is the pause between tries while the fleet is away.
const retryEvery = 250 * time.Millisecond

// writeBuffer lets a usual model request cross the link in one write.
const writeBuffer = 128 << 10

// A fleetClient calls the fleet over the link, and waits for it when it is away.
type fleetClient struct {
	secret    string
	transport *http.Transport
}

func newFleetClient(secret string, connect connector) *fleetClient {
	return &fleetClient{secret, &http.Transport{DialContext: connect.dial, DisableCompression: true, WriteBufferSize: writeBuffer}}
}

func pause(ctx context.Context) bool {
	select {
	case <-time.After(retryEvery):
		return true
	case <-ctx.Done():
		return false
	}
}

// call is send for JSON. in and out may be nil.
func (c *fleetClient) call(ctx context.Context, path string, in, out any) error {
	body, err := json.Marshal(in)
	if err != nil {
		return err
	}
	answer, err := c.send(ctx, path, body)
	if err != nil || out == nil {
		return err
	}
	return json.Unmarshal(answer, out)
}

// send repeats a request until the fleet takes it or refuses it.
func (c *fleetClient) send(ctx context.Context, path string, body []byte) ([]byte, error) {
	for {
		answer, final, err := c.try(ctx, path, body)
		if final || errors.Is(err, errOrphaned) || !pause(ctx) {
			return answer, err
		}
	}
}

func (c *fleetClient) try(ctx context.Context, path string, body []byte) (answer []byte, final bool, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://fleet"+path, bytes.NewReader(body))
	if err != nil {
		return nil, true, err
	}
	req.Header.Set("Authorization", "Bearer "+c.secret)
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return nil, false, err
	}
	defer resp.Body.Close()
	answer, err = io.ReadAll(resp.Body)
	switch {
	case err != nil:
		return nil, false, err
	case resp.StatusCode != http.StatusOK:
		problem := swarm.Problem{Detail: resp.Status}
		_ = json.Unmarshal(answer, &problem) // the status alone will do
		return nil, resp.StatusCode < http.StatusInternalServerError, errors.New(problem.Detail)
	}
	return answer, true, nil
}
