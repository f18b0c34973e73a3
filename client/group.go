package client

import (
	"context"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/engine"
	"github.com/mcpretry/mcpretry/internal/group"
)

// A Member is one server of a [Group].
type Member struct {
	// Client calls the server. It must have an [Options.Name] that no other in the group has.
	// Connect it with [Options.Lazy], so that the servers start side by side.
	Client *Client
	// Prefix starts the names of the server's tools. Empty means its name.
	Prefix string

	// Fallback, if set, is a second server with the same tools. It gets a call, under a new
	// key, once Client has given up on it because its server is busy or cannot be reached, and
	// only if the call certainly did not run there. The repeat of a call that may have run goes
	// to the server where it may have, and to no other.
	//
	// A call that carries a key of the caller's own never falls back, since the first server
	// may have run it before; see [Options.HideKey]. Nor does an operation, unless both clients
	// have the same [Options.Journal]. A fallback cannot also be a member's Client.
	Fallback *Client
}

// GroupOptions configures a group. Nil and the zero value give the defaults.
type GroupOptions struct {
	// ListWait is how long [Group.ListTools] waits for a server's first list. Zero means 5 seconds.
	ListWait time.Duration
}

// A Group offers the tools of several servers as one list, and sends each call to its
// server's client. It is safe for concurrent use. Get one from [NewGroup], or from a file
// with package config.
//
// A tool is named SERVER__TOOL, in at most 64 letters, digits, hyphens and underscores, as
// model APIs require. A name that must be changed to fit gains a digest. Rules, options, hooks
// and logs go by the server's own name for the tool.
type Group struct {
	group   *group.Group
	clients map[string]*Client // by name, fallbacks too
}

// NewGroup returns a group of the members, which then owns their clients. It sends nothing.
// Opts may be nil.
func NewGroup(members []Member, opts *GroupOptions) (*Group, error) {
	clients := map[string]*Client{}
	engineOf := func(c *Client) *engine.Engine {
		if c == nil {
			return nil
		}
		clients[c.engine.Name()] = c
		return c.engine
	}
	var pairs []group.Member
	for _, m := range members {
		pairs = append(pairs, group.Member{Prefix: m.Prefix, Pair: engine.Pair{Primary: engineOf(m.Client), Fallback: engineOf(m.Fallback)}})
	}
	g, err := group.New(pairs, group.Options{ListWait: orEmpty(opts).ListWait, NewError: newError})
	if err != nil {
		return nil, fmt.Errorf("mcpretry: %w", err)
	}
	return &Group{g, clients}, nil
}

// ListTools returns the tools of all the servers on one page, in the members' order. It asks
// them side by side, and waits for none that is known to be down. A server that is slow or
// down is listed as it last was, or else left out until a later call finds it up, so call
// ListTools for each turn of a conversation. It is an error only if no server has ever
// answered. Params is ignored.
func (g *Group) ListTools(ctx context.Context, _ *mcp.ListToolsParams) (*mcp.ListToolsResult, error) {
	return g.group.ListTools(ctx)
}

// Do is [Client.Do] for a tool that is named as in the group's list. [Outcome.Server] says
// which server the outcome is from. A name that leads to no server is fix-and-retry, with
// [CodeToolNotFound].
func (g *Group) Do(ctx context.Context, params *mcp.CallToolParams) Outcome {
	outcome, _ := g.group.Do(ctx, orEmpty(params), nil)
	return outcomeOf(outcome)
}

// CallTool is [Client.CallTool] for a tool that is named as in the group's list.
func (g *Group) CallTool(ctx context.Context, params *mcp.CallToolParams) (*mcp.CallToolResult, error) {
	return g.group.CallTool(ctx, orEmpty(params))
}

// DoAndWait is [Client.DoAndWait] for a tool that is named as in the group's list.
func (g *Group) DoAndWait(ctx context.Context, params *mcp.CallToolParams, opts *WaitOptions) Outcome {
	outcome, _ := g.group.Do(ctx, orEmpty(params), opts.forEngine())
	return outcomeOf(outcome)
}

// Wait is [Client.Wait] on the server that started the job.
func (g *Group) Wait(ctx context.Context, job Job, opts *WaitOptions) Outcome {
	return outcomeOf(g.group.Wait(ctx, job.handle, opts.forEngine()))
}

// CancelJob is [Client.CancelJob] on the server that started the job.
func (g *Group) CancelJob(ctx context.Context, job Job) error {
	return g.group.CancelJob(ctx, job.handle)
}

// Doubts is [Client.Doubts] for all the group's servers, fallbacks too.
func (g *Group) Doubts(ctx context.Context) ([]Doubt, error) { return doubtsOf(g.group.Doubts(ctx)) }

// Resolve is [Client.Resolve] for a doubt with any of the group's servers.
func (g *Group) Resolve(ctx context.Context, id string, finding Finding) error {
	return g.group.Resolve(ctx, id, engine.Finding(finding))
}

// Client returns the client of the named server, for its resources and prompts, or nil.
func (g *Group) Client(server string) *Client { return g.clients[server] }

// Health returns [Client.Health] for each server by its name, fallbacks too.
func (g *Group) Health() map[string]error {
	health := make(map[string]error, len(g.clients))
	for name, c := range g.clients {
		health[name] = c.Health()
	}
	return health
}

// Shutdown is [Client.Shutdown] for every client, side by side.
func (g *Group) Shutdown(ctx context.Context) error { return g.group.Shutdown(ctx) }

// Close closes every client, side by side. It may be called more than once.
func (g *Group) Close() error { return g.group.Close() }
