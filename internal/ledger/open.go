package ledger

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/resend"
)

// The reasons why [Ledger.Open] forbids a send, besides those of [idempotency.Journal.Begin].
var (
	ErrReworded    = errors.New("it looks like an earlier call that may have run, so it was not sent")
	ErrUnanswered  = errors.New("the same call is still under way, so this one was not sent")
	ErrOtherServer = errors.New("the operation has run on another server")
)

// Open decides whether a write may be sent. If the error is nil, it may, under the entry's key;
// the caller must then call [Entry.Settle], and at last [Entry.Close]. Otherwise it may not, and
// the entry says what is known of the earlier write. Open waits for one that is unanswered.
func (l *Ledger) Open(ctx context.Context, w *Write) (*Entry, error) {
	if w.InOperation {
		return l.openOperation(ctx, w)
	}
	search := l.newSearch(w)
	for {
		earlier, how, err := search.find(ctx)
		if err != nil {
			return l.Recall(ctx, w), err
		}
		switch how {
		case mayHaveCrashed:
			err = search.awaitSignOfLife(ctx, earlier)
		case unanswered:
			if entry, err := search.awaitEqual(ctx, earlier); entry != nil {
				return entry, err
			}
		case unheard:
			return l.hear(ctx, earlier)
		case reworded:
			return l.holdRewording(ctx, w, earlier)
		default:
			return search.claim(ctx, earlier)
		}
		switch {
		case err != nil && !search.equals(earlier):
			return l.entryOfOther(earlier), err
		case err != nil:
			return l.entryOf(earlier, resend.InDoubt), err
		}
	}
}

// claim stores the write as a new try of an earlier one, or as a new entry if that is zero.
func (s *search) claim(ctx context.Context, earlier idempotency.Entry) (*Entry, error) {
	w, isNew := s.write, earlier.ID == ""
	if isNew && w.Run == "" && !s.storesFirst() {
		return &Entry{ledger: s.Ledger, Key: w.Key, KeyMade: time.Now()}, nil
	}
	id, before := earlier.ID, s.notesOf(earlier)
	switch {
	case isNew:
		id = w.newID()
	case before.namesAnotherServer(w):
		return s.entryOf(earlier, resend.InDoubt), idempotency.ErrInDoubt
	}
	n := before.of(w)
	// If a second try under the key fails too, the server may have stored that failure unannounced.
	n.KeyIsSpent = earlier.State == idempotency.Pending || !earlier.Doubted.IsZero()
	if w.Run != "" {
		n.Shape = s.shape().within(maxShapeSize)
	}
	entry, err := s.begin(ctx, w, id, n.String(), isDoubt(earlier))
	if err != nil {
		s.forgetRewordings(ctx, earlier)
		return s.entryOf(earlier, historyOf(earlier)), err
	}
	if isNew {
		s.isFull.Store(false)
	}
	if before.Refused && entry.History == resend.Unproven {
		entry.History, entry.InheritsKey = resend.Untouched, false
	}
	return entry, nil
}

// begin asks the journal for leave to send the write under id, which may be that of a doubt.
func (l *Ledger) begin(ctx context.Context, w *Write, id, notes string, inDoubt bool) (*Entry, error) {
	// This comes first, so that no repeat takes the entry for another process's.
	own := new(sender)
	own.inDoubt.Store(inDoubt)
	l.sending.LoadOrStore(id, own)
	bounded, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	claim, err := l.journal.Begin(bounded, idempotency.Operation{
		ID: id, Tool: w.Tool, Digest: w.Digest,
		Server: w.Server.Name(), Address: w.Server.Place(),
		Key: w.Key, ReplayWindow: w.ReplayWindow,
		// A model makes up a new key for each repeat, but a program means the one that it gives.
		KeyIsFixed: w.InOperation && w.hasOwnKey(),
		Idempotent: w.Idempotent && !w.InOperation,
		Lease:      true, Lifetime: w.lifetime(), Notes: notes,
	})
	if err != nil {
		l.sending.CompareAndDelete(id, own)
		return nil, err
	}

	entry := l.entryOf(claim.Entry, historyOf(idempotency.Entry{State: claim.Prior}))
	entry.InheritsKey = claim.Entry.Key != w.Key
	if entry.InheritsKey {
		// The key was left because nothing proved that its try did not run.
		entry.History = max(entry.History, resend.Unproven)
	}
	entry.claim, entry.sender = &claim, own
	entry.endLease = l.journal.Hold(context.WithoutCancel(ctx), claim)
	return entry, nil
}

// Add gives an entry to a write with no run that was sent without one, and has something to leave behind.
func (l *Ledger) Add(ctx context.Context, w *Write) (*Entry, error) {
	ctx, cancel := detached(ctx, settleTimeout)
	defer cancel()
	id, n := w.newID(), notes{}.of(w)
	entry, err := l.begin(ctx, w, id, n.String(), false)
	if err != nil {
		l.isFull.Store(true)
		return nil, err
	}
	// The server has had the key since the call began.
	entry.claim.Entry, err = l.journal.Update(ctx, id, func(stored idempotency.Entry) (idempotency.Entry, error) {
		stored.Started = w.Began.Truncate(time.Microsecond)
		return stored, nil
	})
	return entry, err
}

// holdRewording holds a write back, and notes which, so that the model can call it different.
func (l *Ledger) holdRewording(ctx context.Context, w *Write, earlier idempotency.Entry) (*Entry, error) {
	_, _ = l.annotate(ctx, earlier.ID, func(n *notes) { // without the note it stays held
		others := slices.DeleteFunc(slices.Clone(n.Held), func(held string) bool { return held == w.Digest })
		n.Held = withLatest(others, w.Digest)
		// If the write has yet to succeed, nobody may be left to hear of that.
		n.Awaited = n.Awaited || earlier.State == idempotency.Pending && earlier.Running()
	})
	return l.entryOfOther(earlier), ErrReworded
}

// forgetRewordings is for when an equal write is held. A model's word that the call which was just
// held is a different one must not then free an earlier rewording.
func (l *Ledger) forgetRewordings(ctx context.Context, earlier idempotency.Entry) {
	if len(l.notesOf(earlier).Held) > 0 {
		_, _ = l.annotate(ctx, earlier.ID, func(n *notes) { n.Held = nil }) // the write is held either way
	}
}

// Recall says what is known of the past of a write that is not going to be sent, so that no
// doubt goes unreported. It waits for nobody.
func (l *Ledger) Recall(ctx context.Context, w *Write) *Entry {
	ctx, cancel := detached(ctx, recallTimeout)
	defer cancel()
	if w.InOperation {
		entry := l.recallOperation(ctx, w, false)
		// A client that has never reached its server cannot say that the operation is done there.
		// The wait for a job finds that out before it asks anything.
		isUnverified := w.Server.Name() == "" && entry.stored.Server != ""
		if resumesJob := w.FollowsJob && entry.stored.JobID != ""; isUnverified && !resumesJob {
			return l.entryOfOther(entry.stored)
		}
		return entry
	}
	switch earlier, how, _ := l.newSearch(w).find(ctx); how {
	case reworded:
		return l.entryOfOther(earlier)
	case unanswered:
		// The caller is left in doubt, and may ask again.
		_, _ = l.markAwaited(ctx, earlier.ID)
		return l.entryOf(earlier, resend.InDoubt)
	case inDoubt, sameKey:
		return l.entryOf(earlier, historyOf(earlier))
	default:
		return &Entry{ledger: l}
	}
}

// Binds reports whether an earlier write ties this one to w.Server, because it may have run there
// or has left a key there. A caller with a choice of servers must then choose that one.
func (l *Ledger) Binds(ctx context.Context, w *Write) (bool, error) {
	if w.InOperation {
		return l.bindsOperation(ctx, w)
	}
	earlier, how, err := l.newSearch(w).find(ctx)
	return how != unrelated && !l.notesOf(earlier).Refused, err
}

func historyOf(e idempotency.Entry) resend.History {
	switch e.State {
	case idempotency.Done:
		return resend.Done
	case idempotency.Pending:
		return resend.InDoubt
	default:
		return resend.Untouched
	}
}
