// Package upstream is the proxy's side toward a server.
//
// A [Conn] carries raw JSON-RPC over stdio, streamable HTTP or the older SSE transport. A
// [Session] puts go-sdk's method names on one, so that package client can drive it. The
// client sees go-sdk's types only as a view for deciding. The host's own params, and the
// server's own result, travel beside them in a [Request].
package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/proxy/wire"
)

// farewellPatience bounds the sending of a cancellation, or of the end of a session.
const farewellPatience = 500 * time.Millisecond

var errLost = fmt.Errorf("%w: %w", mcp.ErrConnectionClosed, io.EOF)

// A Handler is given a request or a notification from a server. It must not block for long.
type Handler func(from *Conn, m wire.Message)

// A Conn is a JSON-RPC connection to a server. It numbers its requests itself, because one
// request of a host may be several attempts, and several hosts may share a server.
type Conn struct {
	transport transport
	unowned   Handler // gets the messages that belong to no request
	lastID    atomic.Int64

	// lifetime ends when the connection is lost or closed.
	lifetime context.Context
	end      context.CancelFunc
	closing  sync.Once

	mu      sync.Mutex // orders the start of a worker and the end of lifetime
	workers sync.WaitGroup
}

// A transport is how a Conn reaches its server.
type transport interface {
	// call sends a request and returns its result.
	call(ctx context.Context, x *exchange) (json.RawMessage, error)
	// send sends a notification or a response.
	send(ctx context.Context, m wire.Message) error
	close()
}

// An exchange is one request on its way.
type exchange struct {
	wire.Message
	params  wire.Object // Params, split
	header  http.Header // the host's own Mcp-Param headers, or nil
	related Handler     // gets the messages that belong to it; may be nil
}

// A Cancellation is the cause with which a host's notifications/cancelled ends a context.
type Cancellation struct{ Params wire.Object }

func (Cancellation) Error() string { return "the host cancelled the request" }

// A Refusal is a server's JSON-RPC error, as the server wrote it.
type Refusal struct {
	JSON json.RawMessage
	view jsonrpc.Error
}

func refusalOf(text json.RawMessage) error {
	var view jsonrpc.Error
	if wire.ParseObject(text) == nil || json.Unmarshal(text, &view) != nil {
		return delivery.ErrBadResponse
	}
	return Refusal{JSON: text, view: view}
}

func (r Refusal) Error() string { return r.view.Message }

// Unwrap shows the client the error under go-sdk's type.
func (r Refusal) Unwrap() error { return &r.view }

// Code returns the error's number, or 0 for the zero Refusal.
func (r Refusal) Code() int64 { return r.view.Code }

func newConn(unowned Handler) *Conn {
	c := &Conn{unowned: unowned}
	c.lifetime, c.end = context.WithCancel(context.Background())
	return c
}

// call makes a request. If ctx ends first, it tells the server.
func (c *Conn) call(ctx context.Context, x *exchange) (json.RawMessage, error) {
	if c.lifetime.Err() != nil {
		return nil, errUnsent()
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	x.ID = strconv.AppendInt(nil, c.lastID.Add(1), 10)
	result, err := c.transport.call(ctx, x)
	if _, answered := errors.AsType[Refusal](err); err == nil || answered || ctx.Err() == nil {
		return result, err
	}
	if x.Method != wire.Initialize { // which the protocol does not let anyone cancel
		cause, _ := errors.AsType[Cancellation](context.Cause(ctx))
		c.start(func() { c.cancel(x.ID, cause.Params) })
	}
	return nil, ctx.Err()
}

// errUnsent is the error of a request that found its connection gone.
func errUnsent() error {
	report := delivery.NotYet(delivery.CodeSessionClosed)
	report.Suspicion = delivery.Ended
	return delivery.Unsent{Report: report}
}

func (c *Conn) cancel(id json.RawMessage, params wire.Object) {
	ctx, cancel := context.WithTimeout(context.Background(), farewellPatience)
	defer cancel()
	// A server that does not hear of it only works in vain.
	_ = c.Send(ctx, wire.Message{Method: wire.Cancelled, Params: params.With("requestId", id).JSON()})
}

// Send sends a notification or a response, once.
func (c *Conn) Send(ctx context.Context, m wire.Message) error { return c.transport.send(ctx, m) }

// AfterEnd is [context.AfterFunc] for the loss or the closing of the connection.
func (c *Conn) AfterEnd(f func()) (stop func() bool) { return context.AfterFunc(c.lifetime, f) }

// receive hands a server's message to the request that it belongs to, which may be nil.
func (c *Conn) receive(owner *exchange, m wire.Message) {
	if owner != nil && owner.related != nil {
		owner.related(c, m)
	} else {
		c.unowned(c, m)
	}
}

// start runs work in a goroutine that Close waits for, and reports whether it could.
func (c *Conn) start(work func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lifetime.Err() != nil {
		return false
	}
	c.workers.Go(work)
	return true
}

// Close ends the connection, and the server too if it is a child.
func (c *Conn) Close() {
	c.closing.Do(func() {
		c.mu.Lock()
		c.end()
		c.mu.Unlock()
		c.workers.Wait()
		c.transport.close()
	})
}
