package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/identity"
	"github.com/mcpretry/mcpretry/internal/loopguard"
	"github.com/mcpretry/mcpretry/internal/toolname"
)

const defaultListWait = 5 * time.Second

var errForeignJob = errors.New("the job belongs to no server of this group")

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
	members  []*member
	clients  []*Client // each one once, fallbacks too
	listWait time.Duration
	guard    *loopguard.Guard // for the calls that reach no server

	lifetime context.Context
	end      context.CancelFunc
	listers  sync.WaitGroup
	closing  sync.Mutex // orders the start of a lister and the end of lifetime
}

type member struct {
	prefix            string
	primary, fallback *roster // fallback may be nil
}

// NewGroup returns a group of the members, which then owns their clients. It sends nothing.
// Opts may be nil.
func NewGroup(members []Member, opts *GroupOptions) (*Group, error) {
	clients, err := clientsOf(members)
	if err != nil {
		return nil, fmt.Errorf("mcpretry: %w", err)
	}
	var prefixes []string
	for _, m := range members {
		prefix := cmp.Or(m.Prefix, m.Client.name())
		if slices.Contains(prefixes, prefix) {
			return nil, fmt.Errorf("mcpretry: two members of the group have the prefix %q", prefix)
		}
		prefixes = append(prefixes, prefix)
	}

	g := &Group{clients: clients, listWait: cmp.Or(max(orEmpty(opts).ListWait, 0), defaultListWait), guard: loopguard.New()}
	for i, prefix := range toolname.Prefixes(prefixes) {
		m := &member{prefix: prefix, primary: &roster{client: members[i].Client}}
		if fallback := members[i].Fallback; fallback != nil {
			m.fallback = &roster{client: fallback}
		}
		g.members = append(g.members, m)
	}
	g.lifetime, g.end = context.WithCancel(context.Background())
	return g, nil
}

// clientsOf returns the members' clients, if each can be told from the others.
func clientsOf(members []Member) ([]*Client, error) {
	var clients []*Client
	for _, m := range members {
		if m.Client == nil {
			return nil, errors.New("a member of the group has no client")
		}
		clients = append(clients, m.Client)
	}
	for _, m := range members {
		switch i := slices.Index(clients, m.Fallback); {
		case m.Fallback == nil:
		case i < 0:
			clients = append(clients, m.Fallback)
		case i < len(members):
			// A model could then repeat under one name a call that is in doubt under the other.
			return nil, fmt.Errorf("the server %q is both a member of the group and a fallback", m.Fallback.name())
		}
	}

	taken := map[string]bool{}
	for _, c := range clients {
		switch name := c.name(); {
		case name == "":
			return nil, errors.New("every client in a group needs Options.Name")
		case taken[name]:
			return nil, fmt.Errorf("two clients in the group have the name %q", name)
		default:
			taken[name] = true
		}
	}
	return clients, nil
}

func (c *Client) name() string { return c.engine.opts.Name }

// Do is [Client.Do] for a tool that is named as in the group's list. [Outcome.Server] says
// which server the outcome is from. A name that leads to no server is fix-and-retry, with
// [CodeToolNotFound].
func (g *Group) Do(ctx context.Context, params *mcp.CallToolParams) Outcome {
	outcome, _ := g.route(ctx, orEmpty(params), nil)
	return outcome
}

// CallTool is [Client.CallTool] for a tool that is named as in the group's list.
func (g *Group) CallTool(ctx context.Context, params *mcp.CallToolParams) (*mcp.CallToolResult, error) {
	outcome, c := g.route(ctx, orEmpty(params), nil)
	switch {
	case c != nil:
		result, err := c.engine.toolResult(ctx, &outcome)
		typed, _ := result.(*mcp.CallToolResult)
		return typed, err
	case outcome.GaveUp != nil:
		return nil, outcome.Err()
	default:
		return outcome.ForModel(), nil
	}
}

// DoAndWait is [Client.DoAndWait] for a tool that is named as in the group's list.
func (g *Group) DoAndWait(ctx context.Context, params *mcp.CallToolParams, opts *WaitOptions) Outcome {
	outcome, _ := g.route(ctx, orEmpty(params), orEmpty(opts))
	return outcome
}

// Wait is [Client.Wait] on the server that started the job.
func (g *Group) Wait(ctx context.Context, job Job, opts *WaitOptions) Outcome {
	c, failure := g.clientOfJob(job)
	if failure != nil {
		return outcomeOf(failure)
	}
	outcome := c.Wait(ctx, job, opts)
	for _, m := range g.members {
		if m.has(c) {
			return m.inModelsTerms(outcome, c, job.handle.Tool)
		}
	}
	return outcome
}

// CancelJob is [Client.CancelJob] on the server that started the job.
func (g *Group) CancelJob(ctx context.Context, job Job) error {
	c, failure := g.clientOfJob(job)
	if failure != nil {
		return errorOf(failure)
	}
	return c.CancelJob(ctx, job)
}

func (g *Group) clientOfJob(j Job) (*Client, *delivery.Report) {
	if j.IsZero() {
		return nil, delivery.Stopped(CodeJobUnsupported, errNoJob)
	}
	for _, c := range g.clients {
		if (identity.ServerID{Given: c.name()}).HasFingerprint(j.handle.Server) {
			return c, nil
		}
	}
	return nil, delivery.Stopped(CodeServerChanged, errForeignJob)
}

func (m *member) has(c *Client) bool {
	isFallback := m.fallback != nil && m.fallback.client == c
	return m.primary.client == c || isFallback
}

// Client returns the client of the named server, for its resources and prompts, or nil.
func (g *Group) Client(server string) *Client {
	for _, c := range g.clients {
		if c.name() == server {
			return c
		}
	}
	return nil
}

// Health returns [Client.Health] for each server by its name, fallbacks too.
func (g *Group) Health() map[string]error {
	health := make(map[string]error, len(g.clients))
	for _, c := range g.clients {
		health[c.name()] = c.Health()
	}
	return health
}

// Close closes every client, side by side. It may be called more than once.
func (g *Group) Close() error {
	g.closing.Lock()
	g.end()
	g.closing.Unlock()

	errs := make([]error, len(g.clients))
	var closers sync.WaitGroup
	for i, c := range g.clients {
		closers.Go(func() { errs[i] = c.Close() })
	}
	closers.Wait()
	g.listers.Wait()
	return errors.Join(errs...)
}

// route makes a call, and returns its outcome with the client that this came from, if any.
// Unless wait is nil, the call ends only with its job.
func (g *Group) route(ctx context.Context, params *mcp.CallToolParams, wait *WaitOptions) (Outcome, *Client) {
	if params.Name == resolveToolName && len(g.clients) > 0 {
		c := g.clientOfDoubt(ctx, modelsFindingOf(params).ID)
		return c.Do(ctx, params), c
	}
	m, tool := g.find(ctx, params.Name)
	if m == nil {
		return g.noSuchTool(ctx, params.Name), nil
	}
	own := *params
	own.Name = tool
	outcome, c := m.call(ctx, &own, wait)
	return m.inModelsTerms(outcome, c, tool), c
}
