package ledger

import (
	"context"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/resend"
)

// A write that starts a job is done once the server has taken it. Its entry keeps the job's ID,
// and its code says how far the job has been followed. A repeat then waits for the same job.

// JobSucceeded is the code of a job that has. An empty code would leave the last one standing.
const JobSucceeded = "job_succeeded"

// Job returns the job's ID as it is stored, and the last code. E may be nil.
func (e *Entry) Job() (id, code string) {
	if e == nil {
		return "", ""
	}
	return e.stored.JobID, e.stored.Code
}

// HasOpenJob reports whether nobody has followed the write's job to its end. E may be nil.
func (e *Entry) HasOpenJob() bool { return e != nil && e.stored.HasOpenJob() }

// FindJob returns the entry of the write that started a job, if that is in the same run or
// operation as w and the job is still open. Otherwise it returns nil.
func (l *Ledger) FindJob(ctx context.Context, w *Write, jobID string) *Entry {
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	isIts := func(e idempotency.Entry) bool { return e.HasOpenJob() && e.JobID == jobID && isFor(e, w.Server) }
	if w.InOperation {
		if stored, _ := l.journal.Get(ctx, w.Operation); isIts(stored) {
			return l.entryOf(stored, resend.Done)
		}
		return nil
	}
	for stored := range l.under(ctx, toolPrefix(w.Run, w.Tool)) {
		if isIts(stored) {
			return l.entryOf(stored, resend.Done)
		}
	}
	return nil
}

// Follow makes the entry count as running until stop is called.
func (e *Entry) Follow(ctx context.Context) (stop func()) {
	if e.endLease != nil {
		e.endLease()
	}
	return e.ledger.journal.Hold(ctx, idempotency.Claim{Entry: e.stored})
}

// A JobEnd says how the wait for a job ended.
type JobEnd struct {
	ID, Code string
	// Seen means that the job itself has ended. Otherwise Code says why it is still open.
	Seen bool
	// InDoubt means that it failed, perhaps after a part of its work.
	InDoubt bool
}

// EndJob records the end of a wait, and returns the code that then stands. That is another
// worker's if it has seen more.
func (e *Entry) EndJob(ctx context.Context, end JobEnd) (code string, _ error) {
	ctx, cancel := detached(ctx, settleTimeout)
	defer cancel()
	stored, err := e.ledger.journal.Update(ctx, e.stored.ID, func(stored idempotency.Entry) (idempotency.Entry, error) {
		if stored.Digest != e.stored.Digest {
			return stored, nil
		}
		return e.ledger.withJobEnd(stored, end), nil
	})
	return stored.Code, err
}

func (l *Ledger) withJobEnd(e idempotency.Entry, end JobEnd) idempotency.Entry {
	isPlain := IsPlain(e.ID)
	// An entry lacks the job if the write that should have stored it has failed.
	lacksJob := e.State != idempotency.Done || e.JobID == ""
	// A repeat that waits for the write would take a missing entry for a refusal.
	isAwaited := l.notesOf(e).Awaited && end.Code == JobSucceeded
	switch {
	case isPlain && end.Seen && end.InDoubt:
		// Its key would only bring the same failure back, so a repeat is held like one with none.
		e.State, e.Key, e.JobID, e.Code = idempotency.Pending, "", "", end.Code
	case isPlain && end.Seen && !isAwaited:
		return idempotency.Entry{}
	case end.Seen, e.HasOpenJob(), lacksJob, e.Code == "":
		e.State, e.JobID, e.Code = idempotency.Done, end.ID, end.Code
	}
	if isPlain {
		e.Doubted = now()
	}
	return e
}
