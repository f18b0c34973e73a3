package engine

import (
	"context"
	"errors"
	"iter"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/conn"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/rpc"
	"github.com/mcpretry/mcpretry/internal/toolcache"
)

// This file reports calls under go-sdk's contract, as a result or an error.

// Request makes a request of any method that the engine knows.
func (e *Engine) Request(ctx context.Context, params mcp.Params) (mcp.Result, error) {
	if _, unsubscribes := params.(*mcp.UnsubscribeParams); unsubscribes {
		// Even if the request fails, the subscription is not to be renewed.
		e.via.Keep(nil, params)
	}
	return e.serve(ctx, e.via, params)
}

// Tools yields the tools on every page from params on. An error ends the sequence.
func (e *Engine) Tools(ctx context.Context, params *mcp.ListToolsParams) iter.Seq2[*mcp.Tool, error] {
	read := func(cursor string) (*mcp.ListToolsResult, error) {
		result, err := e.Request(ctx, &mcp.ListToolsParams{Meta: params.Meta, Cursor: cursor})
		page, _ := result.(*mcp.ListToolsResult)
		return page, err
	}
	return func(yield func(*mcp.Tool, error) bool) {
		for page, err := range toolcache.Pages(params.Cursor, read) {
			if errors.Is(err, toolcache.ErrEndless) {
				err = e.errorOf(delivery.Stopped(delivery.CodeBadResponse, err))
			}
			if err != nil {
				yield(nil, err)
				return
			}
			for _, tool := range page.Tools {
				if tool != nil && !yield(tool, nil) {
					return
				}
			}
		}
	}
}

// ServersTools returns all the tools on offer, less the one that the engine itself adds. With an
// error it returns those that came before.
func (e *Engine) ServersTools(ctx context.Context) ([]*mcp.Tool, error) {
	var tools []*mcp.Tool
	for tool, err := range e.Tools(ctx, new(mcp.ListToolsParams)) {
		if err != nil {
			return tools, err
		}
		if tool.Name != ResolveToolName {
			tools = append(tools, tool)
		}
	}
	return tools, nil
}

// serve makes a request and reports it under go-sdk's contract.
func (e *core) serve(ctx context.Context, via connection, params mcp.Params) (mcp.Result, error) {
	if isNested(ctx, params, nil) {
		returned, _ := e.passThrough(ctx, via, params)
		return returned.Result, returned.Err
	}
	outcome, result := e.drive(ctx, via, params, nil)
	switch method := conn.MethodOf(params); {
	case method == rpc.CallTool:
		return e.ToolResult(ctx, &outcome)
	case outcome.Class != classify.Success && !delivery.AsksForInput(result):
		return nil, e.opts.NewError(outcome)
	case method == rpc.ListTools:
		return e.opts.offer(result.(*mcp.ListToolsResult), scopeOf(ctx)), nil
	default:
		return result, nil
	}
}

// ToolResult turns the outcome of a tool call into what CallTool returns.
func (e *core) ToolResult(ctx context.Context, o *Outcome) (mcp.Result, error) {
	cancelled := ctx.Err() != nil && o.GaveUp != nil
	switch {
	case o.Class == classify.Success && o.details != nil:
		return withAdvice(o.Result, o.Advice()), nil
	case o.Class == classify.Success, delivery.AsksForInput(o.Result):
		return o.Result, nil
	case cancelled, errors.Is(o.GaveUp, delivery.ErrClosed):
		return nil, e.opts.NewError(*o)
	case o.RPCCode == mcp.CodeHeaderMismatch && o.Result == nil:
		// Above Middleware, go-sdk answers this error by reloading the tool's schema and
		// calling again. A call in doubt does not show it.
		return nil, e.opts.NewError(*o)
	case e.opts.ForModel:
		return o.ForModel(), nil
	case o.Result != nil && !o.Result.NeedsInput():
		result := *o.Result
		result.IsError = true // rules can find a failure that the server did not flag
		if o.needsChecking() {
			return withAdvice(&result, o.Advice()), nil
		}
		return &result, nil
	case o.Class == classify.FixAndRetry, isForModelToHear(o.Code):
		// The model can act on these, and a Go error would end the run in most frameworks.
		return o.ForModel(), nil
	default:
		return nil, e.opts.NewError(*o)
	}
}

// isForModelToHear reports whether a code is that of the client's own answer to something a model has done.
func isForModelToHear(code string) bool {
	switch code {
	case CodeRepeatedCall, CodeCallInDoubt, CodeToolNotAllowed, CodeNotApproved, codeNeedsPerson:
		return true
	default:
		return false
	}
}
