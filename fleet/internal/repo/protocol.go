package repo

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
)

// This file has the little of gitprotocol-pack(5) that it takes to refuse a push.

const (
	flushPacket = "0000"
	// maxPacket is ample for an update and the client's capabilities, and keeps
	// each line of a refusal within git's own limit of 64 KiB.
	maxPacket = 8 << 10
)

var (
	updateLine  = lazyre.New(`^[0-9a-f]{40} ([0-9a-f]{40}) ([^\x00-\x20]+)$`)
	shallowLine = lazyre.New(`^shallow [0-9a-f]{40}$`)
)

// A push is what a client asks for before it sends its objects.
type push struct {
	updates  []update
	sideBand bool
}

type update struct{ ref, to string }

// readPush reads no further than the start of the pack. Any line that it does not
// know is an error, so git cannot find an update that was not seen here.
func readPush(r io.Reader) (push, error) {
	var p push
	for {
		line, err := readPacket(r)
		if err != nil || line == "" {
			return p, err
		}
		line, capabilities, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\x00")
		if m := updateLine().FindStringSubmatch(line); m != nil {
			p.updates = append(p.updates, update{ref: m[2], to: m[1]})
			p.sideBand = p.sideBand || slices.Contains(strings.Fields(capabilities), "side-band-64k")
		} else if !shallowLine().MatchString(line) {
			return p, fmt.Errorf("%.100q is not an update of a ref", line)
		}
	}
}

// refusal returns the report that rejects every update.
func (p push) refusal(reason string) string {
	lines := []string{packet("unpack ok\n")}
	for _, u := range p.updates {
		lines = append(lines, packet(fmt.Sprintf("ng %s %.*s\n", u.ref, maxQuotedBytes, reason)))
	}
	lines = append(lines, flushPacket)
	if p.sideBand {
		for i, line := range lines {
			lines[i] = packet("\x01" + line)
		}
		lines = append(lines, flushPacket)
	}
	return strings.Join(lines, "")
}

func packet(data string) string { return fmt.Sprintf("%04x%s", len(data)+4, data) }

// readPacket returns "" for a flush packet.
func readPacket(r io.Reader) (string, error) {
	var size [4]byte
	if _, err := io.ReadFull(r, size[:]); err != nil || string(size[:]) == flushPacket {
		return "", err
	}
	n, err := strconv.ParseUint(string(size[:]), 16, 16)
	if err != nil || n <= 4 || n > maxPacket {
		return "", errors.New("a line has a bad length")
	}
	data := make([]byte, n-4)
	_, err = io.ReadFull(r, data)
	return string(data), err
}
