package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/resend"
)

// An operation names its own entry, so there is nothing to search for. Its ID may turn out to
// have been used for another call, though, or on another server.

func (l *Ledger) openOperation(ctx context.Context, w *Write) (*Entry, error) {
	if IsPlain(w.Operation) {
		return &Entry{ledger: l}, idempotency.ErrInvalidName
	}
	for {
		entry, err := l.begin(ctx, w, w.Operation, "", false)
		if err == nil {
			return entry, nil
		}
		recalling, cancel := detached(ctx, recallTimeout)
		entry = l.recallOperation(recalling, w, errors.Is(err, idempotency.ErrConflict))
		cancel()

		isHeld := errors.Is(err, idempotency.ErrInDoubt) && entry.stored.ID != ""
		switch {
		case errors.Is(err, idempotency.ErrDone) && entry.isElsewhere:
			return entry, ErrOtherServer
		case isHeld && entry.stored.State == idempotency.Pending && entry.stored.Running():
			// Another worker is sending it, and will soon know more.
			if _, err := l.await(ctx, w.Until, entry.stored, isOver); err != nil {
				return entry, err
			}
		case isHeld && entry.stored.State == idempotency.Done:
			// That worker has just finished.
		case errors.Is(err, idempotency.ErrInDoubt):
			entry.History = resend.InDoubt
			return entry, err
		default:
			return entry, err
		}
	}
}

// recallOperation reads what earlier tries have left. Conflicts means that the journal has said
// that the ID belongs to another call.
func (l *Ledger) recallOperation(ctx context.Context, w *Write, conflicts bool) *Entry {
	stored, err := l.journal.Get(ctx, w.Operation)
	isThisCall := !conflicts && stored.Digest == w.Digest
	switch history := historyOf(stored); {
	case errors.Is(err, idempotency.ErrInvalidName):
		return &Entry{ledger: l}
	case err != nil:
		// An earlier try may be pending there, and nothing can show that none is.
		return &Entry{ledger: l, History: resend.InDoubt}
	case history == resend.Untouched, conflicts && history == resend.Done:
		// This call has never had an effect, whatever another has done under its ID.
		return &Entry{ledger: l}
	case !isThisCall:
		// The ID is taken, by a call that cannot be shown to differ or that has no answer.
		return &Entry{ledger: l, History: resend.InDoubt}
	case isFor(stored, w.Server):
		return l.entryOf(stored, history)
	case history == resend.Done && !stored.HasOpenJob():
		// What another server has done is no success of this one's.
		return &Entry{ledger: l, isElsewhere: true}
	default:
		// Neither the key nor the job's ID may go to this server.
		stored.Key, stored.JobID = "", ""
		entry := l.entryOf(stored, resend.InDoubt)
		entry.isElsewhere = true
		return entry
	}
}

func (l *Ledger) bindsOperation(ctx context.Context, w *Write) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	stored, err := l.journal.Get(ctx, w.Operation)
	// A refused try leaves its key behind unless the refusal was certain.
	hasLiveKey := stored.Key != "" && time.Since(stored.Started) < w.ReplayWindow
	mayHaveRun := historyOf(stored) != resend.Untouched || hasLiveKey
	return mayHaveRun && stored.Tool == w.Tool && isFor(stored, w.Server), err
}
