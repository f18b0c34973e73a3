package once

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/mcpretry/mcpretry/idempotency"
)

// A store is where a keeper has its entries.
type store interface {
	// Get and Swap are as in [idempotency.Store].
	Get(ctx context.Context, id string) (idempotency.Entry, error)
	Swap(ctx context.Context, id, revision string, next *idempotency.Entry) (bool, error)
	// name returns what clients are to pin their keys to, or "" if the store outlasts the process.
	name() string
	// hasAllOf reports whether the store has every key that has run under a pin to that name.
	hasAllOf(name string) bool
	// sweep deletes the entries that have expired, and reports whether any others are left.
	sweep(ctx context.Context, hasExpired func(idempotency.Entry) bool) (anyLeft bool, err error)
}

const (
	// storeTimeout bounds each use of a user's store that a call waits for.
	storeTimeout = 5 * time.Second
	// sweepPage is small, because each entry comes with its answer.
	sweepPage = 64
)

// A givenStore is the user's.
type givenStore struct {
	idempotency.Store
	ownName string
}

func (s givenStore) Get(ctx context.Context, id string) (idempotency.Entry, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return s.Store.Get(ctx, id)
}

func (s givenStore) Swap(ctx context.Context, id, revision string, next *idempotency.Entry) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return s.Store.Swap(ctx, id, revision, next)
}

func (s givenStore) name() string { return s.ownName }

func (s givenStore) hasAllOf(name string) bool { return name == s.ownName }

func (s givenStore) sweep(ctx context.Context, hasExpired func(idempotency.Entry) bool) (anyLeft bool, _ error) {
	for after := idPrefix; strings.HasPrefix(after, idPrefix); {
		page, err := s.List(ctx, after, sweepPage)
		if err != nil || len(page) == 0 {
			return anyLeft, err
		}
		for _, entry := range page {
			switch after = entry.ID; {
			case entry.Server != owner:
			case !hasExpired(entry):
				anyLeft = true
			default:
				if _, err := s.Swap(ctx, entry.ID, entry.Revision, nil); err != nil {
					return anyLeft, err
				}
			}
		}
	}
	return anyLeft, nil
}

const (
	generationBytes = 32 << 20
	// entryBytes is about what an entry takes besides its answer.
	entryBytes = 512
)

// A memory is the default store. It must neither grow without bound nor refuse a busy server's
// calls, so it has to forget keys early, and it has to know which it may have forgotten.
//
// It therefore keeps two generations, each with a name, and lists the newer. When that is full,
// the older is dropped. A key is written no earlier than the generation that it is pinned to, so
// while that generation is here, the key cannot have been dropped.
type memory struct {
	limit int // on the bytes of a generation

	mu           sync.Mutex
	newer, older generation
}

type generation struct {
	name    string
	entries map[string]idempotency.Entry
	bytes   int
}

func newMemory(limit int) *memory {
	return &memory{limit: limit, newer: newGeneration(), older: newGeneration()}
}

func newGeneration() generation {
	return generation{name: newName(), entries: map[string]idempotency.Entry{}}
}

func (g *generation) add(e idempotency.Entry) {
	g.entries[e.ID] = e
	g.bytes += entryBytes + len(e.Notes)
}

func (g *generation) remove(id string) {
	if e, ok := g.entries[id]; ok {
		delete(g.entries, id)
		g.bytes -= entryBytes + len(e.Notes)
	}
}

func (m *memory) Get(_ context.Context, id string) (idempotency.Entry, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.get(id), nil
}

func (m *memory) get(id string) idempotency.Entry {
	if e, ok := m.newer.entries[id]; ok {
		return e
	}
	return m.older.entries[id]
}

func (m *memory) Swap(_ context.Context, id, revision string, next *idempotency.Entry) (bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.get(id).Revision != revision {
		return false, nil
	}
	m.newer.remove(id)
	m.older.remove(id)
	if next != nil {
		m.newer.add(*next)
	}
	if m.newer.bytes >= m.limit {
		m.dropOlder()
	}
	return true, nil
}

// dropOlder starts a generation. Keys that are running are spared.
func (m *memory) dropOlder() {
	for _, e := range m.older.entries {
		if e.Running() {
			m.newer.add(e)
		}
	}
	m.older, m.newer = m.newer, newGeneration()
}

func (m *memory) name() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.newer.name
}

func (m *memory) hasAllOf(name string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return name == m.newer.name || name == m.older.name
}

func (m *memory) sweep(_ context.Context, hasExpired func(idempotency.Entry) bool) (anyLeft bool, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, g := range []*generation{&m.newer, &m.older} {
		for _, e := range g.entries {
			if hasExpired(e) {
				g.remove(e.ID)
			}
		}
	}
	return len(m.newer.entries)+len(m.older.entries) > 0, nil
}
