package client

import (
	"context"
	"errors"
	"io/fs"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/retry"
)

const (
	dialTimeout = time.Minute
	// closeGrace is how long a session gets to close before its dial's context
	// is cancelled, which kills a child made by exec.CommandContext.
	closeGrace = time.Second
	// closeTimeout outlasts go-sdk's default steps from closing stdin to SIGKILL.
	closeTimeout = 12 * time.Second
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

func (d *dialer) dialWithRetries() (*conn, func(), *Error) {
	loop := retry.Loop{Policy: d.opts.Retry, Budget: &d.budget}
	var last Outcome
	for loop.Next(d.ctx) {
		conn, retire, seen, err := d.dialOnce()
		if err == nil && seen.discoveryFailed && loop.Attempts() == 1 {
			// A passing fault made go-sdk settle for an older protocol. That is
			// worth one more dial, as an old server may always answer so.
			if _, again := loop.Record(d.ctx, retry.Answer{Kind: retry.Busy}); again {
				retire()
				continue
			}
			return conn, retire, nil
		}
		if err == nil {
			loop.Record(d.ctx, retry.Answer{Kind: retry.Succeeded})
			return conn, retire, nil
		}
		last = Outcome{Verdict: d.readDialFailure(err, seen), cause: &cause{err: err}}
		answer := retry.Answer{Kind: retry.Failed}
		if last.Class == classify.RetrySameCall {
			answer = retry.Answer{Kind: retry.Fault, Wait: last.Wait}
		}
		loop.Record(d.ctx, answer)
	}
	if d.ctx.Err() != nil {
		return nil, nil, closed()
	}
	last.GaveUp = loop.Err()
	return nil, nil, &Error{last}
}

// dialOnce makes a session, and a goroutine that closes it once it has died,
// been retired, or the client is closed.
func (d *dialer) dialOnce() (_ *conn, retire func(), _ exchange, _ error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(d.ctx))
	attempt := &attemptContext{Context: ctx}
	timeout, stopOnClose := time.AfterFunc(dialTimeout, cancel), context.AfterFunc(d.ctx, cancel)
	session, err := d.dial(attempt)
	timeout.Stop()
	stopOnClose()
	attempt.over.Store(true)
	if err == nil && session == nil {
		err = errNilSession
	}
	if err != nil {
		cancel()
		return nil, nil, attempt.exchange(), err
	}

	conn := &conn{session: session, sdk: session, id: d.dials.Add(1), health: new(health)}
	wanted, retire := context.WithCancel(d.ctx)
	d.workers.Go(func() {
		defer cancel()
		select {
		case <-wanted.Done():
		case <-conn.watch():
		}
		d.closeSession(conn, cancel)
	})
	return conn, retire, attempt.exchange(), nil
}

func (d *dialer) closeSession(conn *conn, kill func()) {
	go conn.sdk.Close() // a dead session's error, or a killed child's, is no news
	// go-sdk lets the calls in flight finish first, and only Close cuts them off.
	select {
	case <-conn.watch():
		return
	case <-d.ctx.Done():
	}
	if !conn.endsWithin(closeGrace) {
		kill()
		if !conn.endsWithin(closeTimeout) {
			d.stuck.Store(true)
		}
	}
}

// readDialFailure classifies a failed dial. No tool can have run, and no model
// can repair it.
func (d *dialer) readDialFailure(err error, seen exchange) classify.Verdict {
	seen.sessionGone = false
	r := readFailure(d.opts.Rules, "", err, seen)
	if r.Status == 0 && r.RPCCode == 0 && r.Code != codeUntrustedServer {
		r.Code = codeConnectFailed
	}
	if r.Class != classify.RetrySameCall || isBadCommand(err) || errors.Is(err, errNilSession) {
		r.Class = classify.Stop
	}
	r.MayHaveRun = false
	return r.Verdict
}

// isBadCommand reports whether a child could not be started at all.
func isBadCommand(err error) bool {
	if _, ok := errors.AsType[*exec.Error](err); ok {
		return true
	}
	failure, ok := errors.AsType[*fs.PathError](err)
	return ok && failure.Op == "fork/exec" && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission))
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
