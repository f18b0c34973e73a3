package proxy

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/mcpretry/mcpretry/internal/proxy/upstream"
	"github.com/mcpretry/mcpretry/internal/proxy/wire"
	"github.com/mcpretry/mcpretry/internal/toolname"
)

const (
	// A listing waits firstListPatience for a server's tools, or listPatience if it has an
	// earlier list to give. The host is told when those of a slower server are there.
	firstListPatience = 5 * time.Second
	listPatience      = time.Second
	// maxPages ends a listing whose pages never do.
	maxPages = 1000
)

// merged answers a request for several servers as one, which offers their tools and no more.
func (h *Host) merged(r *request, servers lineup) wire.Message {
	lists := []string{"tools"}
	switch {
	case r.isHandshake():
		for _, b := range servers.backends {
			b.promised.Store(&lists)
		}
		return h.proxy.hello(r, lists)
	case r.Method == wire.Discover:
		return h.proxy.suggestHandshake(r, lists)
	case r.Method == wire.ListTools:
		return listMerged(r, servers.backends)
	case r.Method == wire.CallTool:
		return callMerged(r, servers)
	default:
		return wire.Failure(r.ID, jsonrpc.CodeMethodNotFound, "for several servers the proxy offers only tools")
	}
}

func listMerged(r *request, backends []*backend) wire.Message {
	tools := make([][]json.RawMessage, len(backends))
	var listing sync.WaitGroup
	for i, b := range backends {
		listing.Go(func() { tools[i] = b.offer(r.ctx).tools })
	}
	listing.Wait()
	return r.list("tools", slices.Concat(tools...))
}

// callMerged calls through the group, whose failures name tools as the model knows them.
func callMerged(r *request, servers lineup) wire.Message {
	prefix, _, _ := toolname.Split(r.tool)
	i := slices.IndexFunc(servers.backends, func(b *backend) bool { return b.server.Prefix == prefix })
	if i < 0 {
		// The group sends nothing, and answers with the nearest names.
		return callTool(r, new(Server), new(upstream.Request), servers.group.Do)
	}
	b := servers.backends[i]
	if own, ok := b.renamedTool(r.ctx, r.tool); ok {
		r.params = r.params.With("name", wire.JSON(toolname.Verbatim(prefix, own)))
	}
	return callTool(r, b.server, b.outgoing(r), servers.group.Do)
}

// renamedTool returns the server's own name for a tool that had to be renamed for the list. It
// goes by the list that the host was given, so that the group need not read another.
func (b *backend) renamedTool(ctx context.Context, name string) (own string, ok bool) {
	if !toolname.MayBeChanged(name) {
		return "", false
	}
	list := b.offered.Load()
	if list == nil {
		list = b.offer(ctx)
	}
	return toolname.Find(name, list.ownNames)
}

// A toolList is one server's tools, under their names among several servers'.
type toolList struct {
	tools    []json.RawMessage
	ownNames []string
}

// offer returns the server's tools. For one that is down or slow it returns those that it last
// had, if any, and goes on looking in the background.
func (b *backend) offer(ctx context.Context) *toolList {
	earlier, patience := b.offered.Load(), listPatience
	if earlier == nil {
		earlier, patience = new(toolList), firstListPatience
	}
	if b.catchingUp.Load() {
		return earlier
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if b.awaitFirstDial(ctx); b.client.Health() == nil {
		if list, ok := b.readTools(ctx); ok {
			return list
		}
	}
	b.catchUp(func(ctx context.Context) (changed, ok bool) {
		list, ok := b.readTools(ctx)
		return ok && !bytes.Equal(wire.Array(list.tools), wire.Array(earlier.tools)), ok
	})
	return earlier
}

// readTools reads every page, and keeps the list as the one on offer.
func (b *backend) readTools(ctx context.Context) (*toolList, bool) {
	var list toolList
	var tools []wire.Object
	var params wire.Object
	for visited := map[string]bool{}; !visited[params.String("cursor")] && len(visited) < maxPages; {
		visited[params.String("cursor")] = true
		page, err := b.listTools(ctx, &upstream.Request{Method: wire.ListTools, Params: params.JSON()})
		if err != nil && outcomeOf(err).RPCCode != jsonrpc.CodeMethodNotFound {
			return nil, false
		}
		for _, text := range wire.Elements(page.Get("tools")) {
			if tool := wire.ParseObject(text); tool.String("name") != "" {
				tools, list.ownNames = append(tools, tool), append(list.ownNames, tool.String("name"))
			}
		}
		params = params.With("cursor", wire.JSON(page.String("nextCursor")))
	}

	for i, own := range list.ownNames {
		name := toolname.Join(b.server.Prefix, own)
		if toolname.MayBeChanged(name) {
			// Of two tools that come to the same name, only one can be called.
			if found, _ := toolname.Find(name, list.ownNames); found != own {
				continue
			}
		}
		list.tools = append(list.tools, tools[i].With("name", wire.JSON(name)).JSON())
	}
	b.offered.Store(&list)
	return &list, true
}
