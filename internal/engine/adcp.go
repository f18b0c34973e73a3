package engine

import (
	"context"
	"maps"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/session"
	"github.com/mcpretry/mcpretry/internal/toolcache"
)

// declarationPatience is how long a call waits for an AdCP seller's declaration.
const declarationPatience = 15 * time.Second

// heedSeller corrects what a listing says of a tool's key by the seller's own declaration.
// A call that must know is held back if that cannot be read. Any other goes on as one whose
// key is not honoured.
func (c *call) heedSeller(ctx context.Context, conn *session.Conn, entry toolcache.Entry, mustKnow bool) (toolcache.Entry, *delivery.Report) {
	argument := entry.KeyArgument
	if argument == "" && toolcache.SellerRequiresKey(c.name) {
		argument = idempotency.KeyArgument
	}
	overridden := c.opts.overridesTakesKey(c.name)
	if overridden {
		argument = c.opts.override(c.name, entry.Facts).KeyArgument
	}
	if argument == "" {
		return entry, nil
	}

	declaration, failure := c.declaration(ctx, conn)
	entry.ReplayWindow = declaration.ReplayWindow
	switch {
	case ctx.Err() != nil:
		return entry, delivery.Interrupted(ctx)
	case overridden:
		return entry, nil
	case failure != nil && mustKnow:
		return entry, heldByListing(failure)
	}
	// A seller may call a tool idempotent only because it takes a key.
	entry.RequiredKey, entry.KeyArgument, entry.Idempotent = argument, "", false
	if declaration.HonoursKeys {
		entry.KeyArgument = argument
	}
	return entry, nil
}

// declaration returns what the seller says of keys. Its request is neither paced nor reported.
func (c *call) declaration(ctx context.Context, conn *session.Conn) (toolcache.Declaration, *delivery.Report) {
	// The call itself needs time too.
	left := time.Until(c.expiry())
	if deadline, ok := ctx.Deadline(); ok {
		left = min(left, time.Until(deadline))
	}
	ctx, cancel := context.WithTimeout(ctx, min(left/2, declarationPatience))
	defer cancel()

	opts, via := c.opts, c.via
	return c.tools.Declaration(ctx, generationOf(conn).Session, opts.Retry.InitialWait, func(ctx context.Context) delivery.Report {
		params := &mcp.CallToolParams{Meta: maps.Clone(via.listMeta()), Name: toolcache.CapabilitiesTool, Arguments: map[string]any{}}
		return sendAside(ctx, via, conn, opts.Rules, params, session.Limits{Timeout: opts.AttemptTimeout}, delivery.TaskPlan{})
	})
}

// fillRequiredKey gives the call a key that a seller requires, where nothing is to rely on it.
func (c *call) fillRequiredKey(s callState) callState {
	if s.tool.RequiredKey == "" || s.state.KeyArgument() != "" || s.unhonouredKey != "" {
		return s
	}
	if s = c.snapshot(s); !s.ended && s.arguments.Key(s.tool.RequiredKey) == "" {
		s.unhonouredKey = idempotency.NewKey()
	}
	return s
}
