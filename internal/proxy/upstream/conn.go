// Package upstream is the proxy's side toward a server. A [Conn] carries raw JSON-RPC over
// stdio, streamable HTTP or the older SSE transport.
package upstream

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/rpc"
	"github.com/mcpretry/mcpretry/internal/workers"
)

// farewellPatience bounds the sending of a cancellation, or of the end of a session.
const farewellPatience = 500 * time.Millisecond

// A Handler is given a request or a notification from a server. The server waits while it blocks.
type Handler func(from *Conn, m rpc.Message)

// A Host is whom a connection serves.
type Host interface {
	// Receive is the [Handler] of the messages that belong to no request.
	Receive(from *Conn, m rpc.Message)
	// AwaitRoom blocks while the host is too far behind to be given another answer.
	AwaitRoom(context.Context)
}

// A Conn is a JSON-RPC connection to a server. It numbers its requests itself, because one
// request of a host may be several attempts, and several hosts may share a server.
type Conn struct {
	// Hello is the result of the handshake or of server/discover, if there was one, and Version
	// is the protocol's.
	Hello   rpc.JSON
	Version string

	transport transport
	serves    atomic.Value // a Host, which a spare connection exchanges for another
	meta      rpc.JSON     // see Greeting.Meta
	lastID    atomic.Int64
	// life ends when the connection is lost or closed.
	life    *workers.Group
	closing sync.Once
}

// A transport is how a Conn reaches its server.
type transport interface {
	// call sends a request and returns its result.
	call(ctx context.Context, call *Call) (rpc.JSON, error)
	// send sends a notification or a response.
	send(ctx context.Context, m rpc.Message) error
	close()
}

// A Call is one request on its way. Only its method is needed.
type Call struct {
	rpc.Message
	// Header is the host's own Mcp-Param headers, and Covered the arguments that it wrote them for.
	Header  http.Header
	Covered rpc.JSON
	// Related gets the server's messages that belong to the request.
	Related Handler
	// Sent is called once or more when no later request can overtake this one.
	Sent func()
}

// A Cancellation is the cause with which a host's notifications/cancelled ends a context.
type Cancellation struct{ Params rpc.JSON }

func (Cancellation) Error() string { return "the host cancelled the request" }

func newConn(host Host) *Conn {
	c := &Conn{life: workers.New(context.Background())}
	c.serves.Store(host)
	return c
}

func (c *Conn) host() Host { return c.serves.Load().(Host) }

// Call makes a request. If ctx ends first, it tells the server.
func (c *Conn) Call(ctx context.Context, call Call) (rpc.JSON, error) {
	if c.HasEnded() {
		return "", delivery.SessionGone()
	}
	if err := ctx.Err(); err != nil {
		return "", err
	}
	if c.meta != "" && rpc.VersionIn(call.Params) == "" {
		for name, value := range c.meta.Members() {
			call.Params = call.Params.WithMeta(name, value)
		}
	}
	if call.Sent == nil {
		call.Sent = func() {}
	}
	call.ID = rpc.JSON(strconv.FormatInt(c.lastID.Add(1), 10))
	result, err := c.transport.call(ctx, &call)
	if _, answered := errors.AsType[*rpc.Refusal](err); err == nil || answered || ctx.Err() == nil {
		return result, err
	}
	if call.Method != rpc.Initialize { // which the protocol does not let anyone cancel
		cause, _ := errors.AsType[Cancellation](context.Cause(ctx))
		c.Tell(rpc.Message{Method: rpc.Cancelled, Params: cause.Params.With("requestId", call.ID)})
	}
	return "", ctx.Err()
}

// Send sends a notification or a response, once.
func (c *Conn) Send(ctx context.Context, m rpc.Message) error { return c.transport.send(ctx, m) }

// Tell is Send in the background, for a message that a server which is not listening can do without.
func (c *Conn) Tell(m rpc.Message) {
	c.life.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), farewellPatience)
		defer cancel()
		_ = c.Send(ctx, m)
	})
}

// Lifetime returns a context that ends when the connection is lost or closed.
func (c *Conn) Lifetime() context.Context { return c.life }

// HasEnded reports whether the connection is lost or closed.
func (c *Conn) HasEnded() bool { return c.life.Err() != nil }

// Abandon marks the connection as lost.
func (c *Conn) Abandon() { c.life.Stop() }

// HoldsState reports whether the server may keep something for this connection alone.
func (c *Conn) HoldsState() bool {
	overHTTP, ok := c.transport.(*streamable)
	return !ok || overHTTP.sessionID.Load() != nil
}

// receive hands a server's message to the request that it belongs to, which may be nil.
func (c *Conn) receive(owner *Call, m rpc.Message) {
	if owner != nil && owner.Related != nil {
		owner.Related(c, m)
	} else {
		c.host().Receive(c, m)
	}
}

// Close ends the connection, and the server too if it is a child.
func (c *Conn) Close() {
	c.closing.Do(func() {
		c.life.Stop()
		c.life.Wait()
		c.transport.close()
	})
}
