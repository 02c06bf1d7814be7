package supervisor

import (
	"cmp"
	"encoding/json"
	"errors"

	"github.com/overstory-swarm/overstory/fleet/swarm"
	"github.com/overstory-swarm/overstory/natsbus"
)

// Together these bound how long one emptying of the postbag holds the state.
const (
	maxLetters = 32
	maxLetter  = 16 << 10
)

var errUnposted = errors.New("the mail was not written")

// A postbag gathers the mail that is sent while other mail is being written. One of
// its senders then writes it all, with one wait for the journal and one settle.
type postbag struct {
	letters chan *letter
	carrier chan struct{} // held by the sender who empties it
}

func newPostbag() postbag { return postbag{make(chan *letter, maxLetters), make(chan struct{}, 1)} }

// A letter is a request in the postbag, and then its outcome.
type letter struct {
	by  swarm.Caller
	req swarm.MailRequest

	copies  []mail
	refusal error
	err     error
	done    chan struct{}
}

// fitsPostbag reports whether a mail is small and for one recipient. It must also
// start a thread, or it might answer a question that is in the bag with it.
func fitsPostbag(req swarm.MailRequest) bool {
	return len(req.Body)+len(req.Payload) <= maxLetter && !swarm.IsGroup(req.To) && req.ThreadID == ""
}

// sendByPostbag returns once the mail is on disk, or has failed.
func (s *Supervisor) sendByPostbag(by swarm.Caller, req swarm.MailRequest) (swarm.Sent, error) {
	l := &letter{by: by, req: req, err: errUnposted, done: make(chan struct{})}
	s.postbag.letters <- l
	select {
	case <-l.done:
	case s.postbag.carrier <- struct{}{}:
		defer func() { <-s.postbag.carrier }()
		s.emptyPostbag()
	}
	if l.err != nil {
		return swarm.Sent{}, l.err
	}
	return sentOf(l.copies), nil
}

func (s *Supervisor) emptyPostbag() {
	letters := make([]*letter, len(s.postbag.letters))
	if len(letters) == 0 { // the last carrier took them
		return
	}
	for i := range letters {
		letters[i] = <-s.postbag.letters
	}
	err := s.change(func() error {
		var all []mail
		for _, l := range letters {
			l.copies, l.refusal = s.compose(l.by, l.req, l.req.To, "")
			all = append(all, l.copies...)
		}
		return s.putNewMail(all)
	})
	for _, l := range letters {
		l.err = cmp.Or(l.refusal, err)
		close(l.done)
	}
}

// putNewMail is putMail for several, none of which depends on another.
func (l *ledger) putNewMail(all []mail) (err error) {
	if len(all) == 0 {
		return nil
	}
	entries, stored := make([]entry, len(all)), make([]natsbus.Entry, len(all))
	for i, m := range all {
		m.Born = l.nextSeq() + uint64(i)
		entries[i], stored[i].Subject = entry{Event: "mail.sent", Actor: cmp.Or(m.Actor, m.From), Mail: &m}, recordPrefix+m.subject()
		if stored[i].Data, err = json.Marshal(entries[i]); err != nil {
			return err
		}
	}
	if err := l.journal.AppendAll(l.seq, stored); err != nil {
		l.unsure = true
		return err
	}
	for _, e := range entries {
		l.seq++
		l.applyAt(l.seq, e)
	}
	return nil
}
