package ledger

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/identity"
	"github.com/mcpretry/mcpretry/internal/resend"
)

// An Entry is one call's view of the ledger: what earlier calls have left for it, and its place
// there if it has one. It is not safe for concurrent use.
type Entry struct {
	// History is what is known of the write from other calls than this one.
	History resend.History
	// Key is the one to send, or that an earlier call has sent, and KeyMade is when it was made.
	Key     string
	KeyMade time.Time
	// InheritsKey means that the key is an earlier call's.
	InheritsKey bool

	ledger *Ledger
	// stored is the write's entry as last seen. It has no ID if there is none.
	stored idempotency.Entry
	// isOther means that stored is not this write's, but that of one which it rewords.
	isOther bool
	// isElsewhere means that the operation belongs to another server.
	isElsewhere bool

	// These are set while the call has leave to send.
	claim    *idempotency.Claim
	sender   *sender
	endLease func()
}

// A sender is what other calls may know of one that is at work on an entry.
type sender struct {
	inDoubt atomic.Bool // an attempt may have run
}

func (l *Ledger) entryOf(stored idempotency.Entry, history resend.History) *Entry {
	return &Entry{ledger: l, stored: stored, History: history, Key: stored.Key, KeyMade: stored.Started}
}

func (l *Ledger) entryOfOther(stored idempotency.Entry) *Entry {
	stored.Key, stored.JobID = "", ""
	return &Entry{ledger: l, stored: stored, History: resend.InDoubt, isOther: true}
}

// DoubtID returns the ID of the doubt that is the write's or that holds it, or "". E may be nil.
func (e *Entry) DoubtID() string {
	if e == nil || e.stored.ID == "" {
		return ""
	}
	return DoubtID(e.stored.ID)
}

// Since returns when the write was last sent.
func (e *Entry) Since() time.Time { return e.stored.LastActive() }

// Resolve is [Ledger.Resolve] for this entry, and is tried even if ctx has ended.
func (e *Entry) Resolve(ctx context.Context, finding Finding) error {
	ctx, cancel := detached(ctx, settleTimeout)
	defer cancel()
	return e.ledger.Resolve(ctx, e.stored.ID, finding)
}

// Release resolves the entry's doubt for a caller that has no context, and no use for an error.
// Unlike the other methods it may be called at any time after the call has ended.
func (e *Entry) Release() {
	_ = e.Resolve(context.Background(), Released) // the write then stays held
}

// IsOwn reports whether the entry is this very write's. E may be nil.
func (e *Entry) IsOwn() bool { return e != nil && e.stored.ID != "" && !e.isOther }

// IsFor reports whether the entry may be that of a write to server. E may be nil.
func (e *Entry) IsFor(server identity.ServerID) bool { return e != nil && isFor(e.stored, server) }

// IsClaimed reports whether the entry was stored for this call to send. E may be nil.
func (e *Entry) IsClaimed() bool { return e != nil && e.claim != nil }

// NoteDoubt says that an attempt may have run. From then on an equal write is a repeat, however
// soon it comes. E may be nil.
func (e *Entry) NoteDoubt() {
	if e != nil && e.sender != nil {
		e.sender.inDoubt.Store(true)
	}
}

// A Result says how a call's sends ended.
type Result struct {
	// History is what is now known of the write. AddsDoubt means that one of these sends may
	// have run, and not only an earlier call's.
	History   resend.History
	AddsDoubt bool
	// KeepKey leaves the key of a write that did not run for its next try.
	KeepKey bool
	// Code and JobID are as in [idempotency.Report].
	Code, JobID string
	// FollowsJob means that the call goes on until its job ends; see [Entry.EndJob].
	FollowsJob bool
	// Round is set if the server has asked for input, to the state that the answer will carry.
	Round *string
	// Wait is how long the caller is told to wait before it repeats the write.
	Wait time.Duration
	// KeyIsSpent means that the server has stored the failure, and would only give it again.
	KeyIsSpent bool
}

// LeavesSomething reports whether a later call needs to know of a plain write that has ended so.
func (r Result) LeavesSomething() bool {
	if r.History == resend.Done {
		return r.FollowsJob
	}
	return r.History == resend.InDoubt || r.KeepKey || r.Round != nil
}

// Settle records how the sends under a claimed entry ended, and updates History by what other
// workers have done meanwhile. If it fails the entry stays pending, which errs on the safe side.
func (e *Entry) Settle(ctx context.Context, result Result) error {
	if !result.FollowsJob {
		defer e.ledger.sending.CompareAndDelete(e.stored.ID, e.sender)
	}
	ctx, cancel := detached(ctx, settleTimeout)
	defer cancel()
	isPlain := IsPlain(e.stored.ID)
	report := idempotency.Report{
		State: stateOf(result.History), Code: result.Code, JobID: result.JobID, DropKey: !result.KeepKey,
		// An operation is remembered for good, and any other write only for as long as it matters.
		Forget: isPlain && !result.LeavesSomething() && !e.stored.HasOpenJob(),
	}
	if result.History == resend.InDoubt && e.History == resend.InDoubt && !result.AddsDoubt {
		// The entry stays pending, and its doubt grows no younger.
		report.State = idempotency.Refused
	}
	stored, err := e.ledger.journal.Record(ctx, *e.claim, report)
	if err != nil || stored.Digest != e.stored.Digest {
		return err
	}
	e.stored, e.History = stored, historyOf(stored)
	if isPlain {
		e.ledger.sweep(ctx, stored.ID)
	}
	if e.ledger.keptFor(result, stored) == stored {
		return nil
	}
	_, err = e.ledger.journal.Update(ctx, stored.ID, func(stored idempotency.Entry) (idempotency.Entry, error) {
		return e.ledger.keptFor(result, stored), nil
	})
	return err
}

// keptFor returns an entry as the call that a result leads to will need it.
func (l *Ledger) keptFor(result Result, e idempotency.Entry) idempotency.Entry {
	n, isOnlyForKey := l.notesOf(e), result.History == resend.Untouched && result.KeepKey
	switch {
	case e.State == idempotency.Pending && result.KeyIsSpent:
		n.KeyIsSpent = true
		e.Notes = n.String()
	case e.State != idempotency.Refused, !IsPlain(e.ID):
	case result.Round != nil:
		// A person may take long over the question.
		n.Round, e.Lifetime = roundDigest(*result.Round), max(e.Lifetime, LongHold)
		e.Notes = n.String()
	case isOnlyForKey:
		n.Refused = true
		e.Notes = n.String()
	}
	if IsPlain(e.ID) && e.State != "" {
		// A caller who waits as long as it was told must still find the entry.
		e.Lifetime = max(e.Lifetime, min(2*result.Wait, LongHold))
	}
	return e
}

// Close ends the call's part in the entry. One that was never settled stays in doubt. E may be nil.
func (e *Entry) Close() {
	if e != nil && e.endLease != nil {
		e.endLease()
		e.ledger.sending.CompareAndDelete(e.stored.ID, e.sender)
	}
}

func stateOf(history resend.History) idempotency.State {
	switch history {
	case resend.Done:
		return idempotency.Done
	case resend.InDoubt:
		return idempotency.Pending
	default:
		return idempotency.Refused
	}
}
