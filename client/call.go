package client

import (
	"cmp"
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/retry"
)

// A call is one request on its way through the engine:
// prepare, admit, send, classify, decide, report.
type call struct {
	engine *engine
	link   link
	method string
	name   string
	params mcp.Params // what each attempt sends
	tool   toolCall   // only for tools/call

	// single means one attempt and no bookkeeping: an outer engine is at work.
	single bool
	// private means the engine's own tools/list, which is neither paced nor
	// reported: a call may make it while holding a slot. With no budget to stop
	// it, it gives up on a fault from attempt number maxFaults.
	private   bool
	maxFaults int

	reported int // the last attempt that the hook saw
	conn     *conn
	result   mcp.Result
	outcome  Outcome // as of the last attempt; its Unknown is the call's doubt
}

// begin fills in a zero call. A literal of this size is built and then copied,
// which would be a twentieth of a successful call's cost.
func (c *call) begin(engine *engine, link link, params mcp.Params) {
	c.engine, c.link, c.method, c.name, c.params = engine, link, methodOf(params), nameOf(params), params
}

func (c *call) run(ctx context.Context) {
	if onCall := c.engine.opts.OnCall; onCall != nil && !c.single {
		trace := onCall(ctx, c.method, c.name)
		if trace.Context != nil {
			ctx = trace.Context
		}
		if len(trace.Meta) > 0 {
			c.params = withMeta(c.params, trace.Meta)
		}
		if trace.End != nil {
			defer func() { trace.End(c.outcome) }()
		}
	}
	if c.link.ownsSession() {
		var release func()
		ctx, release = c.link.bind(ctx)
		defer release()
	}

	if c.method != methodCallTool || c.single {
		c.attempts(ctx)
		return
	}
	if failure := c.prepareTool(ctx); failure != nil {
		c.endUnsent(&failure.Outcome)
		c.log(ctx, 0, false)
	} else {
		c.attempts(ctx)
	}
	c.finishTool(ctx)
}

// attempts sends the call until it has an answer or must give up.
func (c *call) attempts(ctx context.Context) {
	var loop retry.Loop
	loop.Policy, loop.Lane = c.engine.opts.Retry, c.name
	if c.name == "" {
		loop.Lane = c.method
	}
	if !c.private && !c.single {
		loop.Pacer, loop.Budget, loop.Limit = c.engine.pacer, &c.engine.budget, c.engine.limit
	}

	// Close ends a wait. It does not cut off a send on a borrowed session, which
	// would put the call in doubt for nothing.
	waiting := ctx
	var release func()
	defer func() {
		loop.Release()
		if release != nil {
			release()
		}
	}()
	for loop.Next(waiting) {
		answer := c.attempt(ctx)
		wait, again := loop.Record(waiting, answer)
		if !again && loop.Err() != nil {
			c.giveUp(waiting, loop.Err(), loop.Wait())
		}
		// Checking here spares an unobserved success two calls.
		if opts := c.engine.opts; opts.Logger != nil || opts.OnAttempt != nil {
			c.report(ctx, wait, again)
		}
		if !again {
			return
		}
		if c.outcome.Attempts == 1 {
			// Tying a call to Close costs allocations, so it waits for a wait.
			waiting, release = c.link.bind(ctx)
		}
	}
	c.giveUp(waiting, loop.Err(), loop.Wait())
	c.log(ctx, loop.Wait(), false)
}

// attempt sends the call once and says what the loop should do about it.
func (c *call) attempt(ctx context.Context) retry.Answer {
	conn, failure := c.link.acquire(ctx)
	if failure == nil && c.method == methodCallTool && !c.single {
		failure = c.clearToSend(ctx, conn)
	}
	if failure != nil {
		c.endUnsent(&failure.Outcome)
		return retry.Answer{Kind: retry.Failed}
	}

	c.conn = conn
	c.outcome.Attempts++
	timeout := c.engine.opts.AttemptTimeout
	if c.private {
		timeout = cmp.Or(max(timeout, 0), listTimeout)
	}
	result, attempt, err := conn.try(ctx, c.params, timeout)
	c.result = result
	c.outcome.Result, _ = result.(*mcp.CallToolResult)
	c.outcome.cause = nil
	if err == nil {
		var verdict classify.Verdict
		if c.outcome.Result != nil {
			verdict = c.engine.opts.Rules.Classify(classify.Response{Tool: c.name, Result: c.outcome.Result})
		} else {
			verdict = classifyOther(result)
		}
		if verdict.Class != classify.Success {
			return c.decide(ctx, attempt.heedInner(reading{Verdict: verdict}))
		}
		c.outcome.Verdict, c.outcome.Unknown = classify.Verdict{Class: classify.Success}, false
		return retry.Answer{Kind: retry.Succeeded}
	}
	if isMarshalFailure(err) {
		c.endUnsent(&badArguments(idempotency.ErrNotEncodable).Outcome)
		return retry.Answer{Kind: retry.Failed}
	}
	seen := attempt.exchange()
	conn.noteFailure(err, seen)
	c.outcome.cause = &cause{err: err}
	return c.decide(ctx, attempt.heedInner(readFailure(c.engine.opts.Rules, c.name, err, seen)))
}

// classifyOther classifies a resource, a prompt or a listing, none of which has
// an error form.
func classifyOther(result mcp.Result) classify.Verdict {
	switch required, asks := inputState(result); {
	case !required:
		return classify.Verdict{Class: classify.Success}
	case asks:
		return classify.Verdict{Class: classify.FixAndRetry, Code: codeInputRequired}
	default:
		return loadShedding()
	}
}
