package proxy

import (
	"cmp"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/internal/proxy/upstream"
	"github.com/mcpretry/mcpretry/internal/rpc"
	"github.com/mcpretry/mcpretry/internal/toolname"
)

// A lineup is a host's backends, one for each server, all greeted alike. The zero value is that
// of a host that has yet to say how.
type lineup struct {
	backends []*backend
	offered  []*backend // those that are not only a fallback
	// group routes the tool calls if there are several backends. If only one is on offer, the
	// host does not see its prefix.
	group        *client.Group
	hiddenPrefix string
}

// lineupFor returns the backends that are to serve r. The first request says how to greet
// the servers, and a handshake says it anew, as when a host falls back to an older protocol.
func (h *Host) lineupFor(r *request) lineup {
	h.greeting.Lock()
	defer h.greeting.Unlock()
	var greeting upstream.Greeting
	switch meta := r.Params.Get("_meta"); {
	case r.isHandshake() && h.calledTool && slices.ContainsFunc(h.lineup.backends, (*backend).hasShakenHands):
		// New clients would cut off the open calls.
		h.outbox.hold()
		return h.lineup
	case r.isHandshake():
		greeting.Initialize = cmp.Or(r.Params, "{}")
		h.outbox.hold()
	case h.lineup.backends != nil:
		h.calledTool = h.calledTool || r.tool != ""
		return h.lineup
	case h.shared:
		greeting = upstream.StatelessGreeting(h.proxy.info(), "")
	case r.isStateless():
		greeting = upstream.StatelessGreeting(meta.Get(mcp.MetaKeyClientInfo), meta.Get(mcp.MetaKeyClientCapabilities))
	case r.Method == rpc.Ping:
		return lineup{} // a host may ping before its handshake
	}
	h.lineup, h.calledTool = h.replace(h.lineup, greeting), r.tool != ""
	return h.lineup
}

// replace closes the old backends, and returns new ones that have begun to dial.
func (h *Host) replace(old lineup, greeting upstream.Greeting) lineup {
	var next lineup
	for i, server := range h.proxy.servers {
		b := &backend{host: h, server: server, greeting: greeting}
		b.standsIn.Store(h.proxy.merges() || i >= h.proxy.offered)
		next.backends = append(next.backends, b)
	}
	for i, b := range old.backends {
		if session := b.session.Load(); session != nil {
			next.backends[i].spare.Store(session.spare())
		}
	}
	old.close()
	for _, b := range next.backends {
		b.connect()
	}

	next.offered = next.backends[:h.proxy.offered]
	var members []client.Member
	for _, b := range next.offered {
		member := client.Member{Client: b.client, Prefix: b.server.Prefix}
		if i := slices.Index(h.proxy.servers, b.server.Fallback); i >= 0 {
			b.fallback, member.Fallback = next.backends[i], next.backends[i].client
		}
		members = append(members, member)
	}
	if len(next.backends) > 1 {
		next.group, _ = client.NewGroup(members, nil) // it fails only if two servers share a name or a prefix
		if !h.proxy.merges() {
			next.hiddenPrefix = toolname.Verbatim(members[0].Prefix, "")
		}
	}
	return next
}

// backendFor returns the one backend that a request is for, or nil.
func (l lineup) backendFor(r *request) *backend {
	if len(l.offered) == 1 {
		return l.offered[0]
	}
	prefix, _, _ := toolname.Split(r.tool)
	if i := slices.IndexFunc(l.offered, func(b *backend) bool { return b.server.Prefix == prefix }); i >= 0 {
		return l.offered[i]
	}
	return nil
}

// hasShakenHands reports whether the host's handshake has led to a session with the server.
func (b *backend) hasShakenHands() bool {
	return b.greeting.Initialize != "" && b.session.Load() != nil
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
