package mcpgo

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/internal/conn"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

// cancelTimeout bounds the sending of a cancellation, as it does in mcp-go.
const cancelTimeout = 5 * time.Second

var errServerChanged = errors.New("the transport now leads to another server")

// A request is one of mcp-go's on its way through the engine. It travels in the context.
type request struct {
	transport *wrapper
	message   transport.JSONRPCRequest
	params    rpc.JSON
	caller    context.Context // the one that mcp-go watches
	attempts  atomic.Int64
	outcome   *client.Outcome // nil until the end, and if an outer client is making the call
}

type requestKey struct{}

// requestOf returns the request that the engine is working for. Only serve calls the
// engine, so there always is one.
func requestOf(ctx context.Context) *request { return ctx.Value(requestKey{}).(*request) }

// A route is the engine's way to the server of that name. Each send goes out on the transport
// that its request came from.
type route string

func (server route) send(ctx context.Context, out conn.Request) (rpc.JSON, error) {
	r := requestOf(ctx)
	// The user may have initialized the client anew while this call waited.
	if out.Method == rpc.CallTool && r.transport.server() != string(server) {
		return "", delivery.Unsent{Report: delivery.Stopped(client.CodeServerChanged, errServerChanged)}
	}
	if out.Aside {
		// From 2026-07-28 every request describes its client.
		for name, value := range r.params.Get("_meta").Members() {
			if strings.HasPrefix(name, "io.modelcontextprotocol/") {
				out.Params = out.Params.WithMeta(name, value)
			}
		}
	}
	result, err := r.send(ctx, out)
	if out.Method == rpc.ListTools {
		r.transport.mirror.Learn(result)
	}
	return result, err
}

// send makes one request on the inner transport. The first attempt has the ID that
// mcp-go chose. Any other request needs its own, or a late reply could pass for its answer.
func (r *request) send(ctx context.Context, out conn.Request) (rpc.JSON, error) {
	w, params := r.transport, &outgoing{encoded: out.Params}
	message := r.message
	message.Method, message.Params, message.Header = out.Method, params, r.headerFor(out)
	isFirst := !out.Aside && r.attempts.Add(1) == 1
	if !isFirst {
		// mcp-go's own IDs are numbers.
		message.ID = mcp.NewRequestId("mcpretry-" + strconv.FormatUint(w.lastID.Add(1), 10))
	}

	w.adapter.observer.Follow(ctx, w.channel)
	response, err := w.sendOnStream(ctx, message)

	switch {
	case err != nil:
		// mcp-go cancels the ID that it chose, and only when its caller has left.
		cancelledAbove := isFirst && r.caller.Err() != nil
		if ctx.Err() != nil && params.taken.Load() && !cancelledAbove {
			w.cancel(ctx, message.ID, out.Params)
		}
		return "", explain(err, params.taken.Load())
	case response == nil:
		return "", delivery.ErrNoResult
	case response.Error != nil:
		return "", rejection(response.Error)
	default:
		return rpc.JSON(bytes.TrimSpace(response.Result)), nil
	}
}

// headerFor returns the caller's headers for a send. From 2026-07-28 some repeat the body, and
// mcp-go has made those before the engine added a key or asked for a listing.
func (r *request) headerFor(out conn.Request) http.Header {
	header := r.message.Header.Clone()
	if header.Get(rpc.MethodHeader) == "" {
		return header
	}
	if out.Aside {
		maps.DeleteFunc(header, func(name string, _ []string) bool { return strings.HasPrefix(name, rpc.ParamHeaderPrefix) })
	}
	r.transport.mirror.Repeat(header, out.Message, "")
	return header
}

// An outgoing is a request's params. It notes whether the transport has asked for its
// bytes, since a request that was never encoded was never sent.
type outgoing struct {
	encoded rpc.JSON
	taken   atomic.Bool
}

func (o *outgoing) MarshalJSON() ([]byte, error) {
	o.taken.Store(true)
	return []byte(o.encoded), nil
}

// MarshalText keeps the params readable to mcp-go's logging transport.
func (o *outgoing) MarshalText() ([]byte, error) { return o.MarshalJSON() }

// cancel tells the server to stop working on a request, under mcp-go's rules: over HTTP
// the end of the stream says so, and a task is cancelled with tasks/cancel.
func (w *wrapper) cancel(ctx context.Context, id mcp.RequestId, params rpc.JSON) {
	if isTask := params.Get("task") != ""; w.overHTTP || isTask || w.lifetime.Err() != nil {
		return
	}
	notification := mcp.JSONRPCNotification{JSONRPC: mcp.JSONRPC_VERSION, Notification: mcp.Notification{
		Method: rpc.Cancelled,
		Params: mcp.NotificationParams{AdditionalFields: map[string]any{"requestId": id, "reason": ctx.Err().Error()}},
	}}
	// A child that does not read must not hold the caller up. Close ends the write.
	go func() {
		ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
		defer stop()
		_ = w.SendNotification(ctx, notification) // the call has its outcome either way
	}()
}
