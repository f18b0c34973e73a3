package once

import (
	"context"
	"maps"
	"sync"

	"github.com/mcpretry/mcpretry/idempotency"
)

const (
	keysPerGeneration = 50_000
	maxAnswerBytes    = 32 << 20
	// answerOverhead is about what it takes to keep track of an answer.
	answerOverhead = 128
)

// A memory is the default store. It must neither grow without bound nor refuse a busy server's
// calls, so it has to forget keys early, and it has to know which it may have forgotten.
//
// It therefore keeps two generations, each with a name, and lists the newer. When that is full,
// the older is dropped. A key is written no earlier than the generation that it is pinned to, so
// while that generation is here, the key cannot have been dropped.
//
// Answers have a bound of their own, so that a few large ones push out no key.
type memory struct {
	maxKeys, maxBytes int // of a generation, and of all answers

	mu           sync.Mutex
	newer, older generation
	answers      []keptAnswer // oldest first
	bytes        int
}

type generation struct {
	name    string
	entries map[string]idempotency.Entry
}

// A keptAnswer names an entry that was written with an answer.
type keptAnswer struct {
	id, revision string
	bytes        int
}

func newMemory(maxKeys, maxBytes int) *memory {
	return &memory{maxKeys: maxKeys, maxBytes: maxBytes, newer: newGeneration(), older: newGeneration()}
}

func newGeneration() generation { return generation{newName(), map[string]idempotency.Entry{}} }

// holderOf returns the entries among which the one for id is, if there is one.
func (m *memory) holderOf(id string) map[string]idempotency.Entry {
	if _, ok := m.newer.entries[id]; ok {
		return m.newer.entries
	}
	return m.older.entries
}

func (m *memory) Get(_ context.Context, id string) (idempotency.Entry, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.holderOf(id)[id], nil
}

func (m *memory) Swap(_ context.Context, id, revision string, next *idempotency.Entry) (bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	holder := m.holderOf(id)
	if holder[id].Revision != revision {
		return false, nil
	}
	delete(holder, id)
	if next == nil {
		return true, nil
	}
	m.newer.entries[id] = *next
	if next.Notes != "" {
		m.keepAnswer(keptAnswer{id, next.Revision, answerOverhead + len(next.Notes)})
	}
	if len(m.newer.entries) >= m.maxKeys {
		m.dropOlder()
	}
	return true, nil
}

// keepAnswer counts an answer, and drops the oldest ones until it fits.
func (m *memory) keepAnswer(answer keptAnswer) {
	m.answers, m.bytes = append(m.answers, answer), m.bytes+answer.bytes
	for m.bytes > m.maxBytes {
		oldest := m.answers[0]
		m.answers, m.bytes = m.answers[1:], m.bytes-oldest.bytes
		holder := m.holderOf(oldest.id)
		if e := holder[oldest.id]; e.Revision == oldest.revision {
			e.Notes = ""
			holder[oldest.id] = e
		}
	}
}

// dropOlder starts a generation. Keys that are running are spared.
func (m *memory) dropOlder() {
	for id, e := range m.older.entries {
		if e.Running() {
			m.newer.entries[id] = e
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
	for _, g := range []generation{m.newer, m.older} {
		maps.DeleteFunc(g.entries, func(_ string, e idempotency.Entry) bool { return hasExpired(e) })
	}
	return len(m.newer.entries)+len(m.older.entries) > 0, nil
}
