package client

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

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
		_ = dialer.close() // the dial's failure is the one to report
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

	mu      sync.Mutex
	redial  *redial
	retire  func() // closes the current session in the background
	workers sync.WaitGroup
	stuck   atomic.Bool
}

// A redial is one series of dials. Its fields are set before done is closed.
type redial struct {
	done    chan struct{}
	conn    *conn
	failure *Error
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
	select {
	case <-redial.done:
		if redial.failure != nil {
			return nil, new(*redial.failure) // each caller gets its own to keep
		}
		return redial.conn, nil
	case <-ctx.Done():
		failure := canceled(ctx)
		failure.Outcome.Class, failure.Outcome.Code = classify.RetrySameCall, codeConnectFailed
		return nil, failure
	}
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
		r := &redial{done: make(chan struct{})}
		d.redial = r
		d.workers.Go(func() {
			defer close(r.done)
			conn, retire, failure := d.dialWithRetries()
			d.mu.Lock()
			defer d.mu.Unlock()
			r.conn, r.failure = conn, failure
			d.current.Store(conn)
			d.redial, d.retire = nil, retire
		})
	}
	return nil, d.redial
}

func (d *dialer) close() error {
	d.mu.Lock()
	d.end()
	d.mu.Unlock()
	d.workers.Wait()
	if d.stuck.Load() {
		return errCloseTimeout
	}
	return nil
}
