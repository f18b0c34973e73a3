package client

import (
	"context"
	"errors"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/ledger"
	"github.com/mcpretry/mcpretry/internal/loopguard"
	"github.com/mcpretry/mcpretry/internal/session"
	"github.com/mcpretry/mcpretry/internal/toolcache"
	"github.com/mcpretry/mcpretry/retry"
)

// An engine is what the calls to one server share. It holds no reference to a session,
// so it can outlive one without keeping it alive.
type engine struct {
	opts   *Options
	pacer  *retry.Pacer
	limit  *retry.Limit
	budget retry.Budget
	tools  *toolcache.Cache
	memory
	// source names this client in the ledger, as it does any that wraps it.
	source string

	lifetime context.Context // ends with Close
	close    context.CancelFunc
	inner    *engine // of the client that this one wraps, if it wraps one
}

// memory is what later calls know of earlier ones. Several engines may share it.
type memory struct {
	ledger *ledger.Ledger
	guard  *loopguard.Guard
}

func newMemory(opts *Options) memory { return memory{ledger.New(opts.Journal), loopguard.New()} }

func newEngine(opts *Options, past memory) *engine {
	e := &engine{opts: opts, limit: retry.NewLimit(opts.MaxInFlight), tools: new(toolcache.Cache), memory: past, source: newID()}
	e.budget.Size = opts.RetryBudget
	switch {
	case opts.DisablePacing:
	case opts.Pacer != nil:
		e.pacer = opts.Pacer
	default:
		e.pacer = new(retry.Pacer)
	}
	e.lifetime, e.close = context.WithCancel(context.Background())
	return e
}

func (e *engine) isClosed() bool {
	if e.lifetime.Err() != nil {
		return true
	}
	return e.inner != nil && e.inner.isClosed()
}

func (e *engine) newCall(ctx context.Context, link link, params mcp.Params) call {
	c := call{
		engine: e,
		link:   link,
		method: session.MethodOf(params),
		name:   session.NameOf(params),
		params: params,
		scope:  scopeOf(ctx),
		began:  time.Now(),
		outer:  &outerCall{Context: ctx},
	}
	c.limits = e.opts.limitsFor(c.method, c.name)
	if c.limits.send.Idle > 0 && c.method == session.MethodCallTool {
		// A server reports progress only if it is given a token.
		c.params = session.WithMeta(params, mcp.Meta{"progressToken": "mcpretry-" + newID()})
	}
	if e.opts.Audit {
		c.id = newID()
	}
	return c
}

// serve makes a request and reports it under go-sdk's contract.
func (e *engine) serve(ctx context.Context, link link, params mcp.Params) (mcp.Result, error) {
	if isNested(ctx, params, nil) {
		returned, _ := e.passThrough(ctx, link, params)
		return returned.Result, returned.Err
	}
	outcome, result := e.drive(ctx, link, params, nil)
	switch method := session.MethodOf(params); {
	case method == session.MethodCallTool:
		return e.toolResult(ctx, &outcome)
	case outcome.Class != classify.Success && !delivery.AsksForInput(result):
		return nil, outcome.Err()
	case method == session.MethodListTools:
		return e.opts.offer(result.(*mcp.ListToolsResult), scopeOf(ctx)), nil
	default:
		return result, nil
	}
}

// toolResult turns the outcome of a tool call into what CallTool returns.
func (e *engine) toolResult(ctx context.Context, o *Outcome) (mcp.Result, error) {
	cancelled := ctx.Err() != nil && o.GaveUp != nil
	switch {
	case o.Class == classify.Success && o.details != nil:
		return withAdvice(o.Result, o.details.advice), nil
	case o.Class == classify.Success, delivery.AsksForInput(o.Result):
		return o.Result, nil
	case cancelled, errors.Is(o.GaveUp, ErrClosed):
		return nil, o.Err()
	case o.RPCCode == mcp.CodeHeaderMismatch && o.Result == nil:
		// Above Middleware, go-sdk answers this error by reloading the tool's schema and
		// calling again. A call in doubt does not show it.
		return nil, o.Err()
	case e.opts.ForModel:
		return o.ForModel(), nil
	case o.Result != nil && !o.Result.NeedsInput():
		result := *o.Result
		result.IsError = true // rules can find a failure that the server did not flag
		if o.needsChecking() {
			return withAdvice(&result, o.Advice()), nil
		}
		return &result, nil
	case o.Class == classify.FixAndRetry, o.Code == CodeRepeatedCall, o.Code == CodeCallInDoubt, o.Code == CodeToolNotAllowed, o.Code == codeNeedsPerson:
		// The model can act on these, and a Go error would end the run in most frameworks.
		return o.ForModel(), nil
	default:
		return nil, o.Err()
	}
}
