package client

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/retry"
)

var errCloseTimeout = errors.New("mcpretry: the session did not close in time; start a child with exec.CommandContext and the dial's context")

// Connect returns a client that owns its session. It calls dial now, and again
// whenever a call finds the session dead: once for all concurrent callers, and
// with the waits of Options.Retry. A failure is an [*Error].
//
// Ctx bounds only the first dial. Each dial has a minute to return. The context
// that it gets has ctx's values and lasts as long as its session, so it suits
// [exec.CommandContext]. Dial must make a new transport each time.
func Connect(ctx context.Context, dial func(context.Context) (*mcp.ClientSession, error), opts *Options) (*Client, error) {
	if dial == nil {
		return nil, ownError(codeNoSession, errNilDial)
	}
	engine := newEngine(opts.settled())
	dialer := &dialer{lifetime: newLifetime(ctx), dial: dial, opts: engine.opts}
	if _, failure := dialer.acquire(ctx); failure != nil {
		dialer.shutDown(abortGrace)
		return nil, failure
	}
	return &Client{engine, dialer}, nil
}

// A dialer is the link of Connect.
type dialer struct {
	lifetime
	dial    func(context.Context) (*mcp.ClientSession, error)
	opts    *Options
	budget  retry.Budget
	current atomic.Pointer[conn]
	dials   atomic.Uint64

	mu         sync.Mutex
	redial     *redial // the dial that is due or under way
	lastFailed *redial // the one before it, in the same series
	retire     func()  // closes the current session in the background
	workers    sync.WaitGroup
}

// A redial is one series of dials, as far as it has got. Its fields are set
// before done is closed.
type redial struct {
	done    chan struct{}
	conn    *conn
	failure *Error
	// next is set if another dial follows this failure, at the time due.
	next *redial
	due  time.Time
}

func newRedial() *redial { return &redial{done: make(chan struct{})} }

// await follows a redial to its end. A caller that cannot wait that long gets
// the latest dial's verdict.
func (r *redial) await(ctx context.Context) (*conn, *Error) {
	last := Outcome{Verdict: classify.Verdict{Class: classify.RetrySameCall, Code: codeConnectFailed}}
	for ; ; r = r.next {
		select {
		case <-r.done:
		case <-ctx.Done():
			last.GaveUp = endReason(ctx)
			return nil, &Error{last}
		}
		if r.conn != nil {
			return r.conn, nil
		}
		last = r.failure.Outcome
		if r.next == nil {
			return nil, &Error{last}
		}
		if deadline, ok := ctx.Deadline(); ok && !r.due.Before(deadline) {
			last.GaveUp, last.Wait = retry.ErrDeadline, time.Until(r.due)
			return nil, &Error{last}
		}
	}
}

func (*dialer) ownsSession() bool { return true }

func (d *dialer) acquire(ctx context.Context) (*conn, *Error) {
	if conn := d.current.Load(); conn != nil && !conn.isDead() && d.ctx.Err() == nil {
		return conn, nil
	}
	if ctx.Err() != nil {
		return nil, canceled(ctx)
	}
	conn, redial := d.joinRedial()
	if conn != nil {
		return conn, nil
	}
	if redial == nil {
		return nil, closed()
	}
	return redial.await(ctx)
}

// joinRedial returns a live session or the redial to wait for, starting one if
// need be. After Close it returns neither. The redial has its own goroutine so
// that no caller's cancellation fails the others.
func (d *dialer) joinRedial() (*conn, *redial) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ctx.Err() != nil {
		return nil, nil
	}
	if conn := d.current.Load(); conn != nil && !conn.isDead() {
		return conn, nil
	}
	if d.redial == nil {
		if d.retire != nil {
			d.retire()
		}
		d.redial = newRedial()
		d.workers.Go(func() {
			conn, retire, failure := d.dialWithRetries()
			d.mu.Lock()
			defer d.mu.Unlock()
			d.current.Store(conn)
			d.redial.conn, d.redial.failure = conn, failure
			close(d.redial.done)
			d.lastFailed, d.redial, d.retire = nil, nil, retire
		})
	}
	return nil, cmp.Or(d.lastFailed, d.redial)
}

// announce tells the waiting callers of a failed dial that is not the last.
func (d *dialer) announce(failed Outcome, wait time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	r := d.redial
	r.failure, r.next, r.due = &Error{failed}, newRedial(), time.Now().Add(wait)
	close(r.done)
	d.lastFailed, d.redial = r, r.next
}

func (d *dialer) close() error {
	if !d.shutDown(closeGrace + closeTimeout) {
		return errCloseTimeout
	}
	return nil
}

// shutDown ends the dialer, and reports whether its dials and sessions ended
// within limit. If not, they go on ending in the background.
func (d *dialer) shutDown(limit time.Duration) bool {
	d.mu.Lock()
	d.end()
	d.mu.Unlock()
	ended := make(chan struct{})
	go func() {
		d.workers.Wait()
		close(ended)
	}()
	select {
	case <-ended:
		return true
	case <-time.After(limit):
		return false
	}
}
