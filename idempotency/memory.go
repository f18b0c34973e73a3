package idempotency

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

const memoryStoreCapacity = 100_000

// A MemoryStore is a [Store] that lasts as long as the process. It is safe for
// concurrent use, and its zero value is empty and ready.
//
// It holds 100,000 entries. When full it drops refused operations, and finished
// ones more than a day old. If that makes no room it refuses new operations,
// since to forget any other could run it twice.
type MemoryStore struct {
	mu      sync.Mutex
	entries map[string]Entry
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
	if err := ctx.Err(); err != nil || s.entries[id].Revision != revision {
		return false, err
	}
	if next == nil {
		delete(s.entries, id)
		return revision != "", nil
	}
	if revision == "" && !s.makeRoom() {
		return false, fmt.Errorf("the in-memory journal is full at %d operations: use a Journal that you prune, or sqlstore", memoryStoreCapacity)
	}
	if s.entries == nil {
		s.entries = map[string]Entry{}
	}
	s.entries[id] = *next
	return true, nil
}

// List implements [Store].
func (s *MemoryStore) List(ctx context.Context, after string, limit int) ([]Entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var ids []string
	for id := range s.entries {
		if id > after {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	page := make([]Entry, max(0, min(limit, len(ids))))
	for i := range page {
		page[i] = s.entries[ids[i]]
	}
	return page, ctx.Err()
}

func (s *MemoryStore) makeRoom() bool {
	if len(s.entries) >= memoryStoreCapacity {
		cutoff := time.Now().Add(-defaultReplayWindow)
		maps.DeleteFunc(s.entries, func(_ string, e Entry) bool {
			return e.State == Refused || e.State == Done && e.Started.Before(cutoff)
		})
	}
	return len(s.entries) < memoryStoreCapacity
}
