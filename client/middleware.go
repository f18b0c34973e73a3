package client

import (
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/engine"
)

// Middleware returns sending middleware that does for a session what [Wrap] does around
// one, for frameworks that hold the session themselves. Pass it to
// [mcp.Client.AddSendingMiddleware]. Opts may be nil.
//
// Tool calls, tool listings, resource reads and prompts behave as the methods of [Client];
// other requests pass through. Each session has its own tools and pacing. They share the
// journal.
//
// Keys and doubts survive a reconnection. Two sessions count as one server if it gives the same
// name on both, and if they have the same URL or command, or [Options.Name] is set. Where the
// transport shows neither, they do if the first has ended.
func Middleware(opts *Options) mcp.Middleware { return engine.Middleware(opts.forEngine()) }
