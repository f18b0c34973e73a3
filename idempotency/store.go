package idempotency

import (
	"context"
	"fmt"
	"log/slog"
	"time"
)

// State is what is known of an operation.
type State string

// The states of an operation. Stores keep them as this text.
const (
	Pending State = "pending" // it may have run, or may be running now
	Done    State = "done"    // it succeeded
	Refused State = "refused" // it certainly did not run
)

// The codes of a done entry that say how far its job has been followed. Any other
// code is that of the job's failure.
const (
	codeJobRunning   = "job_running"
	codeJobBlocked   = "job_blocked"
	codeJobLost      = "job_lost"
	codeJobSucceeded = "job_succeeded"
)

// An Entry is a journal's record of one operation, or of a plain write that is
// under way or in doubt. It holds no arguments and no result. Printing, logging or
// encoding it as JSON leaves out the key and the job ID.
type Entry struct {
	ID       string    // the caller's name for an operation; a plain write's starts with "doubt_"
	Tool     string    // the tool that it calls
	Digest   string    // see [Arguments.Digest]
	Key      string    `json:"-"` // empty if the tool takes none
	State    State     // what is known of it
	Started  time.Time // when Key was first stored; stores keep microseconds
	Revision string    // changes with every write, and is never empty

	// Server names the server that Key belongs to, if that is known. A name that
	// a database could not hold is shortened and ends in its hash, so compare
	// names with [Entry.BelongsTo].
	Server string `json:",omitzero"`
	// Address is a digest of where that server is, if its name alone does not
	// identify it.
	Address string `json:"-"`
	// JobID is the handle of the job that the operation started. It may hold any
	// bytes, and it may be all that is needed to read the job's result.
	JobID string `json:"-"`
	// Code is the last code that a worker reported.
	Code string `json:",omitzero"`
	// LeaseEnd is the time until which a worker counts as at work on the
	// operation. It is zero if every worker has said that it stopped.
	LeaseEnd time.Time `json:",omitzero"`
	// Leases is the journal's own note of each worker's part in LeaseEnd.
	Leases string `json:"-"`
	// Doubted is when a send last ended in doubt, or zero if none has.
	Doubted time.Time `json:",omitzero"`
	// Lifetime is how long after [Entry.LastActive] the entry expires. It is zero
	// for an operation, which never does.
	Lifetime time.Duration `json:",omitzero"`
	// Notes is text of the client's own, such as digests of single arguments.
	Notes string `json:"-"`
}

// Running reports whether a worker is at work on the operation now. A pending
// entry that is not running was left by a crash, or by a call that ended in doubt.
func (e Entry) Running() bool {
	return time.Now().Before(e.LeaseEnd)
}

// LastActive returns the latest time at which a send may have been under way.
func (e Entry) LastActive() time.Time { return latest(e.Started, latest(e.Doubted, e.LeaseEnd)) }

// HasOpenJob reports whether the server has taken the call as a job that nobody
// has followed to its end.
func (e Entry) HasOpenJob() bool {
	return e.State == Done && (e.Code == codeJobRunning || e.Code == codeJobBlocked || e.Code == codeJobLost)
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// now returns the time as exactly as a store keeps it.
func now() time.Time { return time.Now().Truncate(time.Microsecond) }

// Format prints the entry on one line, without its secrets, for every verb.
func (e Entry) Format(f fmt.State, _ rune) {
	fmt.Fprintf(f, "%q %q %s since %s", e.ID, e.Tool, e.State, e.Started.UTC().Format(time.RFC3339))
}

// LogValue implements [slog.LogValuer].
func (e Entry) LogValue() slog.Value {
	return slog.StringValue(fmt.Sprint(e))
}

// A Store keeps a journal's entries. It must be safe for concurrent use, by
// every process that shares it, and keep every field of an [Entry]. Package
// storetest checks an implementation.
type Store interface {
	// Get returns the entry for id, or the zero Entry if there is none.
	Get(ctx context.Context, id string) (Entry, error)

	// Swap atomically replaces the entry for id with next, if the stored entry
	// has the given revision, and reports whether it did. An empty revision
	// matches only a missing entry. A nil next deletes. The change is durable
	// when Swap returns.
	Swap(ctx context.Context, id, revision string, next *Entry) (bool, error)

	// List returns up to limit entries whose IDs sort after the given one, in
	// byte order.
	List(ctx context.Context, after string, limit int) ([]Entry, error)
}
