package idempotency

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const memoryStoreCapacity = 100_000

// A MemoryStore is a [Store] that lasts as long as the process. It is safe for
// concurrent use, and its zero value is empty and ready.
//
// It holds 100,000 entries. When full it makes room by dropping a refused
// operation, or a finished one that is more than a day old and not running. If
// there is none it refuses new operations, since to forget any other could run it
// twice.
type MemoryStore struct {
	mu      sync.Mutex
	entries map[string]Entry
	byID    index // every entry, all at rank zero
	byAge   index // the entries that are not pending, ranked by when they may be dropped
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
	switch {
	case next == nil:
		s.remove(id)
		return exists, nil
	case exists:
		s.byAge.remove(ageKey(id, stored))
	case s.makeRoom():
		s.byID.add(indexKey{id: id})
	default:
		return false, fmt.Errorf("the in-memory journal is full at %d operations: use a Journal that you prune, or sqlstore", memoryStoreCapacity)
	}
	if s.entries == nil {
		s.entries = map[string]Entry{}
	}
	s.entries[id] = *next
	if next.State == Done || next.State == Refused {
		s.byAge.add(ageKey(id, *next))
	}
	return true, nil
}

// List implements [Store].
func (s *MemoryStore) List(ctx context.Context, after string, limit int) ([]Entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	page := make([]Entry, 0, max(0, min(limit, len(s.entries))))
	for key := range s.byID.after(indexKey{id: after}) {
		if len(page) >= limit {
			break
		}
		page = append(page, s.entries[key.id])
	}
	return page, ctx.Err()
}

// makeRoom reports whether one more entry fits, once it has dropped one if need be.
func (s *MemoryStore) makeRoom() bool {
	if len(s.entries) < memoryStoreCapacity {
		return true
	}
	oldest, ok := s.byAge.first()
	if !ok || oldest.rank >= time.Now().UnixMicro() {
		return false
	}
	s.remove(oldest.id)
	return true
}

func (s *MemoryStore) remove(id string) {
	s.byID.remove(indexKey{id: id})
	s.byAge.remove(ageKey(id, s.entries[id]))
	delete(s.entries, id)
}

// ageKey ranks an entry by the time after which it may be dropped.
func ageKey(id string, e Entry) indexKey {
	if e.State == Refused {
		return indexKey{id: id} // at any time
	}
	expires := e.Started.Add(defaultReplayWindow)
	return indexKey{rank: max(expires.UnixMicro(), e.LeaseEnd.UnixMicro()), id: id}
}
