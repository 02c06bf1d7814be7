package repo

import (
	"slices"
	"strconv"
	"strings"
	"testing"
)

// packetsOf reads as git does, up to a flush packet.
func packetsOf(t *testing.T, stream string) (lines []string, rest string) {
	const gitsLimit = 65520
	for !strings.HasPrefix(stream, flushPacket) {
		n, err := strconv.ParseUint(stream[:min(4, len(stream))], 16, 16)
		if err != nil || n <= 4 || n > gitsLimit || int(n) > len(stream) {
			t.Fatalf("git cannot read %.80q", stream)
		}
		lines, stream = append(lines, stream[4:n]), stream[n:]
	}
	return lines, stream[len(flushPacket):]
}

func FuzzPush(f *testing.F) {
	from, to := strings.Repeat("0", 40), strings.Repeat("a", 40)
	f.Add(packet("shallow "+to) + packet(from+" "+to+" refs/heads/a\x00 report-status side-band-64k") + packet(to+" "+from+" refs/heads/b\n") + flushPacket + "PACK")
	f.Add(packet(from+" "+to+" refs/heads/a") + flushPacket)
	f.Add(packet("push-cert\x00") + flushPacket)
	f.Fuzz(func(t *testing.T, request string) {
		body := strings.NewReader(request)
		p, err := readPush(body)
		if err != nil {
			return
		}
		lines, pack := packetsOf(t, request)
		var asked []update
		report := []string{"unpack ok\n"}
		for _, line := range lines {
			command, _, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\x00")
			if fields := strings.SplitN(command, " ", 3); fields[0] != "shallow" {
				asked, report = append(asked, update{ref: fields[2], to: fields[1]}), append(report, "ng "+fields[2]+" no\n")
			}
		}
		if !slices.Equal(p.updates, asked) || body.Len() != len(pack) {
			t.Fatalf("got %v and %d more bytes; git would see %v and %d", p.updates, body.Len(), asked, len(pack))
		}
		got, rest := packetsOf(t, p.refusal("no"))
		if p.sideBand {
			for i := range got {
				got[i] = strings.TrimPrefix(got[i], "\x01")
			}
			got, _ = packetsOf(t, strings.Join(got, ""))
		}
		if !slices.Equal(got, report) || rest != "" {
			t.Errorf("the refusal is %q and %q, want %q", got, rest, report)
		}
	})
}

// An address is stored, shown and handed to git.
func FuzzURL(f *testing.F) {
	for _, url := range []string{"https://example.test/a.git", "git@example.test:a.git", "ssh://git@[::1]:22/a", "file:///a", "/a", "ext::sh -c id", "a:b@example.test:c"} {
		f.Add(url)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		u, err := parseURL(raw)
		if err != nil {
			return
		}
		transport, _, _ := strings.Cut(raw, "::")
		if _, password := u.User.Password(); password || u.User != nil && u.Scheme != "ssh" || strings.HasPrefix(u.Hostname(), "-") || raw[0] == '-' ||
			transport != raw && !strings.ContainsAny(transport, "/:@[") {
			t.Errorf("it is taken, as %#v", u)
		}
		const secret = "user:hunter2@"
		if scheme, rest, ok := strings.Cut(raw, "://"); ok && raw[0] != '/' {
			if err := CheckURL(scheme + "://" + secret + rest); err == nil || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("with a password: %v", err)
			}
		}
	})
}
