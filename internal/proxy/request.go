package proxy

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"sync"

	"github.com/mcpretry/mcpretry/internal/proxy/wire"
)

// A request is a host's request that has no answer yet.
type request struct {
	wire.Message
	params wire.Object     // Params, split
	tool   string          // as the host names it, or empty if the request is no tool call
	token  json.RawMessage // for progress, or nil
	header http.Header
	notify func(wire.Message)

	ctx    context.Context
	cancel context.CancelCauseFunc

	progress progress
}

func newRequest(m wire.Message, post Post) *request {
	params := wire.ParseObject(m.Params)
	r := &request{Message: m, params: params, token: params.Object("_meta").Get("progressToken"), header: post.Header, notify: post.Notify}
	if m.Method == wire.CallTool {
		r.tool = params.String("name")
	}
	return r
}

// isStateless reports whether the request declares a protocol version that has no sessions.
func (r *request) isStateless() bool { return wire.IsStateless(wire.VersionIn(r.params)) }

func (r *request) isHandshake() bool { return r.Method == wire.Initialize && !r.isStateless() }

// success answers with a result of the proxy's own making.
func (r *request) success(result wire.Object) wire.Message {
	if r.isStateless() {
		result = result.With("resultType", wire.JSON("complete"))
	}
	return wire.Success(r.ID, result.JSON())
}

// list answers with a whole list of the proxy's own making.
func (r *request) list(name string, items []json.RawMessage) wire.Message {
	result := wire.Object{}.With(name, wire.Array(items))
	if r.isStateless() {
		result = uncached(result)
	}
	return r.success(result)
}

func uncached(result wire.Object) wire.Object {
	return result.With("ttlMs", wire.JSON(0)).With("cacheScope", wire.JSON("private"))
}

// reportProgress passes on a server's progress with the request.
func (r *request) reportProgress(m wire.Message) {
	if r.token == nil {
		return // the client asked for it, to time the server's silence
	}
	// The lock is held while sending, so that the order is that of the numbers.
	r.progress.mu.Lock()
	defer r.progress.mu.Unlock()
	if params, ok := r.progress.next(wire.ParseObject(m.Params)); ok {
		m.Params = params.With("progressToken", r.token).JSON()
		r.notify(m)
	}
}

// A progress keeps a request's progress rising, as the protocol demands, although each attempt
// counts from its own start. A later attempt counts on from where the host last saw it.
type progress struct {
	mu       sync.Mutex
	reported bool
	highest  float64
	retried  bool // since progress was first reported
	offset   float64
}

func (p *progress) beginAttempt() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.retried, p.offset = p.reported, p.highest
}

// next returns a report as the host is to see it, or false if it would not rise.
func (p *progress) next(params wire.Object) (wire.Object, bool) {
	done, err := strconv.ParseFloat(string(params.Get("progress")), 64)
	if err != nil {
		return params, !p.retried
	}
	if p.retried {
		if done += p.offset; done <= p.highest {
			return nil, false
		}
		params = params.With("progress", wire.JSON(done))
		if total, err := strconv.ParseFloat(string(params.Get("total")), 64); err == nil && total > 0 {
			params = params.With("total", wire.JSON(total+p.offset))
		}
	}
	p.reported, p.highest = true, max(p.highest, done)
	return params, true
}
