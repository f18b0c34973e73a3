package idempotency

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"
)

// Pages start small, since many a caller wants only the first few entries.
const (
	firstPageSize = 4
	maxPageSize   = 1000
)

// ErrRunning means that [Journal.Resolve] found a worker at work on the operation.
var ErrRunning = errors.New("a worker is still at work on the operation")

// Get returns the entry for id. Its State is empty if the journal has none.
func (j *Journal) Get(ctx context.Context, id string) (Entry, error) {
	if !isStorable(id) {
		return Entry{}, ErrInvalidName
	}
	entry, err := j.store().Get(ctx, id)
	if err != nil {
		return Entry{}, fmt.Errorf("reading the journal: %w", err)
	}
	entry.ID = id
	return entry, nil
}

// List yields every entry in order of ID. An error ends the sequence. The loop's
// body may use the journal.
func (j *Journal) List(ctx context.Context) iter.Seq2[Entry, error] { return j.ListAfter(ctx, "") }

// ListAfter is [Journal.List] for the entries whose IDs sort after the given one.
func (j *Journal) ListAfter(ctx context.Context, id string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for after, size := id, firstPageSize; ; size = min(8*size, maxPageSize) {
			page, err := j.store().List(ctx, after, size)
			if err != nil {
				yield(Entry{}, fmt.Errorf("listing the journal: %w", err))
				return
			}
			if len(page) == 0 {
				return
			}
			for _, entry := range page {
				if !yield(entry, nil) {
					return
				}
			}
			after = page[len(page)-1].ID
		}
	}
}

// Resolve records what a person found out about a pending entry: Done if it ran,
// or Refused if it did not, which lets it be sent again. Done also closes a job that
// nobody has followed to its end.
//
// It returns [ErrRunning] while a worker holds a lease. Make sure yourself that no
// worker without one is still sending the operation.
func (j *Journal) Resolve(ctx context.Context, id string, state State) error {
	if state != Done && state != Refused {
		return fmt.Errorf("an operation resolves to %q or %q, not %q", Done, Refused, state)
	}
	stored, err := j.Get(ctx, id)
	closesJob := stored.HasOpenJob() && state == Done
	switch {
	case err != nil, stored.State == state && !closesJob:
		return err
	case stored.Revision == "":
		return errors.New("the journal has no such operation")
	case stored.State != Pending && !closesJob:
		return fmt.Errorf("the operation is %s, and only a pending one can be resolved", stored.State)
	case stored.Running():
		return fmt.Errorf("%w: if it has crashed, its lease ends at %s", ErrRunning, stored.LeaseEnd.UTC().Format(time.RFC3339))
	}
	next := stored
	next.State = state
	switch {
	case closesJob:
		next.Code = codeJobSucceeded
	case state == Refused:
		next.Revision = withClaimMark(next.Revision, resolvedMark)
	}
	won, err := j.swap(ctx, stored, &next)
	if err == nil && !won {
		return errors.New("a worker has just changed the operation: look at it again")
	}
	return err
}

// Prune deletes the entries that started before the given time and are over, and
// returns how many. A pruned ID runs again if it is used again. So an entry stays
// while a worker is at work on it, and until it is resolved or has expired if it is
// pending or has an open job.
func (j *Journal) Prune(ctx context.Context, before time.Time) (int, error) {
	pruned := 0
	for entry, err := range j.List(ctx) {
		if err != nil {
			return pruned, err
		}
		isOpen := entry.State == Pending || entry.HasOpenJob()
		hasExpired := entry.Lifetime > 0 && time.Since(entry.LastActive()) >= entry.Lifetime
		isOver := hasExpired || !isOpen && !entry.Running()
		if !isOver || !entry.Started.Before(before) {
			continue
		}
		deleted, err := j.swap(ctx, entry, new(Entry))
		if err != nil {
			return pruned, err
		}
		if deleted {
			pruned++
		}
	}
	return pruned, nil
}
