package engine

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/identity"
	"github.com/mcpretry/mcpretry/internal/toolcache"
)

// A Belief is what an engine believes of one tool, with where it comes from.
type Belief struct {
	Server, Name string
	Tool         *mcp.Tool // as it is listed; only Inspect sets it
	// Declared is the server's word and Own the user's. Facts is what comes of the two.
	Declared    toolcache.Entry
	Own         Tool
	Facts       toolcache.Facts
	MaxAttempts int // zero for the default
}

func (e *core) belief(server identity.ServerID, name string, declared toolcache.Entry) Belief {
	own := e.opts.Tools[name].over(e.opts.AllTools)
	return Belief{
		Server: server.Name(), Name: name,
		Declared: declared, Own: own, Facts: e.opts.override(name, declared.Facts),
		MaxAttempts: policyOver(own.Retry, e.opts.Retry).MaxAttempts,
	}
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
		beliefs[i] = e.belief(c.serverOf(conn), tool.Name, declared)
		beliefs[i].Tool = tool
	}
	return beliefs, nil
}
