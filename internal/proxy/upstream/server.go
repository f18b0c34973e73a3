package upstream

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/dial"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

// A Server says how to reach a server. Do not copy it.
type Server struct {
	dial.Target
	// OnExit, if set, is told when a child has ended by itself, with its exit status.
	OnExit func(error)

	mirror rpc.Mirror
}

// A Greeting is how each session with a server starts. The zero value has no handshake.
type Greeting struct {
	// Initialize is the host's own params, for a protocol version with a handshake.
	Initialize rpc.JSON
	// Meta is what the proxy's own requests say of the host, from protocol 2026-07-28.
	Meta rpc.JSON
}

// StatelessGreeting returns the greeting of a host that describes itself with these two,
// either of which may be absent.
func StatelessGreeting(clientInfo, capabilities rpc.JSON) Greeting {
	return Greeting{Meta: rpc.JSON("").
		With(mcp.MetaKeyProtocolVersion, rpc.Encode(rpc.StatelessVersion)).
		With(mcp.MetaKeyClientCapabilities, cmp.Or(capabilities, "{}")).
		With(mcp.MetaKeyClientInfo, clientInfo)}
}

// Dial returns a connection that has been greeted: spare, if that is not nil and works.
func (s *Server) Dial(ctx context.Context, greeting Greeting, spare *Conn, host Host) (*Conn, error) {
	greet := func(c *Conn, err error) (*Conn, error) {
		if err != nil {
			return nil, err
		}
		if err := c.greet(ctx, greeting); err != nil {
			c.Close()
			return nil, err
		}
		return c, nil
	}
	if spare != nil {
		spare.serves.Store(host)
		// An older child may die of what it was sent before its handshake, and a new one will not.
		if c, err := greet(spare, nil); err == nil || ctx.Err() != nil {
			return c, err
		}
	}
	if s.Command != nil {
		return greet(openStream(ctx, dial.Stdio(s.Command(ctx)), host, s.OnExit))
	}
	return dial.OverHTTP(ctx, s.Target,
		func(older mcp.Transport) (*Conn, error) { return greet(openStream(ctx, older, host, nil)) },
		func(web *http.Client) (*Conn, error) { return greet(openStreamable(s, web, host), nil) })
}

func (c *Conn) greet(ctx context.Context, greeting Greeting) error {
	switch c.meta = greeting.Meta; {
	case greeting.Initialize != "":
		return c.initialize(ctx, greeting.Initialize)
	case greeting.Meta != "":
		return c.discover(ctx)
	default:
		return nil
	}
}

func (c *Conn) initialize(ctx context.Context, params rpc.JSON) (err error) {
	if c.Hello, err = c.Call(ctx, Call{Message: rpc.Message{Method: rpc.Initialize, Params: params}}); err != nil {
		return err
	}
	c.Version = c.Hello.Get("protocolVersion").Text()
	if err := c.Send(ctx, rpc.Message{Method: rpc.Initialized}); err != nil {
		return err
	}
	if overHTTP, ok := c.transport.(*streamable); ok {
		overHTTP.watch()
	}
	return nil
}

// discover finds out whether the server is there. That it does not know the protocol is for
// the host to find out, from the answers to its own requests.
func (c *Conn) discover(ctx context.Context) (err error) {
	c.Version = rpc.StatelessVersion
	c.Hello, err = c.Call(ctx, Call{Message: rpc.Message{Method: rpc.Discover}})
	status, hasStatus := errors.AsType[statusError](err)
	_, refused := errors.AsType[*rpc.Refusal](err)
	if refusedPlainly := refused && !hasStatus; refusedPlainly || delivery.IsAboutProtocol(int(status)) {
		return nil
	}
	return err
}
