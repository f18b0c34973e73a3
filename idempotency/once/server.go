package once

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

// A server is the middleware as one server has it.
type server struct {
	*keeper
	next mcp.MethodHandler
	// offered has the names of the tools that are known to be offered a key.
	offered sync.Map
	// sessions has a random name for each open session whose credentials cannot be seen.
	sessions sync.Map
}

func (k *keeper) wrap(next mcp.MethodHandler) mcp.MethodHandler {
	return (&server{keeper: k, next: next}).handle
}

func (s *server) handle(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
	if call, ok := req.(*mcp.CallToolRequest); ok && call.Params != nil {
		return s.callTool(ctx, call)
	}
	result, err := s.next(ctx, method, req)
	if page, ok := result.(*mcp.ListToolsResult); ok && page != nil && err == nil {
		return s.offerKeys(page), nil
	}
	return result, err
}

// callTool takes the key out of a call, and serves the call under it.
func (s *server) callTool(ctx context.Context, req *mcp.CallToolRequest) (mcp.Result, error) {
	// Arguments that are no object hold no key, and are the SDK's to refuse.
	arguments := rpc.JSON(bytes.TrimSpace(req.Params.Arguments))
	key := arguments.Get(idempotency.KeyArgument)
	concernsKeys := key != "" || s.opts.RequireKey
	if !concernsKeys || !s.offersKey(ctx, req) {
		return s.invoke(ctx, req).unpack()
	}

	stripped, params := *req, *req.Params
	stripped.Params, params.Arguments = &params, json.RawMessage(arguments.With(idempotency.KeyArgument, ""))
	// A model that must fill in every argument sends a key that is null or empty.
	isBlank := key.IsNull() || key == `""`
	switch {
	case !isBlank:
		caller, credentials := s.identify(ctx, req)
		// A key that is no string counts as it is written.
		return s.serve(ctx, newCall(&stripped, cmp.Or(key.Text(), string(key)), caller, credentials)).unpack()
	case s.opts.RequireKey:
		return missingKey.answer().unpack()
	default:
		return s.invoke(ctx, &stripped).unpack()
	}
}

// serve runs a call, unless its key has an answer already.
func (s *server) serve(ctx context.Context, c *call) answer {
	claim, earlier := s.admit(ctx, c)
	if claim == nil {
		return earlier
	}
	// The caller may go away, but its repeat is then coming for the answer.
	ctx = context.WithValue(context.WithoutCancel(ctx), keyInContext{}, c.id)
	answer := s.run(ctx, c, claim)
	claim.settle(ctx, answer)
	return answer
}

// run calls the handler, and says what its end means for the key.
func (s *server) run(ctx context.Context, c *call, claim *claim) (a answer) {
	defer claim.hold(ctx)()
	ctx, cancel := context.WithTimeout(ctx, s.opts.Timeout)
	defer cancel()
	defer func() {
		if value := recover(); value != nil {
			// The value may hold the call's data.
			s.opts.Logger.ErrorContext(ctx, "once: a handler panicked", "id", c.id, "type", fmt.Sprintf("%T", value), "stack", string(debug.Stack()))
			a = inDoubt(c.id).answer()
		}
	}()

	switch a = s.invoke(ctx, c.req); {
	case a.fate != failed:
		return a
	case ctx.Err() != nil:
		// The handler was cut off, and whatever it had asked of others may still happen.
		return inDoubt(c.id).answer()
	case s.failedValidation(ctx, c.req, a.result):
		a.fate = notRun
	}
	return a
}

// invoke passes a call on, and gives its shape to an error that came from one of the helpers.
func (s *server) invoke(ctx context.Context, req *mcp.CallToolRequest) answer {
	result, err := s.next(ctx, rpc.CallTool, req)
	cause := err
	if toolResult, ok := result.(*mcp.CallToolResult); ok && toolResult != nil && err == nil {
		cause = toolResult.GetError()
	}
	if stated, ok := errors.AsType[*failure](cause); ok {
		return stated.answer()
	}
	return answer{result: result, err: err, fate: fateOf(result, err)}
}
