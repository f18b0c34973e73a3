package engine

import (
	"context"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/identity"
	"github.com/mcpretry/mcpretry/internal/session"
	"github.com/mcpretry/mcpretry/internal/toolcache"
)

// An Approver is client.Options.Approve.
type Approver func(context.Context, *mcp.CallToolParams, Belief) error

// approverOf returns who is asked about a call, or nil. A fallback that has no hook of its own must
// not be a way round the first server's.
func (e *core) approverOf(ctx context.Context) Approver {
	if pair, isFallback := e.asFallback(ctx); isFallback && e.opts.Approve == nil {
		return pair.Primary.opts.Approve
	}
	return e.opts.Approve
}

// approveEarly asks about a call that repeats none, before the ledger has it. A process that ends
// during the question then leaves no doubt behind. Any other call is asked about only once it is admitted.
func (c *call) approveEarly(ctx context.Context, s callState) callState {
	if c.approver == nil || s.ended || s.arguments == nil {
		return s
	}
	if isRepeat, err := c.ledger.Binds(ctx, c.write(&s)); isRepeat || err != nil {
		return s
	}
	return c.approve(ctx, s)
}

// approve lets the program refuse a call that is about to be sent for the first time.
func (c *call) approve(ctx context.Context, s callState) callState {
	if c.approver == nil || s.isApproved {
		return s
	}
	asked := time.Now()
	refusal := c.askApproval(ctx, c.approver, c.toolParams(), c.beliefOf(&s))
	s.isApproved = refusal == nil
	// A person may take long over it, and the call has yet to try at all.
	c.excused = time.Since(asked)
	if refusal != nil {
		return s.endUnsent(refusal)
	}
	return s
}

// askApproval returns nil, or why the call is not to be sent.
func (e *core) askApproval(ctx context.Context, approve Approver, params *mcp.CallToolParams, belief Belief) *delivery.Report {
	ctx, release := session.Bind(ctx, e.lifetime)
	defer release()
	err := approve(ctx, params, belief)
	switch {
	case e.isClosed():
		return delivery.Closed()
	case ctx.Err() != nil:
		return delivery.Interrupted(ctx)
	case err == nil:
		return nil
	}
	refusal := delivery.Stopped(CodeNotApproved, err)
	refusal.Printable = false // it is written for the model, and may quote the arguments
	return refusal
}

// An approval is an inner client's, for one call that it has passed on.
type approval struct {
	by     *core
	digest string
}

// approveNested asks an inner client's hook about an outer client's call, once for all its attempts.
// A decorator between the two may make several calls of that one.
func (e *core) approveNested(ctx context.Context, outer *outerCall, params *mcp.CallToolParams, server identity.ServerID) *delivery.Report {
	if e.opts.Approve == nil {
		return nil
	}
	arguments, _ := idempotency.Freeze(params.Arguments) // those that cannot be frozen are not sent
	outer.mu.Lock()
	facts, approvals := outer.facts, outer.approvals
	outer.mu.Unlock()
	wanted := approval{e, arguments.Digest(params.Name, facts.KeyArgument)}
	if slices.Contains(approvals, wanted) {
		return nil
	}
	if refusal := e.askApproval(ctx, e.opts.Approve, params, e.belief(server, params.Name, toolcache.Entry{Facts: facts})); refusal != nil {
		return refusal
	}
	outer.mu.Lock()
	defer outer.mu.Unlock()
	outer.approvals = append(outer.approvals, wanted)
	return nil
}

func (c *call) beliefOf(s *callState) Belief {
	belief := c.belief(s.server, c.name, s.tool)
	belief.Facts = c.facts(s.tool.Facts)
	return belief
}
