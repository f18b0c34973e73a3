package delivery

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/rpc"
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

	handshake   atomic.Value // the rpc.JSON of the ID of the request to initialize
	allowsTasks atomic.Bool
}

func (c *observedConn) Write(ctx context.Context, msg jsonrpc.Message) error {
	m, attempt := rpc.FromSDK(msg), From(ctx)
	switch m.Method {
	case "":
		c.observer.Answered("", m.ID)
	case rpc.Initialize:
		c.handshake.Store(m.ID)
	}
	if attempt != nil && m.IsRequest() && attempt.covers(m.Method) {
		c.sending(attempt, m)
		if edited := attempt.editRequest(m, c.allowsTasks.Load()); edited != m {
			msg = edited.SDK()
		}
	}
	return c.Connection.Write(ctx, msg)
}

func (c *observedConn) sending(attempt *Attempt, request rpc.Message) {
	child, _ := c.Connection.(child)
	attempt.sending(sighting{&c.observer, c.endpoint, child}, "", func() bool { return rpc.Continues(request.Params) })
	c.calls.Store(request.ID, attempt)
	// A request that is given up on may never be answered.
	attempt.atEnd(func() { c.calls.Delete(request.ID) })
}

func (c *observedConn) Read(ctx context.Context) (jsonrpc.Message, error) {
	msg, err := c.Connection.Read(ctx)
	if err != nil {
		return nil, err
	}
	m := rpc.FromSDK(msg)
	if m.Method != "" {
		c.observer.Received("", nil, m)
		return msg, nil
	}
	if c.handshake.Load() == m.ID {
		c.allowsTasks.Store(allowsTasks(m.Result))
	}
	if attempt, ok := c.calls.LoadAndDelete(m.ID); ok {
		if edited := attempt.(*Attempt).replied(m); edited != m {
			msg = edited.SDK()
		}
	}
	return msg, nil
}
