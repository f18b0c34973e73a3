// Package group offers the tools of several servers as one list, and routes each call to its
// server's engine. Package client documents its behaviour.
package group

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
	"github.com/mcpretry/mcpretry/internal/engine"
	"github.com/mcpretry/mcpretry/internal/feedback"
	"github.com/mcpretry/mcpretry/internal/job"
	"github.com/mcpretry/mcpretry/internal/loopguard"
	"github.com/mcpretry/mcpretry/internal/toolname"
)

const defaultListWait = 5 * time.Second

// A Member is one server, with its fallback if it has one.
type Member struct {
	engine.Pair
	// Prefix starts the names of the server's tools. Empty means its name.
	Prefix string
}

// Options configures a group.
type Options struct {
	ListWait time.Duration
	// NewError is as in [engine.Options].
	NewError func(engine.Outcome) error
}

// A Group is safe for concurrent use.
type Group struct {
	opts    Options
	members []*member
	engines []*engine.Engine // each one once, fallbacks too
	guard   *loopguard.Guard // for the calls that reach no server

	lifetime context.Context
	end      context.CancelFunc
	listers  sync.WaitGroup
	closing  sync.Mutex // orders the start of a lister and the end of lifetime
}

type member struct {
	engine.Pair
	prefix            string
	primary, fallback *roster // fallback may be nil
}

// New returns a group of the members, which then owns their engines. It sends nothing.
func New(members []Member, opts Options) (*Group, error) {
	engines, err := enginesOf(members)
	if err != nil {
		return nil, err
	}
	var prefixes []string
	for _, m := range members {
		prefix := cmp.Or(m.Prefix, m.Primary.Name())
		if slices.Contains(prefixes, prefix) {
			return nil, fmt.Errorf("two members of the group have the prefix %q", prefix)
		}
		prefixes = append(prefixes, prefix)
	}

	opts.ListWait = cmp.Or(max(opts.ListWait, 0), defaultListWait)
	g := &Group{opts: opts, engines: engines, guard: loopguard.New()}
	for i, prefix := range toolname.Prefixes(prefixes) {
		m := &member{Pair: members[i].Pair, prefix: prefix, primary: &roster{server: members[i].Primary}}
		if m.Fallback != nil {
			m.fallback = &roster{server: m.Fallback}
		}
		g.members = append(g.members, m)
	}
	g.lifetime, g.end = context.WithCancel(context.Background())
	return g, nil
}

// enginesOf returns the members' engines, if each can be told from the others.
func enginesOf(members []Member) ([]*engine.Engine, error) {
	var engines []*engine.Engine
	for _, m := range members {
		if m.Primary == nil {
			return nil, errors.New("a member of the group has no client")
		}
		engines = append(engines, m.Primary)
	}
	for _, m := range members {
		switch i := slices.Index(engines, m.Fallback); {
		case m.Fallback == nil:
		case i < 0:
			engines = append(engines, m.Fallback)
		case i < len(members):
			// A model could then repeat under one name a call that is in doubt under the other.
			return nil, fmt.Errorf("the server %q is both a member of the group and a fallback", m.Fallback.Name())
		}
	}

	taken := map[string]bool{}
	for _, e := range engines {
		switch name := e.Name(); {
		case name == "":
			return nil, errors.New("every client in a group needs Options.Name")
		case taken[name]:
			return nil, fmt.Errorf("two clients in the group have the name %q", name)
		default:
			taken[name] = true
		}
	}
	return engines, nil
}

// Do makes a call, and returns its outcome with the engine that this came from, if any. Unless
// wait is nil, the call ends only with its job.
func (g *Group) Do(ctx context.Context, params *mcp.CallToolParams, wait *engine.Wait) (engine.Outcome, *engine.Engine) {
	if params.Name == engine.ResolveToolName && len(g.engines) > 0 {
		judge := g.judgeOf(ctx, engine.DoubtNamedIn(params))
		return judge.Do(ctx, params, nil), judge
	}
	m, tool := g.find(ctx, params.Name)
	if m == nil {
		return g.noSuchTool(ctx, params.Name), nil
	}
	own := *params
	own.Name = tool
	outcome, from := m.Do(ctx, &own, wait)
	return from.Prefixed(outcome, m.prefix, tool), from
}

// CallTool is [Group.Do] under go-sdk's contract.
func (g *Group) CallTool(ctx context.Context, params *mcp.CallToolParams) (*mcp.CallToolResult, error) {
	switch outcome, from := g.Do(ctx, params, nil); {
	case from != nil:
		result, err := from.ToolResult(ctx, &outcome)
		typed, _ := result.(*mcp.CallToolResult)
		return typed, err
	case outcome.GaveUp != nil:
		return nil, g.opts.NewError(outcome)
	default:
		return outcome.ForModel(), nil
	}
}

// noSuchTool answers a call that has no server to go to.
func (g *Group) noSuchTool(ctx context.Context, name string) engine.Outcome {
	g.refresh(ctx, slices.DeleteFunc(slices.Clone(g.members), func(m *member) bool { return m.known() != nil })...)
	if failure := g.interruption(ctx); failure != nil {
		return engine.Unsent(failure)
	}
	return engine.NoSuchTool(ctx, g.guard, name, g.nearestTools(name))
}

// nearestTools names the tools closest to name, in which a model has most often left out
// the prefix or got it wrong.
func (g *Group) nearestTools(name string) []string {
	_, unprefixed, hasPrefix := toolname.Split(name)
	if !hasPrefix {
		unprefixed = name
	}
	distances := map[string]int{}
	for _, m := range g.members {
		for _, tool := range cmp.Or(m.known(), new(toolList)).names {
			listed := toolname.Join(m.prefix, tool)
			_, rest, _ := toolname.Split(listed)
			distances[listed] = min(feedback.Distance(name, listed), feedback.Distance(unprefixed, rest))
		}
	}
	return feedback.Nearest(distances)
}

// Wait waits for a job on the server that started it.
func (g *Group) Wait(ctx context.Context, handle job.Handle, wait *engine.Wait) engine.Outcome {
	owner, failure := engine.OwnerOf(handle, g.engines)
	if failure != nil {
		return engine.Unsent(failure)
	}
	i := slices.IndexFunc(g.members, func(m *member) bool { return m.Primary == owner || m.Fallback == owner })
	return owner.Prefixed(owner.Wait(ctx, handle, wait), g.members[i].prefix, handle.Tool)
}

// CancelJob asks the server that started a job to stop it.
func (g *Group) CancelJob(ctx context.Context, handle job.Handle) error {
	owner, failure := engine.OwnerOf(handle, g.engines)
	if failure != nil {
		return g.errorOf(failure)
	}
	return owner.CancelJob(ctx, handle)
}

// Close closes every engine, side by side.
func (g *Group) Close() error {
	g.closing.Lock()
	g.end()
	g.closing.Unlock()

	defer g.listers.Wait()
	return g.each((*engine.Engine).Close)
}

// Shutdown shuts every engine down, side by side, and closes the group unless ctx ends first.
func (g *Group) Shutdown(ctx context.Context) error {
	if err := g.each(func(e *engine.Engine) error { return e.Shutdown(ctx) }); err != nil {
		return err
	}
	return g.Close()
}

func (g *Group) each(do func(*engine.Engine) error) error {
	errs := make([]error, len(g.engines))
	var all sync.WaitGroup
	for i, e := range g.engines {
		all.Go(func() { errs[i] = do(e) })
	}
	all.Wait()
	return errors.Join(errs...)
}

func (g *Group) errorOf(failure *delivery.Report) error {
	return g.opts.NewError(engine.Unsent(failure))
}
