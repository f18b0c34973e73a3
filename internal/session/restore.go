package session

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// restorePatience bounds how long calls wait for a new session to be set up.
	restorePatience = 2 * time.Second
	// refreshInterval spaces the tries to set up what could not be at first.
	refreshInterval = 5 * time.Second
)

// A setup is what the user has asked of a session that the next one must be asked
// too: the subscriptions and the log level.
type setup struct {
	added chan struct{} // tells the supervisor of a new item

	mu    sync.Mutex
	items map[setupKey]setupItem
}

// A setupKey is a subscription's URI, or the zero value for the log level.
type setupKey struct {
	isSubscription bool
	uri            string
}

type setupItem struct {
	params mcp.Params
	on     uint64 // the number of the session on which it is in force
}

// Keep implements [Source].
func (d *Dialer) Keep(conn *Conn, params mcp.Params) {
	switch params := params.(type) {
	case *mcp.SubscribeParams:
		d.setup.set(setupKey{true, params.URI}, setupItem{&mcp.SubscribeParams{URI: params.URI}, conn.number})
	case *mcp.SetLoggingLevelParams:
		d.setup.set(setupKey{}, setupItem{&mcp.SetLoggingLevelParams{Level: params.Level}, conn.number})
	case *mcp.UnsubscribeParams:
		d.setup.mu.Lock()
		defer d.setup.mu.Unlock()
		delete(d.setup.items, setupKey{true, params.URI})
	}
}

func (s *setup) set(key setupKey, item setupItem) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.items == nil {
		s.items = map[setupKey]setupItem{}
	}
	s.items[key] = item
	select {
	case s.added <- struct{}{}:
	default:
	}
}

func (s *setup) any() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.items) > 0
}

// due returns the items that may not be in force on conn. From 2026-07-28 that is
// every subscription: each is a request of its own, which ends unseen when the server
// restarts, and go-sdk sends one anew only if it has ended.
func (s *setup) due(conn *Conn) map[setupKey]setupItem {
	s.mu.Lock()
	defer s.mu.Unlock()
	due := maps.Clone(s.items)
	maps.DeleteFunc(due, func(key setupKey, item setupItem) bool {
		endsUnseen := key.isSubscription && conn.isStateless()
		return item.on == conn.number && !endsUnseen
	})
	return due
}

func (s *setup) needsRefresh(conn *Conn) bool { return len(s.due(conn)) > 0 }

// markInForce notes that an item has been sent on conn, unless the user has changed it meanwhile.
func (s *setup) markInForce(key setupKey, item setupItem, conn *Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.items[key] == item {
		s.items[key] = setupItem{item.params, conn.number}
	}
}

// restore sets up on the held session what is not in force there.
func (s *supervisor) restore() {
	ctx, cancel := context.WithTimeout(s.lifetime, restorePatience)
	defer cancel()
	conn := s.held.Conn
	for key, item := range s.setup.due(conn) {
		if ctx.Err() != nil {
			return
		}
		// A lasting refusal, as for a resource that is gone, is not repeated on this session.
		if report := conn.probe(ctx, s.config.Rules, item.params, restorePatience); !isPassing(&report) {
			s.setup.markInForce(key, item, conn)
		}
	}
}
