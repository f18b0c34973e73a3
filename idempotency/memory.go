package idempotency

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/google/btree"
)

const (
	memoryStoreCapacity = 100_000
	treeDegree          = 16
)

// A MemoryStore is a [Store] that lasts as long as the process. It is safe for
// concurrent use, and its zero value is empty and ready.
//
// It holds 100,000 entries. When full it makes room by dropping one that has
// expired or was refused, or a finished operation that is more than a day old. If
// there is none it refuses new entries, since to forget any other could run a call
// twice.
type MemoryStore struct {
	mu      sync.Mutex
	entries map[string]Entry
	ids     *btree.BTreeG[string]
	spare   *btree.BTreeG[spareEntry] // those that may some day be dropped, soonest first
}

type spareEntry struct {
	from time.Time
	id   string
}

func (a spareEntry) less(b spareEntry) bool {
	return cmp.Or(a.from.Compare(b.from), cmp.Compare(a.id, b.id)) < 0
}

// Get implements [Store].
func (s *MemoryStore) Get(ctx context.Context, id string) (Entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.entries[id], ctx.Err()
}

// Swap implements [Store].
func (s *MemoryStore) Swap(ctx context.Context, id, revision string, next *Entry) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stored, exists := s.entries[id]
	if err := ctx.Err(); err != nil || stored.Revision != revision {
		return false, err
	}
	if exists {
		s.remove(id)
	}
	if next == nil {
		return exists, nil
	}
	if !s.makeRoom() {
		return false, fmt.Errorf("the in-memory journal is full at %d entries: use a Journal that you prune, or sqlstore", memoryStoreCapacity)
	}
	s.add(id, *next)
	return true, nil
}

// List implements [Store].
func (s *MemoryStore) List(ctx context.Context, after string, limit int) ([]Entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.entries) == 0 || limit <= 0 {
		return nil, ctx.Err()
	}
	page := make([]Entry, 0, min(limit, len(s.entries)))
	s.ids.AscendGreaterOrEqual(after, func(id string) bool {
		if id != after {
			page = append(page, s.entries[id])
		}
		return len(page) < limit
	})
	return page, ctx.Err()
}

// makeRoom reports whether one more entry fits, once it has dropped one if need be.
func (s *MemoryStore) makeRoom() bool {
	if len(s.entries) < memoryStoreCapacity {
		return true
	}
	soonest, ok := s.spare.Min()
	if !ok || soonest.from.After(time.Now()) {
		return false
	}
	s.remove(soonest.id)
	return true
}

func (s *MemoryStore) add(id string, e Entry) {
	if s.entries == nil {
		s.entries = map[string]Entry{}
		s.ids, s.spare = btree.NewOrderedG[string](treeDegree), btree.NewG(treeDegree, spareEntry.less)
	}
	s.entries[id] = e
	s.ids.ReplaceOrInsert(id)
	if from, ok := spareFrom(e); ok {
		s.spare.ReplaceOrInsert(spareEntry{from, id})
	}
}

func (s *MemoryStore) remove(id string) {
	if from, ok := spareFrom(s.entries[id]); ok {
		s.spare.Delete(spareEntry{from, id})
	}
	s.ids.Delete(id)
	delete(s.entries, id)
}

// spareFrom returns the time from which an entry may be dropped, if there is one.
func spareFrom(e Entry) (_ time.Time, ok bool) {
	switch {
	case e.State == Refused:
		return e.LastActive(), true
	case e.Lifetime > 0:
		return e.LastActive().Add(e.Lifetime), true
	case e.State == Done && !e.HasOpenJob():
		return latest(e.Started.Add(defaultReplayWindow), e.LeaseEnd), true
	default:
		return time.Time{}, false
	}
}
