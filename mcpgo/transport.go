package mcpgo

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/conn"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/rpc"
	"github.com/mcpretry/mcpretry/internal/session"
)

// A wrapper is the transport that mcp-go's client holds.
type wrapper struct {
	transport.Interface // the inner transport
	adapter             *Adapter
	channel             string // tells this transport's messages from those of the adapter's others
	overHTTP            bool

	lifetime context.Context // ends with Close
	close    context.CancelFunc
	// stream ends if the inner transport loses the stream that all its replies come on.
	stream     context.Context
	loseStream context.CancelFunc

	lastID atomic.Uint64
	mirror rpc.Mirror

	mu         sync.Mutex
	serverName string
}

// mcp-go's client changes its behaviour by the methods that a transport has. It sends
// no cancellation if there is SetProtocolVersion, and reads from any Stderr. So those
// two are present only if the inner transport has them.
type (
	httpWrapper struct {
		*wrapper
		versionSetter
	}
	stdioWrapper struct {
		*wrapper
		stderrSource
	}

	versionSetter interface{ SetProtocolVersion(string) }
	stderrSource  interface{ Stderr() io.Reader }
)

func newTransport(adapter *Adapter, inner transport.Interface, channel string) transport.Interface {
	w := &wrapper{Interface: inner, adapter: adapter, channel: channel}
	w.lifetime, w.close = context.WithCancel(context.Background())
	w.stream, w.loseStream = context.WithCancel(context.Background())
	// The adapter needs these messages even if the client sets no handler.
	w.SetNotificationHandler(nil)
	w.SetConnectionLostHandler(nil)

	switch inner := inner.(type) {
	case versionSetter:
		w.overHTTP = true
		return httpWrapper{w, inner}
	case stderrSource:
		return stdioWrapper{w, inner}
	default:
		return w
	}
}

// SendRequest takes the requests that can be retried through the engine.
func (w *wrapper) SendRequest(ctx context.Context, message transport.JSONRPCRequest) (*transport.JSONRPCResponse, error) {
	switch mcp.MCPMethod(message.Method) {
	case mcp.MethodToolsCall, mcp.MethodToolsList, mcp.MethodResourcesRead, mcp.MethodPromptsGet:
		return w.serve(ctx, message)
	case mcp.MethodInitialize, mcp.MethodServerDiscover:
		return w.greet(ctx, message)
	default:
		return w.Interface.SendRequest(ctx, message)
	}
}

// serve makes a request through the engine.
func (w *wrapper) serve(ctx context.Context, message transport.JSONRPCRequest) (*transport.JSONRPCResponse, error) {
	r := &request{transport: w, message: message, params: rpc.Encode(message.Params), caller: ctx}
	if r.params == "null" {
		r.params = "{}"
	}
	if !r.params.IsObject() {
		return nil, fmt.Errorf("mcpretry: %s was not sent: %w", message.Method, idempotency.ErrNotEncodable)
	}
	report, _ := ctx.Value(outcomeKey{}).(func(client.Outcome))
	ctx, release := session.Bind(context.WithValue(OnOutcome(ctx, nil), requestKey{}, r), w.lifetime)
	defer release()

	result, err := w.adapter.engineFor(w.server()).Request(ctx, conn.View(message.Method, r.params))
	if report != nil && r.outcome != nil && message.Method == rpc.CallTool {
		report(*r.outcome)
	}
	if err != nil {
		return nil, err
	}
	return transport.NewJSONRPCResultResponse(message.ID, json.RawMessage(conn.Encode(result))), nil
}

// greet passes a handshake on, and learns from it who the server is.
func (w *wrapper) greet(ctx context.Context, message transport.JSONRPCRequest) (*transport.JSONRPCResponse, error) {
	response, err := w.Interface.SendRequest(ctx, message)
	if err != nil || response == nil || response.Error != nil {
		return response, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.serverName = cmp.Or(rpc.ServerNameIn(rpc.JSON(response.Result)), w.serverName)
	if greetedBefore := w.adapter.greeted.Swap(true); greetedBefore {
		w.adapter.observer.NewSession()
	}
	return response, nil
}

// server says which server the transport now leads to.
func (w *wrapper) server() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.adapter.identify(w.serverName)
}

// SetNotificationHandler shows each notification to the calls in flight, then to handler.
func (w *wrapper) SetNotificationHandler(handler func(mcp.JSONRPCNotification)) {
	w.Interface.SetNotificationHandler(func(notification mcp.JSONRPCNotification) {
		w.adapter.observer.Received(w.channel, nil, rpc.Message{Method: notification.Method, Params: rpc.Encode(notification.Params)})
		if handler != nil {
			handler(notification)
		}
	})
}

// SetRequestHandler shows each of the server's requests to the calls in flight, then to handler.
func (w *wrapper) SetRequestHandler(handler transport.RequestHandler) {
	inner, ok := w.Interface.(transport.BidirectionalInterface)
	if !ok {
		return
	}
	if handler == nil {
		inner.SetRequestHandler(nil)
		return
	}
	inner.SetRequestHandler(func(ctx context.Context, question transport.JSONRPCRequest) (*transport.JSONRPCResponse, error) {
		id := rpc.Encode(question.ID)
		// Ctx is an attempt's if the question came on that attempt's own stream.
		w.adapter.observer.Received(w.channel, delivery.From(ctx), rpc.Message{ID: id, Method: question.Method})
		defer w.adapter.observer.Answered(w.channel, id)
		return handler(ctx, question)
	})
}

// SetConnectionLostHandler tells the calls in flight that the stream is lost, then handler.
func (w *wrapper) SetConnectionLostHandler(handler func(error)) {
	inner, ok := w.Interface.(interface{ SetConnectionLostHandler(func(error)) })
	if !ok {
		return
	}
	inner.SetConnectionLostHandler(func(err error) {
		w.loseStream()
		if handler != nil {
			handler(err)
		}
	})
}

// sendOnStream sends a request unless its reply can no longer come. After a loss, mcp-go's
// SSE transport would still post it, and then wait until its own time limit.
func (w *wrapper) sendOnStream(ctx context.Context, message transport.JSONRPCRequest) (*transport.JSONRPCResponse, error) {
	if w.stream.Err() != nil {
		return nil, transport.ErrTransportClosed
	}
	ctx, release := session.Bind(ctx, w.stream)
	defer release()
	response, err := w.Interface.SendRequest(ctx, message)
	if err != nil && w.stream.Err() != nil {
		return nil, transport.ErrTransportClosed
	}
	return response, err
}

// RequiresLegacyProtocol reports what the inner transport says, if it says anything.
func (w *wrapper) RequiresLegacyProtocol() bool {
	inner, ok := w.Interface.(interface{ RequiresLegacyProtocol() bool })
	return ok && inner.RequiresLegacyProtocol()
}

// Close ends the calls in flight and their waits, and closes the inner transport.
func (w *wrapper) Close() error {
	w.close()
	return w.Interface.Close()
}
