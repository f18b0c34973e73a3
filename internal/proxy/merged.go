package proxy

import (
	"context"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/mcpretry/mcpretry/internal/conn"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

// merged answers any request but a tool call for several servers as one, which offers their
// tools and no more.
func (l lineup) merged(r *request) rpc.Message {
	lists := []string{"tools"}
	switch {
	case r.isHandshake():
		return r.hello(lists)
	case r.Method == rpc.Discover:
		return r.suggestHandshake(lists)
	case r.Method != rpc.ListTools:
		return rpc.Failure(r.ID, jsonrpc.CodeMethodNotFound, "for several servers the proxy offers only tools")
	}

	page := l.listTools(r.ctx)
	for _, b := range l.backends {
		b.promised.Store(&lists)
	}
	if first, offered := l.backends[0], page; !l.areListed() {
		first.catchUp(func(ctx context.Context) bool {
			done := l.areListed()
			if latest := l.listTools(ctx); latest != offered && ctx.Err() == nil {
				offered = latest
				first.announce()
			}
			return done
		})
	}
	return r.list(page)
}

// listTools returns the tools of the servers that have ever listed them, which may be none.
func (l lineup) listTools(ctx context.Context) rpc.JSON {
	page, err := l.group.ListTools(ctx, nil)
	if err != nil {
		return `{"tools":[]}`
	}
	return conn.Encode(page)
}

// areListed reports whether every server is up, and has answered its latest listing.
func (l lineup) areListed() bool {
	return !slices.ContainsFunc(l.offered, func(b *backend) bool { return b.client.Health() != nil || b.owesList.Load() })
}
