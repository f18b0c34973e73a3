package engine

import (
	"context"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/identity"
	"github.com/mcpretry/mcpretry/internal/session"
	"github.com/mcpretry/mcpretry/internal/toolcache"
)

// approve lets the program refuse a call that is about to be sent for the first time.
func (c *call) approve(ctx context.Context, s callState) callState {
	if c.opts.Approve == nil {
		return s
	}
	asked := time.Now()
	refusal := c.askApproval(ctx, c.toolParams(), c.beliefOf(&s))
	// A person may take long over it, and the call has yet to try at all.
	c.excused = time.Since(asked)
	if refusal != nil {
		return s.endUnsent(refusal)
	}
	return s
}

// askApproval returns nil, or why the call is not to be sent.
func (e *core) askApproval(ctx context.Context, params *mcp.CallToolParams, belief Belief) *delivery.Report {
	ctx, release := session.Bind(ctx, e.lifetime)
	defer release()
	err := e.opts.Approve(ctx, params, belief)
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

// approveNested asks an inner client's hook about an outer client's call, once for all its attempts.
func (e *core) approveNested(ctx context.Context, outer *outerCall, params *mcp.CallToolParams, server identity.ServerID) *delivery.Report {
	outer.mu.Lock()
	isNeeded, facts := e.opts.Approve != nil && !slices.Contains(outer.approvedBy, e), outer.facts
	outer.mu.Unlock()
	if !isNeeded {
		return nil
	}
	refusal := e.askApproval(ctx, params, e.belief(server, params.Name, toolcache.Entry{Facts: facts}))
	if refusal == nil {
		outer.mu.Lock()
		defer outer.mu.Unlock()
		outer.approvedBy = append(outer.approvedBy, e)
	}
	return refusal
}

func (c *call) beliefOf(s *callState) Belief {
	belief := c.belief(s.server, c.name, s.tool)
	belief.Facts = c.facts(s.tool.Facts)
	return belief
}
