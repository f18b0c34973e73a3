package proxy

import (
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/internal/proxy/upstream"
	"github.com/mcpretry/mcpretry/internal/proxy/wire"
	"github.com/mcpretry/mcpretry/internal/runstate"
)

// A lineup is a host's backends, one for each server, all greeted alike. The zero value is that
// of a host that has yet to say how.
type lineup struct {
	backends []*backend
	group    *client.Group // routes the tool calls if there are several servers
}

// lineupFor returns the backends that are to serve r. The first request says how to greet
// the servers, and a handshake says it anew, as when a host falls back to an older protocol.
func (h *Host) lineupFor(r *request) lineup {
	h.greeting.Lock()
	defer h.greeting.Unlock()
	var greeting upstream.Greeting
	switch meta := r.params.Object("_meta"); {
	case r.isHandshake() && h.calledTool && slices.ContainsFunc(h.lineup.backends, (*backend).hasShakenHands):
		// New clients would cut off the open calls.
		h.outbox.hold()
		return h.lineup
	case r.isHandshake():
		greeting.Initialize = r.params.JSON()
		h.outbox.hold()
	case h.lineup.backends != nil:
		h.calledTool = h.calledTool || r.tool != ""
		return h.lineup
	case h.shared:
		greeting = upstream.StatelessGreeting(h.proxy.info(), nil)
	case r.isStateless():
		greeting = upstream.StatelessGreeting(meta.Get(mcp.MetaKeyClientInfo), meta.Get(mcp.MetaKeyClientCapabilities))
	case r.Method == wire.Ping:
		return lineup{} // a host may ping before its handshake
	}
	h.lineup, h.calledTool = h.replace(h.lineup, greeting), r.tool != ""
	return h.lineup
}

// replace closes the old backends, and returns new ones that have begun to dial.
func (h *Host) replace(old lineup, greeting upstream.Greeting) lineup {
	var next lineup
	for i := range h.proxy.servers {
		next.backends = append(next.backends, &backend{host: h, server: &h.proxy.servers[i], greeting: greeting, runs: runstate.New()})
	}
	for i, b := range old.backends {
		next.backends[i].runs = b.runs
		if session := b.session.Load(); session != nil {
			next.backends[i].spare.Store(session.Spare())
		}
	}
	old.close()

	var members []client.Member
	for _, b := range next.backends {
		b.connect()
		members = append(members, client.Member{Client: b.client, Prefix: b.server.Prefix})
	}
	if h.proxy.merges() {
		next.group, _ = client.NewGroup(members, nil) // it fails only if two servers share a name or a prefix
	}
	return next
}

// hasShakenHands reports whether the host's handshake has led to a session with the server.
func (b *backend) hasShakenHands() bool {
	return b.greeting.Initialize != nil && b.session.Load() != nil
}

func (h *Host) currentLineup() lineup {
	h.greeting.Lock()
	defer h.greeting.Unlock()
	return h.lineup
}

func (l lineup) close() {
	var closing sync.WaitGroup
	for _, b := range l.backends {
		closing.Go(b.close)
	}
	closing.Wait()
	if l.group != nil {
		_ = l.group.Close() // its clients are closed, so this only waits for its listings
	}
}
