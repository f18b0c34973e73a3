package ledger

import (
	"context"
	"time"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/pause"
	"github.com/mcpretry/mcpretry/internal/resend"
)

// This file is the wait for a write that is still unanswered, where only its entry can tell of it.

// pollInterval is the time between looks at another process's entry.
const pollInterval = 100 * time.Millisecond

// awaitEqual waits for an equal write. It returns no entry if that has not succeeded, and the
// search must then begin again.
func (s *search) awaitEqual(ctx context.Context, earlier idempotency.Entry) (*Entry, error) {
	if s.write.Key != "" || s.write.Idempotent {
		// There is no need to wait, and only the server has the answer.
		if entry, err := s.claim(ctx, earlier); err == nil {
			return entry, nil
		}
	}
	awaited, err := s.markAwaited(ctx, earlier.ID)
	if err == nil {
		awaited, err = s.await(ctx, s.write.Until, awaited, isOver)
	}
	switch {
	case err != nil:
		return s.entryOf(earlier, resend.InDoubt), err
	case awaited.State == idempotency.Done && !awaited.HasOpenJob():
		return s.hear(ctx, awaited)
	default:
		return nil, nil
	}
}

// markAwaited keeps a write's entry past its success, which would otherwise delete it as a refusal
// does. Whoever has asked after the write can then be told, now or when they ask again.
func (l *Ledger) markAwaited(ctx context.Context, id string) (idempotency.Entry, error) {
	return l.annotate(ctx, id, func(n *notes) { n.Awaited = true })
}

// isUnheard reports whether a write has succeeded after a repeat was told that it is in doubt.
func (l *Ledger) isUnheard(e idempotency.Entry) bool {
	return e.State == idempotency.Done && l.notesOf(e).Awaited
}

// AddUnheard records a write that has succeeded, and whose answer has reached nobody.
func (l *Ledger) AddUnheard(ctx context.Context, w *Write) {
	ctx, cancel := detached(ctx, settleTimeout)
	defer cancel()
	entry, err := l.newSearch(w).claim(ctx, idempotency.Entry{})
	if err != nil || !entry.IsClaimed() {
		return
	}
	defer entry.Close()
	// If this fails the entry stays pending, and a repeat is held.
	if _, err := l.markAwaited(ctx, entry.stored.ID); err == nil {
		_ = entry.Settle(ctx, Result{History: resend.Done})
	}
}

// hear gives a repeat the news of a success. After that, an equal write is a new one.
func (l *Ledger) hear(ctx context.Context, done idempotency.Entry) (*Entry, error) {
	_, _ = l.annotate(ctx, done.ID, func(n *notes) { n.Awaited = false }) // at worst it is heard twice
	return l.entryOf(done, resend.Done), idempotency.ErrDone
}

// awaitSignOfLife waits until another process's write has ended, has renewed its lease, or has
// let it run out.
func (s *search) awaitSignOfLife(ctx context.Context, seen idempotency.Entry) error {
	isRenewed := func(e idempotency.Entry) bool { return e.LeaseEnd.After(seen.LeaseEnd) }
	latest, err := s.await(ctx, s.write.Until, seen, func(e idempotency.Entry) bool { return isOver(e) || isRenewed(e) })
	// A worker that ends its call takes its lease away.
	hasCrashed := latest.State == idempotency.Pending && latest.LeaseEnd.Equal(seen.LeaseEnd)
	if !hasCrashed {
		s.alive = append(s.alive, seen.ID)
	}
	return err
}

// isOver reports whether nobody is sending an entry's write any more.
func isOver(e idempotency.Entry) bool { return e.State != idempotency.Pending || !e.Running() }

// await reads an entry again and again until it is as wanted.
func (l *Ledger) await(ctx context.Context, until time.Time, e idempotency.Entry, wanted func(idempotency.Entry) bool) (idempotency.Entry, error) {
	for !wanted(e) {
		if !time.Now().Before(until) {
			return e, ErrUnanswered
		}
		if !pause.For(ctx, pollInterval) {
			return e, ctx.Err()
		}
		bounded, cancel := context.WithTimeout(ctx, openTimeout)
		latest, err := l.journal.Get(bounded, e.ID)
		cancel()
		if err != nil {
			return e, err
		}
		e = latest
	}
	return e, nil
}
