package ledger

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/identity"
)

// ErrNoDoubt means that an ID names nothing that is in doubt.
var ErrNoDoubt = errors.New("no call is in doubt under that ID")

// A Finding is what someone has found out about a write in doubt.
type Finding uint8

const (
	// Ran settles the write as a success. An equal plain write is then a new one.
	Ran Finding = iota
	// DidNotRun lets the write be sent again, under its key in case the finding is wrong, unless
	// that is spent.
	DidNotRun
	// Released lets it be sent again as a new intent, whether or not it ran.
	Released
)

// isDoubt reports whether an entry waits for a finding. The open job of a plain write does, since
// it holds repeats. An operation's is only waited for again.
func isDoubt(e idempotency.Entry) bool {
	return e.State == idempotency.Pending || IsPlain(e.ID) && e.HasOpenJob()
}

// IsListed reports whether an entry is a doubt that a person can still be shown.
func IsListed(e idempotency.Entry) bool { return isDoubt(e) && !isStale(e) }

// Doubts returns the entries that wait for a finding, oldest first: those that may be the server's,
// and those that the source has left. It leaves out any that a worker is still at work on.
func (l *Ledger) Doubts(ctx context.Context, server identity.ServerID, source string) ([]idempotency.Entry, error) {
	var doubts []idempotency.Entry
	for entry, err := range l.journal.List(ctx) {
		switch {
		case err != nil:
			return nil, err
		case isStale(entry):
			l.deleteIfStale(ctx, entry.ID)
		case !isDoubt(entry), entry.Running():
		case isFor(entry, server), l.notesOf(entry).Source == source:
			doubts = append(doubts, entry)
		}
	}
	slices.SortStableFunc(doubts, func(a, b idempotency.Entry) int { return a.LastActive().Compare(b.LastActive()) })
	return doubts, nil
}

// Get returns the entry that has the given ID, or whose doubt has. It has no State if there is none.
func (l *Ledger) Get(ctx context.Context, id string) (idempotency.Entry, error) {
	stored, err := l.journal.Get(ctx, id)
	if err != nil || stored.State != "" || !NamesOperation(id) {
		return stored, err
	}
	// Nothing leads back from a digest, but only a person or a program asks by one.
	for entry, err := range l.journal.List(ctx) {
		if err != nil || DoubtID(entry.ID) == id {
			return entry, err
		}
	}
	return stored, nil
}

// Resolve settles a doubt by a finding that is believed. It fails with [ErrNoDoubt], or with
// [idempotency.ErrRunning] while a worker is at work on the write. The ID is as for [Ledger.Get].
func (l *Ledger) Resolve(ctx context.Context, id string, finding Finding) error {
	stored, err := l.Get(ctx, id)
	switch id = stored.ID; {
	case errors.Is(err, idempotency.ErrInvalidName), err == nil && !isDoubt(stored):
		return ErrNoDoubt
	case err != nil:
		return err
	case finding == Ran, stored.HasOpenJob():
		// The server has taken the job whatever became of it, and settling it ends the hold.
		err = l.journal.Resolve(ctx, id, idempotency.Done)
	default:
		err = l.journal.Resolve(ctx, id, idempotency.Refused)
	}
	if err != nil {
		return err
	}
	if IsPlain(id) {
		l.askedToLook.Remove(runPrefixOf(id))
	}

	// The entry stays, so that a send which is still on its way can put it back in doubt.
	_, err = l.journal.Update(ctx, id, func(stored idempotency.Entry) (idempotency.Entry, error) {
		n := l.notesOf(stored)
		if stored.State == idempotency.Refused && (finding == Released || n.KeyIsSpent) {
			stored.Key = ""
		}
		if n.Awaited {
			n.Awaited = false
			stored.Notes = n.String()
		}
		return stored, nil
	})
	return err
}

// A Doubt is a plain write in doubt, as a model's finding about it needs to know it.
type Doubt struct {
	idempotency.Entry
	// NeedsPerson is as in [Write].
	NeedsPerson bool

	ledger *Ledger
	run    string
}

// DoubtIn returns the doubt that a model in a run has named. It may name no other run's, and no
// operation's.
func (l *Ledger) DoubtIn(ctx context.Context, run, id string) (Doubt, error) {
	if !IsPlain(id) || !strings.HasPrefix(id, runPrefix(run)) {
		return Doubt{}, ErrNoDoubt
	}
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	stored, err := l.journal.Get(ctx, id)
	switch {
	case errors.Is(err, idempotency.ErrInvalidName), err == nil && !isDoubt(stored) && !l.isUnheard(stored):
		return Doubt{}, ErrNoDoubt
	case err != nil:
		return Doubt{}, err
	default:
		return Doubt{Entry: stored, NeedsPerson: l.notesOf(stored).NeedsPerson, ledger: l, run: run}, nil
	}
}

// HasSucceeded reports whether the write is known by now to have run to its end.
func (d Doubt) HasSucceeded() bool { return d.State == idempotency.Done && !d.HasOpenJob() }

// Hear notes that the caller has been told of that success.
func (d Doubt) Hear(ctx context.Context) { _, _ = d.ledger.hear(ctx, d.Entry) }

// LetRewordingPass takes the word that the rewording which the doubt has held last is a different
// call. It reports whether there was any. An equal write stays held, as do earlier rewordings.
func (d Doubt) LetRewordingPass(ctx context.Context) (passed bool, err error) {
	_, err = d.ledger.annotate(ctx, d.ID, func(n *notes) {
		passed = len(n.Held)+len(n.Different) > 0
		if last := len(n.Held) - 1; last >= 0 {
			n.Different, n.Held = withLatest(n.Different, n.Held[last]), n.Held[:last]
		}
	})
	return passed, err
}

// now returns the time as exactly as a store keeps it.
func now() time.Time { return time.Now().Truncate(time.Microsecond) }
