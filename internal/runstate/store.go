// Package runstate remembers, from one call to the next, what an agent's run needs:
// the calls that are in doubt or unfinished, and the ones that keep failing.
//
// It holds digests and keys, never arguments, and forgets the oldest when it is full.
package runstate

import (
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// capacity bounds each of a store's tables. They are separate so that a flood of
// plain failures cannot push out a doubt.
const capacity = 10_000

// A Run is one conversation with one server.
type Run struct {
	// Server tells apart the servers that share a store.
	Server string
	ID     string
}

// A Call identifies the calls in a run that count as the same.
type Call struct {
	Run
	Operation string
	Digest    string
	// Round is set, and the run's ID is not, for a call that waits for input. It is
	// the digest of the state that the continuation will carry.
	Round string
}

// A Moment orders the events in a store. Two clock readings may be equal.
type Moment uint64

// A Store is safe for concurrent use. Get one from [New].
type Store struct {
	mu       sync.Mutex
	now      Moment
	doubts   *simplelru.LRU[Call, []*Intent]
	unsent   *simplelru.LRU[Call, []*Intent] // kept only for their keys
	failures *simplelru.LRU[Call, streak]
	homes    *simplelru.LRU[string, string] // by an operation's ID, the server that it went to
	writes   *simplelru.LRU[Run, Moment]    // when a write last succeeded
	reads    *simplelru.LRU[look, Moment]   // when the latest read that succeeded began
}

// A look is a run's reading of one of the servers that a source has led to.
type look struct {
	Run
	server string
}

// New returns an empty store.
func New() *Store {
	return &Store{
		doubts:   newTable[Call, []*Intent](),
		unsent:   newTable[Call, []*Intent](),
		failures: newTable[Call, streak](),
		homes:    newTable[string, string](),
		writes:   newTable[Run, Moment](),
		reads:    newTable[look, Moment](),
	}
}

func newTable[K comparable, V any]() *simplelru.LRU[K, V] {
	table, _ := simplelru.NewLRU[K, V](capacity, nil) // it fails only for a size below 1
	return table
}

// Now returns a moment after all so far.
func (s *Store) Now() Moment {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tick()
}

func (s *Store) tick() Moment {
	s.now++
	return s.now
}

// HomeOf returns the server that an operation's earlier tries went to. That is this one if
// there were none, or none that this process remembers. The journal knows a server only by
// its name, which two may share.
func (s *Store) HomeOf(operation, server string, isFirstTry bool) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if home, ok := s.homes.Get(operation); ok && !isFirstTry {
		return home
	}
	s.homes.Add(operation, server)
	return server
}

// NoteRead records that a read-only call, which began at the given moment, has succeeded.
func (s *Store) NoteRead(run Run, server string, began Moment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Only a run that has had a doubt has an entry, so others take no room.
	if latest, ok := s.reads.Get(look{run, server}); ok {
		s.reads.Add(look{run, server}, max(latest, began))
	}
}

// NoteWrite records that a call which may change something has succeeded.
func (s *Store) NoteWrite(run Run) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Only a run that has had a failure has an entry.
	if s.writes.Contains(run) {
		s.writes.Add(run, s.tick())
	}
}
