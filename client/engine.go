package client

import (
	"context"
	"errors"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/retry"
)

// An engine is what the calls to one server share. It holds no reference to a
// session, so it can outlive one without keeping it alive.
type engine struct {
	opts    *Options
	pacer   *retry.Pacer
	limit   *retry.Limit
	budget  retry.Budget
	catalog catalog

	failures recent[runCall, int] // the loop guard's counts
	held     *heldKeys
	server   string // tells servers apart where held is shared
}

func newEngine(opts *Options) *engine {
	e := &engine{opts: opts, held: new(heldKeys), pacer: opts.Pacer, limit: retry.NewLimit(opts.MaxInFlight)}
	if e.pacer == nil {
		e.pacer = new(retry.Pacer)
	}
	e.catalog.turn = make(chan struct{}, 1)
	return e
}

// serve makes a call and reports it under go-sdk's contract.
func (e *engine) serve(ctx context.Context, link link, params mcp.Params) (mcp.Result, error) {
	if isNested(ctx, params, nil) {
		return passThrough(ctx, link, params)
	}
	var call call
	call.begin(e, link, params)
	call.run(ctx)
	switch {
	case call.method == methodCallTool:
		return e.toolResult(ctx, &call.outcome)
	case call.outcome.Class != classify.Success && !call.needsInput():
		return nil, call.outcome.Err()
	case call.method == methodListTools:
		page := call.result.(*mcp.ListToolsResult)
		e.catalog.notePage(params.(*mcp.ListToolsParams).Cursor, page, call.conn.id)
		if e.opts.HideKey {
			return e.opts.hideKeys(page), nil
		}
	}
	return call.result, nil
}

// passThrough makes the one attempt that an outer engine asked for. An inner
// Connect still keeps its session alive.
func passThrough(ctx context.Context, link link, params mcp.Params) (mcp.Result, error) {
	conn, failure := link.acquire(ctx)
	if failure != nil {
		return nil, unsentError{failure}
	}
	if link.ownsSession() {
		var release func()
		ctx, release = link.bind(ctx)
		defer release()
	}
	result, err := conn.send(ctx, params, false)
	if err != nil {
		conn.noteFailure(err, attemptOf(ctx).exchange())
	}
	return result, err
}

// An unsentError tells an outer engine why an inner one had no session.
type unsentError struct{ failure *Error }

func (e unsentError) Error() string { return e.failure.Error() }

// toolResult turns the outcome of a tool call into what CallTool returns.
func (e *engine) toolResult(ctx context.Context, o *Outcome) (mcp.Result, error) {
	switch {
	case o.Class == classify.Success || awaitsInput(o.Result):
		return o.Result, nil
	case ctx.Err() != nil && o.GaveUp != nil, errors.Is(o.GaveUp, ErrClosed):
		return nil, o.Err()
	case o.RPCCode == mcp.CodeHeaderMismatch && o.Result == nil:
		// Above Middleware, go-sdk answers this error by reloading the tool's
		// schema and calling again. A call in doubt does not show it.
		return nil, o.Err()
	case e.opts.ForModel:
		return o.ForModel(), nil
	case o.Result != nil && !o.Result.NeedsInput():
		result := *o.Result
		result.IsError = true // rules can find a failure that the server did not flag
		if o.needsChecking() {
			result.Content = append(slices.Clip(result.Content), &mcp.TextContent{Text: adviceUnknown})
		}
		return &result, nil
	case o.Class == classify.FixAndRetry || o.Code == codeRepeatedCall:
		return o.ForModel(), nil
	default:
		return nil, o.Err()
	}
}
