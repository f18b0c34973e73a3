package proxy

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/internal/proxy/upstream"
	"github.com/mcpretry/mcpretry/internal/proxy/wire"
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
func (b *backend) initialize(r *request) wire.Message {
	ctx, cancel := context.WithTimeout(r.ctx, helloPatience)
	defer cancel()
	b.awaitFirstDial(ctx)

	// A host that asks again is answered by whoever answered it before.
	if session := b.session.Load(); session != nil && !b.standsIn.Load() {
		capabilities := wire.ParseObject(session.Hello()).Object("capabilities")
		b.promised.Store(new(slices.DeleteFunc(allLists(), func(list string) bool {
			return !capabilities.Object(list).IsTrue("listChanged")
		})))
		return wire.Success(r.ID, session.Hello())
	}
	if refusal, ok := handshakeRefusal(b.client.Health()); ok {
		return wire.Message{ID: r.ID, Error: refusal.JSON}
	}

	b.standsIn.Store(true)
	b.promised.Store(new(allLists()))
	b.catchUp(func(ctx context.Context) (changed, ok bool) {
		_, err := b.client.Live(ctx)
		return true, err == nil
	})
	return b.host.proxy.hello(r, allLists())
}

// handshakeRefusal returns the server's error if it is about the handshake that the host wrote.
func handshakeRefusal(err error) (upstream.Refusal, bool) {
	failure, ok := errors.AsType[*client.Error](err)
	if !ok || failure.Outcome.Class == classify.RetrySameCall || failure.Outcome.Status > http.StatusBadRequest {
		return upstream.Refusal{}, false
	}
	return errors.AsType[upstream.Refusal](failure.Outcome.Cause())
}

// hello answers a handshake in the proxy's own name.
func (p *Proxy) hello(r *request, lists []string) wire.Message {
	version, known := r.params.String("protocolVersion"), wire.SessionVersions()
	if !slices.Contains(known, version) {
		version = known[0]
	}
	return r.success(wire.Object{}.
		With("protocolVersion", wire.JSON(version)).
		With("capabilities", capabilitiesOf(lists)).
		With("serverInfo", p.info()))
}

func (p *Proxy) info() json.RawMessage {
	return wire.JSON(&mcp.Implementation{Name: "mcpretry", Version: p.version})
}

func capabilitiesOf(lists []string) json.RawMessage {
	var capabilities wire.Object
	for _, list := range lists {
		capabilities = capabilities.With(list, json.RawMessage(`{"listChanged":true}`))
	}
	return capabilities.JSON()
}

// discover passes on server/discover. If no answer comes that a host can act on, it sends the
// host to the handshake.
func (b *backend) discover(r *request) wire.Message {
	ctx, cancel := context.WithTimeout(r.ctx, helloPatience)
	defer cancel()
	if b.awaitFirstDial(ctx); b.client.Health() != nil {
		return b.host.proxy.suggestHandshake(r, allLists())
	}
	answer := b.forward(ctx, r, b.outgoing(r))
	if answer.Error == nil || isForHost(answer.ErrorCode()) || answer.ErrorCode() == jsonrpc.CodeInvalidParams {
		return answer
	}
	return b.host.proxy.suggestHandshake(r, allLists())
}

// suggestHandshake answers server/discover in the proxy's own name. It offers only the versions
// with a handshake, since a host that chose a later one would be lost if its server lacks it.
func (p *Proxy) suggestHandshake(r *request, lists []string) wire.Message {
	return r.success(uncached(wire.Object{}.
		With("supportedVersions", wire.JSON(wire.SessionVersions())).
		With("capabilities", capabilitiesOf(lists)).
		WithMeta(mcp.MetaKeyServerInfo, p.info())))
}

// ping answers for a server that is away or busy, because a host would end the connection.
func ping(r *request, backends []*backend) wire.Message {
	if len(backends) != 1 || backends[0].session.Load() == nil {
		return r.success(nil)
	}
	ctx, cancel := context.WithTimeout(r.ctx, pingPatience)
	defer cancel()
	b := backends[0]
	out := b.outgoing(r)
	if report := b.session.Load().Forward(ctx, b.server.Options.Rules, out); !report.Succeeded() {
		return r.success(nil)
	}
	return wire.Success(r.ID, out.Result())
}
