package client

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// abandonAfter is how long a send may outlast its context.
const abandonAfter = 50 * time.Millisecond

// An attemptContext is the context of one send. Through it, nested engines see
// that they must pass through, and HTTPTransport says what it saw.
type attemptContext struct {
	context.Context
	params mcp.Params         // nil for a dial
	sdk    *mcp.ClientSession // the session that gets the send, if known
	over   atomic.Bool
	// What became of the calls that an inner engine made under this attempt as
	// calls of its own. One may be this very call, renamed by a decorator.
	innerDoubt, innerGaveUp atomic.Bool
	seen                    atomic.Pointer[exchange]
}

type attemptKey struct{}

func (a *attemptContext) Value(key any) any {
	if key == (attemptKey{}) {
		return a
	}
	return a.Context.Value(key)
}

// attemptOf returns the attempt in progress under ctx, or nil. go-sdk keeps a
// context's values for requests that it makes long after.
func attemptOf(ctx context.Context) *attemptContext {
	if a, ok := ctx.Value(attemptKey{}).(*attemptContext); ok && !a.over.Load() {
		return a
	}
	return nil
}

// isNested reports whether a request is an outer engine's attempt. Middleware
// gives its session. A decorator or an elicitation handler also has the attempt's
// context, but its request for something else is a call of its own.
func isNested(ctx context.Context, params mcp.Params, session *mcp.ClientSession) bool {
	a := attemptOf(ctx)
	if a == nil || methodOf(a.params) != methodOf(params) || nameOf(a.params) != nameOf(params) || a.sdk != nil && a.sdk != session {
		return false
	}
	_, own, _ := scopeOf(ctx)
	_, outer, _ := scopeOf(a)
	return own == outer
}

// noteInner tells an outer attempt, if ctx is under one, of a failed call.
func noteInner(ctx context.Context, o *Outcome) {
	if a := attemptOf(ctx); a != nil {
		if o.needsChecking() {
			a.innerDoubt.Store(true)
		}
		if o.GaveUp != nil {
			a.innerGaveUp.Store(true)
		}
	}
}

// heedInner keeps a failed attempt from hiding an inner call's doubt, or from
// starting its retries over under a new key.
func (a *attemptContext) heedInner(r reading) reading {
	doubt := a.innerDoubt.Load()
	r.MayHaveRun = r.MayHaveRun || doubt
	r.final = r.final || doubt || a.innerGaveUp.Load()
	return r
}

func (a *attemptContext) exchange() exchange {
	if a != nil {
		if seen := a.seen.Load(); seen != nil {
			return *seen
		}
	}
	return exchange{}
}

// try makes one attempt. Its context comes back with what the transport saw.
func (c *conn) try(ctx context.Context, params mcp.Params, timeout time.Duration) (mcp.Result, *attemptContext, error) {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	attempt := &attemptContext{Context: ctx, params: params, sdk: c.sdk}
	result, err := c.send(attempt, params, timeout > 0)
	attempt.over.Store(true)
	return result, attempt, err
}

// send spends a goroutine on promptness only where go-sdk is known to need it,
// or where the user has asked for a timeout.
func (c *conn) send(ctx context.Context, params mcp.Params, timed bool) (mcp.Result, error) {
	if timed || c.sdk != nil && ctx.Done() != nil {
		return sendPromptly(ctx, c.session, params)
	}
	return send(ctx, c.session, params)
}

// sendPromptly is send, but it returns when ctx ends even if go-sdk does not: a
// write to a frozen child blocks until the child reads or dies.
func sendPromptly(ctx context.Context, session Session, params mcp.Params) (mcp.Result, error) {
	var result mcp.Result
	err := errors.New("the session's goroutine exited")
	done := make(chan any, 1)
	go func() {
		defer func() { done <- recover() }()
		result, err = send(ctx, session, params)
	}()

	var panicked any
	select {
	case panicked = <-done:
	case <-ctx.Done():
		select {
		case panicked = <-done:
		case <-time.After(abandonAfter):
			return nil, ctx.Err()
		}
	}
	if panicked != nil {
		panic(panicked) // from the user's middleware, so it belongs on the user's goroutine
	}
	return result, err
}
