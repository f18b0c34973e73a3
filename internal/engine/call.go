package engine

import (
	"context"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/conn"
	"github.com/mcpretry/mcpretry/internal/ledger"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

// This file is the path of a call, from top to bottom: join, prepare, admit and approve,
// then the attempts, which are in attempt.go, and last settle and conclude.

// A call is what belongs to one request for the whole of its way through the engine.
type call struct {
	*core
	via    connection
	method string
	name   string
	params mcp.Params
	scope  scope
	limits limits
	began  time.Time
	id     string     // for an audit log
	outer  *outerCall // what this call shares with any client nested within it
	wait   *Wait      // nil unless the caller waits for a job that the call starts

	// isTurnedAway means that the call has come after Shutdown. It takes the usual steps all the
	// same, so that it reports any doubt that it inherits.
	isTurnedAway bool
	approver     Approver // may be nil
	// excused is the time spent on approval, which counts toward no limit.
	excused time.Duration

	// These spare a call in a run from encoding and digesting its arguments twice.
	frozen   *idempotency.Arguments
	identity callIdentity

	// hasPast means that earlier calls, or the program, may have a say in this one, so that it must be admitted.
	hasPast bool
	entry   *ledger.Entry // nil until the ledger has been asked
}

func (e *core) newCall(ctx context.Context, via connection, params mcp.Params) call {
	c := call{
		core:   e,
		via:    via,
		method: conn.MethodOf(params),
		name:   conn.NameOf(params),
		params: params,
		scope:  scopeOf(ctx),
		began:  time.Now(),
		outer:  &outerCall{Context: ctx, core: e},
	}
	c.limits = e.opts.limitsFor(c.method, c.name)
	if e.opts.Audit {
		c.id = newID()
	}
	return c
}

// drive makes a call and says how it ended. Unless wait is nil, the call ends only with its job.
func (e *core) drive(ctx context.Context, via connection, params mcp.Params, wait *Wait) (Outcome, mcp.Result) {
	var outcome Outcome
	ctx, params, endTrace := e.startTrace(ctx, params)
	if endTrace != nil {
		defer func() { endTrace(outcome) }()
	}
	ctx, release := via.Bind(ctx)
	defer release()

	c := e.newCall(ctx, via, params)
	c.wait = wait
	if c.isTurnedAway = !e.enter(ctx); !c.isTurnedAway {
		defer e.leave()
	}
	var result mcp.Result
	if !c.mayJoin(ctx) {
		outcome, result = c.carryOut(ctx)
		return outcome, result
	}
	outcome, joined := c.joinOrMake(ctx, c.source, func() Outcome {
		outcome, _ := c.carryOut(ctx)
		return outcome
	})
	if joined {
		c.log(ctx, &outcome, outcome.Wait, false)
	}
	return outcome, outcome.Result
}

// carryOut makes the call, and reports how it ended.
func (c *call) carryOut(ctx context.Context) (Outcome, mcp.Result) {
	var s callState
	if c.method == rpc.CallTool {
		s = c.callTool(c.outer)
	} else {
		s = c.attempts(c.outer, callState{server: c.via.lastServer(c.opts.Name)})
		c.learnFromOtherRequest(&s)
	}
	outcome := c.outcome(&s)
	if lacksRule(outcome.Verdict) {
		c.unruled.note(outcome.Code)
	}
	c.reportEnd(ctx, &s, outcome)
	tellOuterCall(ctx, &outcome)
	return outcome, s.last.Result
}

// callTool takes a tool call through its steps.
func (c *call) callTool(ctx context.Context) callState {
	if c.name == ResolveToolName {
		if s, heard := c.hearFinding(ctx); heard {
			return s
		}
	}
	c.approver = c.approverOf(ctx)
	c.hasPast = c.scope.isSet() || c.approver != nil || c.ledger.Concerns(ctx, c.name)
	defer func() { c.entry.Close() }()

	s := c.prepare(ctx)
	s = c.admit(ctx, s)
	// A job that an earlier try of an operation has started is waited for, and never submitted again.
	if c.wait != nil && c.scope.inOperation {
		s = c.recallJob(ctx, s)
	}
	if !s.ended && s.job == nil {
		if s = c.approve(ctx, s); !s.ended {
			s = c.attempts(ctx, s)
		}
		// The ledger comes before the program's check, because it may know of another worker's send.
		s = c.settle(ctx, s)
		s, _ = c.seekFinding(ctx, s)
	}
	s = c.recallJob(ctx, s)
	if c.wait != nil && s.job != nil {
		s = c.awaitJob(ctx, s)
	}
	c.learnFromToolCall(&s)
	c.offerToKeep(ctx, &s)
	s.restart = c.noteOnRestart(&s)
	return s
}

// learnFromToolCall tells those who keep track of calls how this one ended.
func (c *call) learnFromToolCall(s *callState) {
	last, isRead := s.last, c.tellsOfOtherThings(s)
	if last.Succeeded() && isRead && c.opts.offersResolve(c.scope) {
		// A read that brings only an error is a success, but shows a model nothing and can be a loop.
		last = c.asIfWrite(&last)
	}
	if last.Succeeded() && c.countsAsLook(s) {
		c.noteLook(s)
	}
	c.updateGuard(s, &last)
	c.learnAboutTools(s)
}

// learnFromOtherRequest does so for a request that is no tool call.
func (c *call) learnFromOtherRequest(s *callState) {
	if !s.last.Succeeded() {
		return
	}
	switch result := s.last.Result.(type) {
	case *mcp.ListToolsResult:
		c.tools.NotePage(c.params.(*mcp.ListToolsParams).Cursor, result, generationOf(s.conn))
	case *mcp.ReadResourceResult:
		// Reading a resource is as good a look as calling a read-only tool, unless go-sdk may
		// have answered from its cache.
		if result.TTLMs <= 0 {
			c.noteLook(s)
		}
	}
}
