package serve

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/mcpretry/mcpretry/internal/proxy"
)

const (
	// idleTimeout ends a session that has had no request or stream open for this long.
	idleTimeout = 30 * time.Minute
	// minIdle is how long a session must have been idle to lose its place to a new one. Many
	// hosts never end their sessions.
	minIdle = time.Minute
	// endingPatience is how long a new session waits for the place of one that is ending.
	endingPatience = 5 * time.Second
)

// sessions are the hosts' sessions, by their IDs, which cannot be guessed.
type sessions struct {
	proxy   *proxy.Proxy
	limit   int
	closing sync.WaitGroup
	// places has one taken for each session until its children have gone.
	places *semaphore.Weighted

	mu     sync.Mutex
	byID   map[string]*session
	closed bool
}

func newSessions(p *proxy.Proxy, limit int) *sessions {
	return &sessions{proxy: p, limit: limit, places: semaphore.NewWeighted(int64(limit)), byID: map[string]*session{}}
}

// open returns a new session that has been entered, or nil if there is no room.
func (all *sessions) open() *session {
	ctx, cancel := context.WithTimeout(context.Background(), endingPatience)
	defer cancel()
	if !all.makeRoom() || all.places.Acquire(ctx, 1) != nil {
		return nil
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.closed {
		return nil
	}
	s := &session{id: rand.Text(), users: 1}
	s.host = all.proxy.Open(rand.Text(), s.send)
	s.expiry = time.AfterFunc(idleTimeout, func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		if s.isIdleFor(idleTimeout) {
			all.drop(s)
		}
	})
	all.byID[s.id] = s
	return s
}

func (s *session) isIdleFor(d time.Duration) bool {
	return s.users == 0 && time.Since(s.idleSince) >= d
}

// makeRoom reports whether a place is free or soon will be, if need be that of the idlest session.
func (all *sessions) makeRoom() bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(all.byID) < all.limit {
		return true
	}
	var idlest *session
	for _, s := range all.byID {
		isIdler := idlest == nil || s.idleSince.Before(idlest.idleSince)
		if isIdler && s.isIdleFor(minIdle) {
			idlest = s
		}
	}
	if idlest != nil {
		all.drop(idlest)
	}
	return idlest != nil
}

// enter returns a session, or nil. It is not idle until the caller leaves it.
func (all *sessions) enter(id string) *session {
	all.mu.Lock()
	defer all.mu.Unlock()
	s := all.byID[id]
	if s != nil {
		s.users++
	}
	return s
}

func (all *sessions) leave(s *session) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if s.users--; s.users == 0 && all.byID[s.id] == s {
		s.idleSince = time.Now()
		s.expiry.Reset(idleTimeout)
	}
}

func (all *sessions) remove(s *session) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.drop(s)
}

// drop forgets a session and starts to close it. The caller holds the lock.
func (all *sessions) drop(s *session) {
	if all.byID[s.id] == s {
		delete(all.byID, s.id)
		s.expiry.Stop()
		all.closing.Go(func() {
			s.close()
			all.places.Release(1)
		})
	}
}

// close ends every session, and waits for that.
func (all *sessions) close() {
	all.mu.Lock()
	all.closed = true
	for _, s := range all.byID {
		all.drop(s)
	}
	all.mu.Unlock()
	all.closing.Wait()
}
