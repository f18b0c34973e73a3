package delivery

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Observe returns a transport that shows attempts the progress, the questions and
// the rounds of their calls. It is for transports other than streamable HTTP,
// whose connection go-sdk must hold unwrapped; use [HTTP] there. Endpoint names where
// the transport leads, or is empty.
func Observe(base mcp.Transport, endpoint string) mcp.Transport {
	return observedTransport{base, endpoint}
}

type observedTransport struct {
	base     mcp.Transport
	endpoint string
}

func (t observedTransport) Connect(ctx context.Context) (mcp.Connection, error) {
	conn, err := t.base.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &observedConn{Connection: conn, endpoint: t.endpoint}, nil
}

type observedConn struct {
	mcp.Connection
	endpoint string
	observer Observer
	calls    sync.Map // the ID of each open request, to its *Attempt

	handshake   atomic.Pointer[jsonrpc.ID] // of the request to initialize
	allowsTasks atomic.Bool
}

func (c *observedConn) Write(ctx context.Context, msg jsonrpc.Message) error {
	switch msg := msg.(type) {
	case *jsonrpc.Response:
		c.observer.answered("", encodeID(msg.ID))
	case *jsonrpc.Request:
		c.sending(ctx, msg)
		return c.Connection.Write(ctx, c.edit(ctx, msg))
	}
	return c.Connection.Write(ctx, msg)
}

// edit returns the request to send in place of an attempt's own, as task.go describes.
func (c *observedConn) edit(ctx context.Context, request *jsonrpc.Request) *jsonrpc.Request {
	if request.Method == methodInitialize {
		c.handshake.Store(new(request.ID))
	}
	attempt := From(ctx)
	if attempt == nil || !attempt.editsRequest() || !attempt.covers(request.Method) {
		return request
	}
	out, edited := attempt.editRequest(request.Params, c.allowsTasks.Load())
	if !edited {
		return request
	}
	return &jsonrpc.Request{ID: request.ID, Method: out.method, Params: out.params}
}

func (c *observedConn) sending(ctx context.Context, request *jsonrpc.Request) {
	attempt := From(ctx)
	if attempt == nil || !request.IsCall() || !attempt.covers(request.Method) {
		return
	}
	attempt.noteWire(&c.observer, c.endpoint)
	c.observer.follow(attempt, "")
	attempt.sending(func() bool {
		var r round
		return json.Unmarshal(request.Params, &r) != nil || r.continues()
	})
	c.calls.Store(request.ID, attempt)
	// A request that is given up on may never be answered.
	attempt.atEnd(func() { c.calls.Delete(request.ID) })
}

func (c *observedConn) Read(ctx context.Context) (jsonrpc.Message, error) {
	msg, err := c.Connection.Read(ctx)
	switch msg := msg.(type) {
	case *jsonrpc.Response:
		if waiting, ok := c.calls.LoadAndDelete(msg.ID); ok {
			attempt := waiting.(*Attempt)
			attempt.note(func(seen *exchange) { seen.accepted = seen.accepted || msg.Error == nil })
			attempt.answered()
			if msg.Error == nil && attempt.readsResult(msg.Result) {
				if edited := attempt.editResult(msg.Result); edited != nil {
					msg.Result = edited
				}
			}
		}
		if id := c.handshake.Load(); id != nil && *id == msg.ID {
			c.allowsTasks.Store(allowsTasks(msg.Result))
		}
	case *jsonrpc.Request:
		m := message{ID: encodeID(msg.ID), Method: msg.Method}
		_ = json.Unmarshal(msg.Params, &m.Params) // params of another shape name no request
		c.observer.received("", nil, m)
	}
	return msg, err
}

func encodeID(id jsonrpc.ID) json.RawMessage {
	text, _ := json.Marshal(id.Raw()) // an ID is a string, a number or nil
	return text
}
