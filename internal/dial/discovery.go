package dial

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/rpc"
)

const (
	// discoveryPatience is how long a child has to answer server/discover before it is pinged,
	// and again after it has answered the ping.
	discoveryPatience = 2 * time.Second
	pingID            = "mcpretry-ping"
)

// A discoveryWatch is a transport for one connection, and that connection. It closes itself if
// the child answers a ping but not the server/discover that came before. A child that is slow
// to start answers neither, and so is left to take its time.
type discoveryWatch struct {
	base mcp.Transport
	mcp.Connection

	handshakeID atomic.Pointer[jsonrpc.ID]
	// These say which of go-sdk's requests the child has answered.
	answeredAny, answeredHandshake atomic.Bool
}

func (w *discoveryWatch) Connect(ctx context.Context) (_ mcp.Connection, err error) {
	if w.Connection, err = w.base.Connect(ctx); err != nil {
		return nil, err
	}
	return w, nil
}

func (w *discoveryWatch) started() bool { return w.Connection != nil }

func (w *discoveryWatch) Write(ctx context.Context, message jsonrpc.Message) error {
	if request, ok := message.(*jsonrpc.Request); ok {
		switch request.Method {
		case rpc.Initialize:
			w.handshakeID.Store(&request.ID)
		case rpc.Discover:
			w.ifStillUnanswered(func() { w.ping(request) })
		}
	}
	return w.Connection.Write(ctx, message)
}

// ping repeats the params of server/discover, which name the protocol version. Without them a
// new server might take the ping for the start of an older session.
func (w *discoveryWatch) ping(discover *jsonrpc.Request) {
	id, _ := jsonrpc.MakeID(pingID) // a string is always an ID
	// If this fails the child is gone, which go-sdk finds out by reading.
	_ = w.Connection.Write(context.Background(), &jsonrpc.Request{ID: id, Method: rpc.Ping, Params: discover.Params})
}

func (w *discoveryWatch) Read(ctx context.Context) (jsonrpc.Message, error) {
	for {
		message, err := w.Connection.Read(ctx)
		response, ok := message.(*jsonrpc.Response)
		if !ok {
			return message, err
		}
		if response.ID.Raw() == pingID {
			w.ifStillUnanswered(func() { _ = w.Close() })
			continue
		}
		w.answeredAny.Store(true)
		if id := w.handshakeID.Load(); id != nil && *id == response.ID {
			w.answeredHandshake.Store(true)
		}
		return response, nil
	}
}

// ifStillUnanswered acts after discoveryPatience, unless server/discover has been answered by then.
func (w *discoveryWatch) ifStillUnanswered(act func()) {
	time.AfterFunc(discoveryPatience, func() {
		if !w.answeredAny.Load() {
			act()
		}
	})
}
