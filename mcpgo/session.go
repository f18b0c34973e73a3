package mcpgo

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/session"
)

// cancelTimeout bounds the sending of a cancellation, as it does in mcp-go.
const cancelTimeout = 5 * time.Second

var errServerChanged = errors.New("the transport now leads to another server")

// A rawSession is the [client.Session] that the engine sends its attempts to. Each goes
// out on the transport that its request came from.
type rawSession struct{ server string }

// InitializeResult tells the engine the server's name.
func (s rawSession) InitializeResult() *sdk.InitializeResult {
	return &sdk.InitializeResult{ServerInfo: &sdk.Implementation{Name: s.server}}
}

func (s rawSession) CallTool(ctx context.Context, params *sdk.CallToolParams) (*sdk.CallToolResult, error) {
	// The user may have initialized the client anew while this call waited.
	if requestOf(ctx).transport.server() != s.server {
		return nil, delivery.Unsent{Report: delivery.Stopped(client.CodeServerChanged, errServerChanged)}
	}
	return attempt(ctx, params, decodeToolResult)
}

func (rawSession) ListTools(ctx context.Context, params *sdk.ListToolsParams) (*sdk.ListToolsResult, error) {
	return attempt(ctx, params, func(result object) (*sdk.ListToolsResult, error) {
		requestOf(ctx).transport.mirrored.learn(result)
		return decodeListing(result)
	})
}

func (rawSession) ReadResource(ctx context.Context, params *sdk.ReadResourceParams) (*sdk.ReadResourceResult, error) {
	return attempt(ctx, params, decodeRound[sdk.ReadResourceResult])
}

func (rawSession) GetPrompt(ctx context.Context, params *sdk.GetPromptParams) (*sdk.GetPromptResult, error) {
	return attempt(ctx, params, decodeRound[sdk.GetPromptResult])
}

// attempt sends params once, and decodes the result for the engine.
func attempt[R sdk.Result](ctx context.Context, params sdk.Params, decode func(object) (R, error)) (R, error) {
	var none R
	r := requestOf(ctx)
	fields, err := r.fieldsFor(params)
	if err != nil {
		return none, delivery.Unsent{Report: delivery.Stopped(client.CodeInvalidArguments, idempotency.ErrNotEncodable)}
	}

	number := 0
	if r.isOwn(params) {
		number = r.beginAttempt()
	}
	raw, err := r.send(ctx, session.MethodOf(params), fields, number == 1)
	if err != nil {
		return none, err
	}
	var members object
	if err := json.Unmarshal(raw, &members); err != nil || members == nil {
		return none, &delivery.Foreign{Err: delivery.ErrNoResult, Stage: delivery.Decoding}
	}
	result, err := decode(withReadableRound(members))
	if err != nil {
		return none, &delivery.Foreign{Err: err, Stage: delivery.Decoding}
	}
	if number > 0 {
		r.keepReply(number, reply{result, raw})
	}
	return result, nil
}

// send makes one request on the inner transport. The first attempt has the ID that
// mcp-go chose. Any other request needs its own, or a late reply could pass for its answer.
func (r *request) send(ctx context.Context, method string, fields object, first bool) (json.RawMessage, error) {
	w := r.transport
	params := &outgoing{encoded: fields.encode()}
	message := r.message
	message.Method, message.Params = method, params
	message.Header = r.headerFor(method, params.encoded)
	if !first {
		// mcp-go's own IDs are numbers.
		message.ID = mcp.NewRequestId("mcpretry-" + strconv.FormatUint(w.lastID.Add(1), 10))
	}

	returned := w.adapter.observer.Watch(ctx, w.channel)
	response, err := w.sendOnStream(ctx, message)
	returned()

	switch {
	case err != nil:
		// mcp-go cancels the ID that it chose, and only when its caller has left.
		cancelledAbove := first && r.callerHasLeft()
		if ctx.Err() != nil && params.taken.Load() && !cancelledAbove {
			w.cancel(ctx, message.ID, fields)
		}
		return nil, explain(err, params.taken.Load())
	case response == nil:
		return nil, delivery.ErrNoResult
	case response.Error != nil:
		return nil, rejection(response.Error)
	default:
		return response.Result, nil
	}
}

// An outgoing is a request's params. It notes whether the transport has asked for its
// bytes, since a request that was never encoded was never sent.
type outgoing struct {
	encoded json.RawMessage
	taken   atomic.Bool
}

func (o *outgoing) MarshalJSON() ([]byte, error) {
	o.taken.Store(true)
	return o.encoded, nil
}

// MarshalText keeps the params readable to mcp-go's logging transport.
func (o *outgoing) MarshalText() ([]byte, error) { return o.MarshalJSON() }

// cancel tells the server to stop working on a request, under mcp-go's rules: over HTTP
// the end of the stream says so, and a task is cancelled with tasks/cancel.
func (w *wrapper) cancel(ctx context.Context, id mcp.RequestId, fields object) {
	_, isTask := fields["task"]
	if w.overHTTP || isTask || w.lifetime.Err() != nil {
		return
	}
	notification := mcp.JSONRPCNotification{JSONRPC: mcp.JSONRPC_VERSION, Notification: mcp.Notification{
		Method: string(mcp.MethodNotificationCancelled),
		Params: mcp.NotificationParams{AdditionalFields: map[string]any{"requestId": id, "reason": ctx.Err().Error()}},
	}}
	// A child that does not read must not hold the caller up. Close ends the write.
	go func() {
		ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
		defer stop()
		_ = w.SendNotification(ctx, notification) // the call has its outcome either way
	}()
}
