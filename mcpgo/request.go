package mcpgo

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"sync"

	"github.com/mark3labs/mcp-go/client/transport"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/session"
)

// An object is a JSON object whose members stay as they were written.
type object map[string]json.RawMessage

// A request is one of mcp-go's on its way through the engine. The engine works on
// go-sdk's types, which drop what they do not know. So the request travels beside them,
// in the context, and keeps the JSON that came from mcp-go and from the server.
type request struct {
	transport *wrapper
	message   transport.JSONRPCRequest
	fields    object          // the message's params
	params    sdk.Params      // the same, for the engine
	done      <-chan struct{} // of the context that mcp-go watches
	outcome   *client.Outcome // nil until the end, and if an outer client is making the call

	// An attempt that has been abandoned may return during a later one.
	mu       sync.Mutex
	attempts int
	last     reply
}

// A reply is a result as the engine got it, and as the server sent it.
type reply struct {
	result sdk.Result
	raw    json.RawMessage
}

type requestKey struct{}

func (r *request) into(ctx context.Context) context.Context {
	return context.WithValue(ctx, requestKey{}, r)
}

// requestOf returns the request that the engine is working for. Only serve calls the
// engine, so there always is one.
func requestOf(ctx context.Context) *request { return ctx.Value(requestKey{}).(*request) }

// newRequest reads message, and fills in params, which must be go-sdk's for its method.
func newRequest(ctx context.Context, w *wrapper, message transport.JSONRPCRequest, params any) (*request, error) {
	r := &request{transport: w, message: message, params: params.(sdk.Params), done: ctx.Done()}
	encoded, err := json.Marshal(message.Params)
	if err == nil {
		err = json.Unmarshal(encoded, &r.fields)
	}
	if err == nil {
		err = r.fillParams()
	}
	if err != nil {
		// Package json's own text can quote a value.
		return nil, fmt.Errorf("mcpretry: %s was not sent: %w", message.Method, idempotency.ErrNotEncodable)
	}
	return r, nil
}

func (r *request) fillParams() error {
	// Arguments can be large, and their numbers must keep every digit.
	decoder := json.NewDecoder(bytes.NewReader(withReadableRound(r.fields).without("arguments").encode()))
	decoder.UseNumber()
	if err := decoder.Decode(r.params); err != nil {
		return err
	}
	arguments, given := r.fields["arguments"]
	if !given {
		return nil
	}
	switch params := r.params.(type) {
	case *sdk.CallToolParams:
		params.Arguments = arguments
	case *sdk.GetPromptParams:
		return json.Unmarshal(arguments, &params.Arguments)
	}
	return nil
}

// isOwn reports whether params are an attempt at this request. Otherwise they are for
// one that the engine makes on the side, such as a listing of the tools.
func (r *request) isOwn(params sdk.Params) bool {
	return session.MethodOf(params) == r.message.Method && session.NameOf(params) == session.NameOf(r.params)
}

// fieldsFor returns what to send for params.
func (r *request) fieldsFor(params sdk.Params) (object, error) {
	if !r.isOwn(params) {
		return encodeObject(session.WithMeta(params, r.protocolMeta()))
	}
	// The engine adds to the arguments and to _meta, and to nothing else.
	changes := map[string]any{}
	if call, ok := params.(*sdk.CallToolParams); ok && call.Arguments != nil {
		changes["arguments"] = call.Arguments
	}
	if meta := params.GetMeta(); len(meta) > 0 {
		changes["_meta"] = meta
	}
	changed, err := encodeObject(changes)
	fields := r.fields.without()
	maps.Copy(fields, changed)
	return fields, err
}

// protocolMeta returns the entries that every request carries from 2026-07-28 on.
func (r *request) protocolMeta() sdk.Meta {
	meta := sdk.Meta{}
	for key, value := range r.params.GetMeta() {
		if strings.HasPrefix(key, "io.modelcontextprotocol/") {
			meta[key] = value
		}
	}
	return meta
}

// beginAttempt returns the attempt's number, from 1.
func (r *request) beginAttempt() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.attempts++
	r.last = reply{}
	return r.attempts
}

func (r *request) keepReply(attempt int, got reply) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if attempt == r.attempts {
		r.last = got
	}
}

func (r *request) lastReply() reply {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.last
}

func (r *request) callerHasLeft() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

func encodeObject(value any) (object, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	var o object
	err = json.Unmarshal(encoded, &o)
	return o, err
}

// without returns a copy of o, never nil, that lacks the named members.
func (o object) without(names ...string) object {
	rest := make(object, len(o))
	maps.Copy(rest, o)
	for _, name := range names {
		delete(rest, name)
	}
	return rest
}

func (o object) encode() json.RawMessage {
	encoded, _ := json.Marshal(o) // every member was decoded from JSON
	return encoded
}
