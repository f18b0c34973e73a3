package upstream

import (
	"context"
	"encoding/json"
	"net/http"
	"sync/atomic"
)

// A Request is a host's request as it wrote it, on its way through the client.
type Request struct {
	Method string
	Params json.RawMessage
	// Header is the host's own Mcp-Param headers. Nil means that the proxy writes them.
	Header http.Header
	// OnAttempt, if set, is called before each send.
	OnAttempt func()
	// Related, if set, gets the server's messages that belong to the request.
	Related Handler

	result atomic.Pointer[json.RawMessage]
}

type requestKey struct{}

// In returns a context under which a [Session] sends r for a request of the same method.
func (r *Request) In(ctx context.Context) context.Context {
	return context.WithValue(ctx, requestKey{}, r)
}

// Result returns the latest result as the server wrote it, or nil.
func (r *Request) Result() json.RawMessage {
	if result := r.result.Load(); result != nil {
		return *result
	}
	return nil
}

// requestIn returns the host's request, or nil if the client is making one of its own, as
// when it lists the tools ahead of a call.
func requestIn(ctx context.Context, method string) *Request {
	if r, ok := ctx.Value(requestKey{}).(*Request); ok && r.Method == method {
		return r
	}
	return nil
}
