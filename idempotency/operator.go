package idempotency

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"
)

const listPageSize = 1000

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
func (j *Journal) List(ctx context.Context) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for after := ""; ; {
			page, err := j.store().List(ctx, after, listPageSize)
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

// Resolve records what a person found out about a pending operation: Done if
// it ran, or Refused if it did not, which lets it be sent again. It returns
// [ErrRunning] while a worker holds a lease. Make sure yourself that no worker
// without one is still sending the operation.
func (j *Journal) Resolve(ctx context.Context, id string, state State) error {
	if state != Done && state != Refused {
		return fmt.Errorf("an operation resolves to %q or %q, not %q", Done, Refused, state)
	}
	stored, err := j.Get(ctx, id)
	switch {
	case err != nil || stored.State == state:
		return err
	case stored.Revision == "":
		return errors.New("the journal has no such operation")
	case stored.State != Pending:
		return fmt.Errorf("the operation is %s, and only a pending one can be resolved", stored.State)
	case stored.Running():
		return fmt.Errorf("%w: if it has crashed, its lease ends at %s", ErrRunning, stored.LeaseEnd.UTC().Format(time.RFC3339))
	}
	next := stored
	next.State = state
	if state == Refused {
		next.Revision = withClaimMark(next.Revision, resolvedMark)
	}
	won, err := j.swap(ctx, stored, &next)
	if err == nil && !won {
		return errors.New("a worker has just changed the operation: look at it again")
	}
	return err
}

// Prune deletes the done and refused entries that started before the given
// time, and returns how many. A pruned ID runs again if it is used again.
// Pending entries stay until they are resolved, and running ones until their
// workers stop.
func (j *Journal) Prune(ctx context.Context, before time.Time) (int, error) {
	pruned := 0
	for entry, err := range j.List(ctx) {
		if err != nil {
			return pruned, err
		}
		if entry.State == Pending || entry.Running() || !entry.Started.Before(before) {
			continue
		}
		deleted, err := j.swap(ctx, entry, nil)
		if err != nil {
			return pruned, err
		}
		if deleted {
			pruned++
		}
	}
	return pruned, nil
}
