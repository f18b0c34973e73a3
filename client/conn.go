package client

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A conn is one session and what is known of its health.
type conn struct {
	session Session
	// sdk is the session again if it is go-sdk's own. Only then does a failure
	// prove it dead: any other Session may reconnect by itself.
	sdk *mcp.ClientSession
	id  uint64 // grows with each dial; 0 for a session that is someone else's

	*health
}

// health refers to no session, so Middleware can keep it without keeping one.
type health struct {
	dead     atomic.Bool
	charged  atomic.Bool // the retry budget has paid for the death
	watching sync.Once
	ended    chan struct{} // made by watch; closed when the session has ended
}

func (h *health) isDead() bool { return h.dead.Load() }

func (c *conn) ifAlive() (*conn, *Error) {
	if c.isDead() {
		return nil, ownError(codeSessionClosed, mcp.ErrConnectionClosed)
	}
	return c, nil
}

// noteFailure marks the session dead if an attempt's error shows that it is.
func (c *conn) noteFailure(err error, seen exchange) {
	switch {
	case c.sdk == nil:
	case seen.sessionGone && c.id > 0: // go-sdk may not have noticed, and a redial is cheap
		c.dead.Store(true)
	case errors.Is(err, mcp.ErrSessionMissing), errors.Is(err, mcp.ErrConnectionClosed) && hasCause(err):
		c.dead.Store(true)
	case isRejected(err), wireError(err) != nil, errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
	case errors.Is(err, syscall.EPIPE), statusIn(err) != 0:
		c.dead.Store(true)
	default:
		// Only the session can tell. For one, go-sdk says "connection closed"
		// both after Close and when a healthy server answers -32004.
		c.endsWithin(10 * time.Millisecond)
	}
}

// watch returns a channel that is closed when the session has ended. Its
// goroutine ends with the session.
func (c *conn) watch() <-chan struct{} {
	c.watching.Do(func() {
		c.ended = make(chan struct{})
		go func() {
			_ = c.sdk.Wait() // each call reports its own failure
			c.dead.Store(true)
			close(c.ended)
		}()
	})
	return c.ended
}

func (c *conn) endsWithin(limit time.Duration) bool {
	select {
	case <-c.watch():
		return true
	case <-time.After(limit):
		return false
	}
}

// hasCause reports whether go-sdk wrapped a second error beside its sentinel.
func hasCause(err error) bool {
	_, ok := errors.AsType[interface {
		error
		Unwrap() []error
	}](err)
	return ok
}
