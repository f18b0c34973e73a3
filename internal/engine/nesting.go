package engine

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/conn"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/identity"
	"github.com/mcpretry/mcpretry/internal/resend"
	"github.com/mcpretry/mcpretry/internal/rpc"
	"github.com/mcpretry/mcpretry/internal/toolcache"
)

// A client may be wrapped around Middleware, or around a user's decorator of another
// client. The outer one then does the work, and the inner one passes each attempt
// through, so that attempts never multiply. They meet only in the call's context.

// An outerCall is the context of a call, as the clients nested within it see it.
type outerCall struct {
	context.Context
	core *core // that makes the call
	// These say what became of the calls that an inner client made as calls of its own.
	// One may be this very call, renamed by a decorator.
	innerDoubt, innerGaveUp atomic.Bool
	// sentBack means that an inner client has returned a write unsent, because it was taken for a
	// read and so has not been through the ledger.
	sentBack atomic.Bool

	mu sync.Mutex
	// facts is what the attempt under way takes the tool for, and isRepeat whether it relies
	// on that, because an earlier one may have run.
	facts    toolFacts
	isRepeat bool
	// inner holds the options of an inner client whose user has said otherwise, or nil.
	inner *Options
	tool  string
	// innerServer is where the inner client sent the latest attempt.
	innerServer identity.ServerID
	approvals   []approval
}

type outerCallKey struct{}

func (o *outerCall) Value(key any) any {
	if key == (outerCallKey{}) {
		return o
	}
	return o.Context.Value(key)
}

// outerCallOf returns the call whose attempt is under way in ctx, or nil.
func outerCallOf(ctx context.Context) *outerCall {
	if delivery.From(ctx) == nil {
		return nil
	}
	outer, _ := ctx.Value(outerCallKey{}).(*outerCall)
	return outer
}

// IsSendingRead reports whether the attempt under way in ctx takes its tool for one that changes nothing.
func IsSendingRead(ctx context.Context) bool {
	outer := outerCallOf(ctx)
	if outer == nil {
		return false
	}
	outer.mu.Lock()
	defer outer.mu.Unlock()
	return outer.facts.ReadOnly || outer.facts.NamedAsRead
}

// aboutToSend says what the coming attempt relies on.
func (o *outerCall) aboutToSend(state resend.State) {
	o.mu.Lock()
	defer o.mu.Unlock()
	target := state.Target()
	o.facts = toolFacts{KeyArgument: state.KeyArgument(), ReadOnly: target.ReadOnly, Idempotent: target.Idempotent, NamedAsRead: target.NamedAsRead}
	o.isRepeat = state.History() != resend.Untouched
}

func (o *outerCall) innerDisagrees() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.inner != nil
}

// heedInner returns facts less those that an inner client's user has denied.
func (o *outerCall) heedInner(facts toolFacts) toolFacts {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.inner == nil {
		return facts
	}
	return toolcache.Agreed(facts, o.inner.override(o.tool, facts))
}

// innerIsFinal reports whether another attempt would start an inner call over under a new key.
func (o *outerCall) innerIsFinal() bool { return o.innerDoubt.Load() || o.innerGaveUp.Load() }

// tellOuterCall keeps a failed call from hiding its doubt from the attempt that it was made under.
func tellOuterCall(ctx context.Context, outcome *Outcome) {
	if !outcome.needsChecking() && outcome.GaveUp == nil {
		return
	}
	if outer := outerCallOf(ctx); outer != nil {
		if outcome.needsChecking() {
			outer.innerDoubt.Store(true)
		}
		if outcome.GaveUp != nil {
			outer.innerGaveUp.Store(true)
		}
	}
}

// isNested reports whether a request is an outer client's attempt. Middleware gives its
// session. A decorator or an elicitation handler also has the attempt's context, but its
// request for something else is a call of its own.
func isNested(ctx context.Context, params mcp.Params, sdk *mcp.ClientSession) bool {
	attempt := delivery.From(ctx)
	if attempt == nil {
		return false
	}
	plan := attempt.Plan()
	isSameRequest := plan.Method == conn.MethodOf(params) && conn.NameOf(plan.Params) == conn.NameOf(params)
	isSameSession := plan.Session == nil || plan.Session == sdk
	return isSameRequest && isSameSession && scopeOf(ctx).operation == scopeOf(attempt).operation
}

// vetRepeat stops an outer client from repeating a call where this one would not: because
// of what its user has said of the tool, or because it now leads to another server.
func (e *core) vetRepeat(ctx context.Context, params mcp.Params, server identity.ServerID) *delivery.Report {
	outer, tool := outerCallOf(ctx), conn.NameOf(params)
	if outer == nil || conn.MethodOf(params) != rpc.CallTool {
		return nil
	}
	if !e.opts.allows(tool) {
		return delivery.Stopped(CodeToolNotAllowed, errNotAllowed)
	}
	if refusal := e.approveNested(ctx, outer, params.(*mcp.CallToolParams), server); refusal != nil {
		return refusal
	}
	outer.mu.Lock()
	defer outer.mu.Unlock()
	moved := outer.innerServer.Differs(server)
	facts := toolcache.Agreed(outer.facts, e.opts.override(tool, outer.facts))
	if facts != outer.facts {
		outer.inner, outer.tool = e.opts, tool
	}
	isTakenForRead := outer.facts.ReadOnly && !facts.ReadOnly || outer.facts.NamedAsRead && !facts.NamedAsRead
	switch {
	case isTakenForRead && !outer.isRepeat:
		outer.sentBack.Store(true)
		return delivery.Stopped(CodeUnsafeResend, errUnsafeResend)
	case !outer.isRepeat, facts.ReadOnly:
	case moved:
		return delivery.Stopped(CodeServerChanged, errServerChanged)
	case facts.KeyArgument == "" && !facts.Idempotent && !facts.NamedAsRead:
		return delivery.Stopped(CodeUnsafeResend, errUnsafeResend)
	}
	outer.innerServer = server
	return nil
}

// passThrough makes the one attempt that an outer client has asked for. An inner Connect
// still looks after its session.
func (e *core) passThrough(ctx context.Context, via connection, params mcp.Params) (delivery.Return, delivery.Report) {
	c := e.newCall(ctx, via, params)
	if c.isTurnedAway = !e.enter(ctx); !c.isTurnedAway {
		defer e.leave()
	}
	conn, failure := c.acquire(ctx)
	if failure == nil {
		failure = e.vetRepeat(ctx, params, c.serverOf(conn))
	}
	if failure != nil {
		return delivery.Return{Err: delivery.Unsent{Report: failure}}, *failure
	}

	attempt := delivery.From(ctx)
	if attempt == nil { // the outer client has given up on it meanwhile
		failure = delivery.Interrupted(ctx)
		return delivery.Return{Err: delivery.Unsent{Report: failure}}, *failure
	}
	ctx, release := via.Bind(ctx)
	defer release()
	sent := time.Now()
	returned := conn.Forward(ctx, params, false)
	report := conn.Read(attempt, e.opts.Rules, returned)
	if report.Succeeded() {
		via.Keep(conn, params)
		return returned, report
	}
	return returned, via.Review(ctx, conn, report, time.Since(sent))
}

// nestedOutcome describes a passed-through attempt, for a decorator that calls Do.
func (e *core) nestedOutcome(ctx context.Context, via connection, params mcp.Params) Outcome {
	_, report := e.passThrough(ctx, via, params)
	s := callState{last: report, attempts: 1, server: via.lastServer(e.opts.Name)}
	s.state = s.state.After(resend.Answer{Class: report.Verdict.Class, Fate: report.Fate, Begun: report.Begun})
	c := e.newCall(ctx, via, params)
	return c.outcome(&s)
}
