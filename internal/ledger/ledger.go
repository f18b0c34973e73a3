// Package ledger is the one memory of the writes that are under way or may have run. Runs,
// operations, jobs and fallbacks all use it, and keep none of their own.
//
// A write passes through it in steps. [Ledger.Join] lets it share the answer of an equal call that
// is under way in this process. [Ledger.Open] looks for any other earlier call that this one
// repeats, and either holds it back or gives it an entry and a key. [Entry.NoteDoubt] tells
// repeats of a doubt while the call still retries. [Entry.Settle] records how it ended. What is
// left in doubt stays until a finding settles it (see [Ledger.Resolve]) or it expires.
//
// The entries are those of an [idempotency.Journal], in memory or in a database, and the journal
// has the rules for the tries of one entry. This package finds the entry. An operation names its
// own, and any other write is matched by its run, its server, its tool and its arguments:
//
//	a write that                    within a run                 with no run
//	equals a doubt, with a key      goes under the first key     the same, for 10 minutes
//	equals a doubt, with none       is held for 24 hours         is held for 10 minutes
//	rewords a doubt                 is held for 10 minutes       is sent
//	equals an unanswered write      joins it, after a second     is sent
//	rewords an unanswered write     is held, after 30 seconds    is sent
package ledger

import (
	"context"
	"iter"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/mcpretry/mcpretry/idempotency"
)

const (
	// LongHold is how long a doubt holds an equal write within its run. It is also how long any
	// doubt is listed, so that a person can still find it.
	LongHold = 24 * time.Hour
	// ShortHold is how long a doubt holds a write that is less surely a repeat: a rewording, or
	// an equal write with no run, such as a program may make every hour.
	ShortHold = 10 * time.Minute
	// twinGap is how far apart equal writes may begin and still be separate intents, as are the
	// calls of one turn of a model.
	twinGap = time.Second
	// callersPatience is the shortest time after which hosts commonly give up on a call, which they
	// may do without cancelling it.
	callersPatience = 30 * time.Second

	// openTimeout bounds a use of the journal that a call waits for.
	openTimeout = 30 * time.Second
	// These bound the uses that are made even if the caller's context has ended.
	settleTimeout = 5 * time.Second
	recallTimeout = time.Second

	// cacheSize bounds each of the tables that only spare work, and whose loss is safe.
	cacheSize = 10_000
	// sweepLength is how many entries are checked for expiry for each that is left behind.
	sweepLength = 32
)

// A Ledger is one client's way to a journal. It is safe for concurrent use, and any number may
// share the journal. Get one from [New].
type Ledger struct {
	journal *idempotency.Journal
	// isFull means that the journal had no room for a doubt. Writes are then stored before they
	// are sent, so that they are refused rather than forgotten.
	isFull atomic.Bool
	notes  *lru.Cache[string, notes] // by their text
	// sending has a *sender under the ID of each entry that a call of this ledger is at work on.
	sending sync.Map
	// askedToLook has the time at which a run was last told to look again, by the prefix of its IDs.
	askedToLook *lru.Cache[string, time.Time]

	mu      sync.Mutex
	flights map[Route][]*flight
	looks   *lru.Cache[string, looks] // by run
}

// New returns a ledger that keeps its entries in journal.
func New(journal *idempotency.Journal) *Ledger {
	l := &Ledger{journal: journal, flights: map[Route][]*flight{}}
	// These fail only for a size below 1.
	l.notes, _ = lru.New[string, notes](cacheSize)
	l.looks, _ = lru.New[string, looks](cacheSize)
	l.askedToLook, _ = lru.New[string, time.Time](cacheSize)
	return l
}

// Concerns reports whether a write to tool that is in no run or operation must pass through
// [Ledger.Open]. If not, it costs nothing until it fails; see [Ledger.Add].
func (l *Ledger) Concerns(ctx context.Context, tool string) bool {
	// The first look spares the usual case a digest of the tool's name.
	return l.storesFirst() || l.hasAny(ctx, idPrefix) && l.hasAny(ctx, toolPrefix("", tool))
}

// storesFirst reports whether even a write with no run is stored before it is sent. A crash
// would lose a journal in memory anyway.
func (l *Ledger) storesFirst() bool { return l.journal.Store != nil || l.isFull.Load() }

func (l *Ledger) hasAny(ctx context.Context, prefix string) bool {
	for entry, err := range l.journal.ListAfter(ctx, prefix) {
		return err != nil || strings.HasPrefix(entry.ID, prefix)
	}
	return false
}

// under yields the entries of plain writes whose IDs start with prefix.
func (l *Ledger) under(ctx context.Context, prefix string) iter.Seq2[idempotency.Entry, error] {
	return func(yield func(idempotency.Entry, error) bool) {
		for entry, err := range l.journal.ListAfter(ctx, prefix) {
			isPast := err == nil && !strings.HasPrefix(entry.ID, prefix)
			if isPast || !yield(entry, err) {
				return
			}
		}
	}
}

// sweep deletes the expired entries among the few that follow id. Each entry that is left behind
// pays for one sweep, and IDs are spread evenly, so the expired stay a small share of all.
func (l *Ledger) sweep(ctx context.Context, id string) {
	seen := 0
	for entry, err := range l.journal.ListAfter(ctx, id) {
		if seen++; err != nil || seen > sweepLength || !strings.HasPrefix(entry.ID, idPrefix) {
			return
		}
		if isStale(entry) {
			l.deleteIfStale(ctx, entry.ID)
		}
	}
}

func (l *Ledger) deleteIfStale(ctx context.Context, id string) {
	_, _ = l.journal.Update(ctx, id, func(stored idempotency.Entry) (idempotency.Entry, error) { // a later sweep tries again
		if isStale(stored) {
			return idempotency.Entry{}, nil
		}
		return stored, nil
	})
}

// isStale reports whether a plain write's entry neither holds a call nor is still listed.
func isStale(e idempotency.Entry) bool {
	return IsPlain(e.ID) && time.Since(e.LastActive()) >= max(e.Lifetime, LongHold)
}

// detached returns a context for a use of the journal that must be tried although ctx has ended.
func detached(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), timeout)
}
