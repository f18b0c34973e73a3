package engine

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/toolcache"
)

// A Belief is what an engine believes of one tool, with where it comes from.
type Belief struct {
	Server string
	Tool   *mcp.Tool
	// Declared is the server's word and Own the user's. Facts is what comes of the two.
	Declared    toolcache.Entry
	Own         Tool
	Facts       toolcache.Facts
	MaxAttempts int // zero for the default
}

// Inspect lists the server's tools. It calls none, except to read an AdCP seller's declaration.
func (e *Engine) Inspect(ctx context.Context) ([]Belief, error) {
	// An engine that hides keys lists schemas without them.
	lister := e.Wrap(&Options{Retry: e.opts.Retry, AttemptTimeout: e.opts.AttemptTimeout, NewError: e.opts.NewError})
	defer lister.Close()
	tools, err := lister.ServersTools(ctx)
	if err != nil {
		return nil, err
	}
	beliefs := make([]Belief, len(tools))
	for i, tool := range tools {
		c := e.newCall(ctx, e.via, &mcp.CallToolParams{Name: tool.Name})
		declared := toolcache.Entry{Facts: toolcache.Declared(tool)}
		if known := c.knownTool(); known.Listed {
			// The list may name the tool twice.
			declared.Facts = toolcache.Agreed(declared.Facts, known.Facts)
		}
		conn, failure := c.acquire(ctx)
		if failure == nil && c.knownTool().Seller {
			declared, failure = c.heedSeller(ctx, conn, declared, false)
		}
		if failure != nil {
			return nil, e.errorOf(failure)
		}
		beliefs[i] = Belief{
			Server: c.serverOf(conn).Name(), Tool: tool,
			Declared: declared, Own: e.opts.Tools[tool.Name].over(e.opts.AllTools), Facts: e.opts.override(tool.Name, declared.Facts),
			MaxAttempts: c.limits.retry.MaxAttempts,
		}
	}
	return beliefs, nil
}
