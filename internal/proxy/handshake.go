package proxy

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

const (
	// helloPatience is how long a handshake waits for a server that is slow to start. Some
	// hosts give up on theirs after ten seconds.
	helloPatience = 8 * time.Second
	// pingPatience is how long a ping waits for the server's own answer.
	pingPatience = 2 * time.Second
)

// allLists names what a server can offer, as its capabilities and notifications do.
func allLists() []string { return []string{"tools", "prompts", "resources"} }

// initialize answers a handshake with the server's own answer, or in its place if it is away.
func (b *backend) initialize(r *request) rpc.Message {
	ctx, cancel := context.WithTimeout(r.ctx, helloPatience)
	defer cancel()
	b.awaitFirstDial(ctx)

	// A host that asks again is answered by whoever answered it before.
	if session := b.session.Load(); session != nil && !b.standsIn.Load() {
		hello := session.server.Hello
		b.promised.Store(new(slices.DeleteFunc(allLists(), func(list string) bool {
			return !hello.Get("capabilities", list, "listChanged").IsTrue()
		})))
		return rpc.Success(r.ID, hello)
	}
	if refusal, ok := handshakeRefusal(b.client.Health()); ok {
		return rpc.Message{ID: r.ID, Error: refusal.JSON}
	}

	b.standsIn.Store(true)
	b.promised.Store(new(allLists()))
	b.catchUp(func(ctx context.Context) bool {
		_, err := b.engine.Session(ctx)
		return err == nil
	})
	return r.hello(allLists())
}

// handshakeRefusal returns the server's error if it is about the handshake that the host wrote.
func handshakeRefusal(err error) (*rpc.Refusal, bool) {
	failure, ok := errors.AsType[*client.Error](err)
	if !ok || failure.Outcome.Class == classify.RetrySameCall || failure.Outcome.Status > http.StatusBadRequest {
		return nil, false
	}
	return errors.AsType[*rpc.Refusal](failure.Outcome.Cause())
}

// hello answers a handshake in the proxy's own name.
func (r *request) hello(lists []string) rpc.Message {
	version, known := r.Params.Get("protocolVersion").Text(), rpc.SessionVersions()
	if !slices.Contains(known, version) {
		version = known[0]
	}
	return r.success(rpc.JSON("").
		With("protocolVersion", rpc.Encode(version)).
		With("capabilities", capabilitiesOf(lists)).
		With("serverInfo", r.host.proxy.info()))
}

func (p *Proxy) info() rpc.JSON {
	return rpc.Encode(&mcp.Implementation{Name: "mcpretry", Version: p.version})
}

func capabilitiesOf(lists []string) rpc.JSON {
	var capabilities rpc.JSON
	for _, list := range lists {
		capabilities = capabilities.With(list, `{"listChanged":true}`)
	}
	return capabilities
}

// discover passes on server/discover. If no answer comes that a host can act on, it sends the
// host to the handshake.
func (b *backend) discover(r *request) rpc.Message {
	ctx, cancel := context.WithTimeout(r.ctx, helloPatience)
	defer cancel()
	if b.awaitFirstDial(ctx); b.client.Health() != nil {
		return r.suggestHandshake(allLists())
	}
	answer := b.forward(ctx, r)
	if answer.Error == "" || isForHost(answer.ErrorCode()) || answer.ErrorCode() == jsonrpc.CodeInvalidParams {
		return answer
	}
	return r.suggestHandshake(allLists())
}

// suggestHandshake answers server/discover in the proxy's own name. It offers only the versions
// with a handshake, since a host that chose a later one would be lost if its server lacks it.
func (r *request) suggestHandshake(lists []string) rpc.Message {
	r.host.wasSentToHandshake.Store(true)
	return r.success(uncached(rpc.JSON("").
		With("supportedVersions", rpc.Encode(rpc.SessionVersions())).
		With("capabilities", capabilitiesOf(lists)).
		WithMeta(mcp.MetaKeyServerInfo, r.host.proxy.info())))
}

// ping answers for a server that is away or busy, because a host would end the connection.
func (b *backend) ping(r *request) rpc.Message {
	if b == nil || b.session.Load() == nil {
		return r.success("{}")
	}
	ctx, cancel := context.WithTimeout(r.ctx, pingPatience)
	defer cancel()
	result, _ := b.session.Load().forward(ctx, r)
	return rpc.Success(r.ID, cmp.Or(result, "{}"))
}
