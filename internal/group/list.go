package group

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/engine"
	"github.com/mcpretry/mcpretry/internal/toolcache"
	"github.com/mcpretry/mcpretry/internal/toolname"
)

const (
	// relistWait is how long a list waits for a server whose tools are known, or that has
	// been waited for once already.
	relistWait = time.Second
	// healthInterval is how often such a wait looks whether the server has proved to be down.
	healthInterval = 100 * time.Millisecond
	// listingTimeout ends a listing that hangs, so that another can be tried.
	listingTimeout = 2 * time.Minute
)

// A roster is the latest list of one server's tools.
type roster struct {
	server *engine.Engine

	mu      sync.Mutex
	list    *toolList // nil until a listing has succeeded
	failure error     // of the latest listing
	running *listing
	tried   bool
}

// A toolList never changes.
type toolList struct {
	tools []*mcp.Tool
	names []string
}

// A listing is one reading of a server's tools, in the background.
type listing struct {
	done chan struct{}
	// until is when callers stop waiting for it, however late they came.
	until time.Time
}

func (r *roster) known() *toolList {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.list
}

// relist starts a listing unless one is running.
func (g *Group) relist(r *roster) *listing {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running != nil {
		return r.running
	}
	wait := g.opts.ListWait
	if r.tried {
		wait = min(wait, relistWait)
	}
	l := &listing{done: make(chan struct{}), until: time.Now().Add(wait)}

	g.closing.Lock()
	defer g.closing.Unlock()
	if g.lifetime.Err() != nil {
		close(l.done)
		return l
	}
	r.running, r.tried = l, true
	g.listers.Go(func() {
		defer close(l.done)
		ctx, cancel := context.WithTimeout(g.lifetime, max(listingTimeout, g.opts.ListWait))
		defer cancel()
		r.finish(readToolList(ctx, r.server))
	})
	return l
}

func readToolList(ctx context.Context, server *engine.Engine) (*toolList, error) {
	tools, err := server.ServersTools(ctx)
	// The tools at the start of an endless list can still be called.
	if err != nil && !errors.Is(err, toolcache.ErrEndless) {
		return nil, err
	}
	list := &toolList{tools: tools}
	for _, tool := range tools {
		list.names = append(list.names, tool.Name)
	}
	return list, nil
}

// finish keeps the old list after a failure. A model that calls one of its tools then hears
// that the server is down, which tells it more than a tool that has vanished.
func (r *roster) finish(list *toolList, failure error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running, r.failure = nil, failure
	if failure == nil {
		r.list = list
	}
}

// await waits for a listing while that is worth the caller's time.
func (r *roster) await(ctx context.Context, l *listing) {
	ctx, cancel := context.WithDeadline(ctx, l.until)
	defer cancel()
	ticker := time.NewTicker(healthInterval)
	defer ticker.Stop()
	for {
		select {
		case <-l.done:
			return
		case <-ctx.Done():
			return
		case <-ticker.C:
			if r.server.HasProvedDown() {
				return
			}
		}
	}
}

// refresh brings the members' lists up to date, as far as that can be done in time.
func (g *Group) refresh(ctx context.Context, members ...*member) {
	// One slow server must not use up the time in which the others' tools are wanted.
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	var waits sync.WaitGroup
	for _, m := range members {
		waits.Go(func() {
			own := g.relist(m.primary)
			if m.fallback == nil || m.primary.known() != nil {
				m.primary.await(ctx, own)
				return
			}
			spare := g.relist(m.fallback)
			if m.primary.await(ctx, own); m.primary.known() == nil {
				m.fallback.await(ctx, spare)
			}
		})
	}
	waits.Wait()
}

// known returns the server's list, or else its fallback's, or else nil.
func (m *member) known() *toolList {
	if list := m.primary.known(); list != nil || m.fallback == nil {
		return list
	}
	return m.fallback.known()
}

// ListTools returns the tools of all the servers on one page, in the members' order.
func (g *Group) ListTools(ctx context.Context) (*mcp.ListToolsResult, error) {
	g.refresh(ctx, g.members...)
	if failure := g.interruption(ctx); failure != nil {
		return nil, g.errorOf(failure)
	}
	page := &mcp.ListToolsResult{Tools: []*mcp.Tool{}}
	var failures []error
	for _, m := range g.members {
		if list := m.known(); list != nil {
			page.Tools = append(page.Tools, list.renamed(m.prefix)...)
		} else {
			failures = append(failures, fmt.Errorf("%s: %w", engine.PrintableName(m.Primary.Name()), g.whyUnlisted(m.primary)))
		}
	}
	if len(failures) > 0 && len(failures) == len(g.members) {
		return nil, errors.Join(failures...)
	}
	if slices.ContainsFunc(g.engines, func(e *engine.Engine) bool { return e.OffersResolve(ctx) }) {
		page.Tools = append(page.Tools, engine.ResolveTool())
	}
	return page, nil
}

func (g *Group) interruption(ctx context.Context) *delivery.Report {
	switch {
	case g.lifetime.Err() != nil:
		return delivery.Closed()
	case ctx.Err() != nil:
		return delivery.Interrupted(ctx)
	default:
		return nil
	}
}

func (g *Group) whyUnlisted(r *roster) error {
	if err := r.server.Health(); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure != nil {
		return r.failure
	}
	return g.errorOf(delivery.NotYet(delivery.CodeTimeout))
}

// renamed returns copies of the tools under their names in the group. Model APIs refuse a
// list in which a name comes twice, so only the tool that a call would reach has it.
func (l *toolList) renamed(prefix string) []*mcp.Tool {
	var tools []*mcp.Tool
	index := toolname.Index(prefix, l.names)
	for _, tool := range l.tools {
		renamed := *tool
		renamed.Name = toolname.Join(prefix, tool.Name)
		if reached, isFree := index[renamed.Name]; isFree && reached == tool.Name && tool.Name != "" {
			delete(index, renamed.Name)
			tools = append(tools, &renamed)
		}
	}
	return tools
}

// find returns the member that a name leads to, or nil, and the server's own name for the tool.
func (g *Group) find(ctx context.Context, name string) (*member, string) {
	prefix, rest, _ := toolname.Split(name)
	i := slices.IndexFunc(g.members, func(m *member) bool { return m.prefix == prefix })
	if i < 0 || rest == "" {
		return nil, ""
	}
	m := g.members[i]
	if !toolname.MayBeChanged(name) {
		return m, rest
	}
	if tool, ok := m.ownName(name); ok {
		return m, tool
	}
	g.refresh(ctx, m)
	if m.known() == nil {
		// Only a list can tell the tool's own name, and the call would wait for the server too.
		select {
		case <-g.relist(m.primary).done:
		case <-ctx.Done():
		}
	}
	if tool, ok := m.ownName(name); ok {
		return m, tool
	}
	return m, rest
}

func (m *member) ownName(name string) (string, bool) {
	if list := m.known(); list != nil {
		return toolname.Find(name, list.names)
	}
	return "", false
}
