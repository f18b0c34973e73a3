package proxy

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/internal/conn"
	"github.com/mcpretry/mcpretry/internal/proxy/upstream"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

// A request is a host's request that has no answer yet.
type request struct {
	rpc.Message
	host    *Host
	tool    string   // as the host names it, or empty if the request is no tool call
	token   rpc.JSON // for progress, if the host wants it
	version string   // of the protocol, if the request declares one
	header  http.Header
	notify  func(rpc.Message)
	arrived time.Time
	// sentToken is the token that the server is given for progress.
	sentToken rpc.JSON

	ctx    context.Context // holds the request
	cancel context.CancelCauseFunc
	place  *place
	// heard has what each server's losses.heard was when the request came.
	heard    map[*losses]int
	loss     atomic.Pointer[loss]
	progress progress
	// For a host without a session, forPerson is the proxy's question and personSaid the answer.
	forPerson, personSaid rpc.JSON
	// ifUndelivered is set once the request has succeeded as a write; see [engine.OnSuccess].
	ifUndelivered func()
}

type requestKey struct{}

// requestOf returns the request that a client is sending.
func requestOf(ctx context.Context) *request { return ctx.Value(requestKey{}).(*request) }

func (h *Host) newRequest(m rpc.Message, post Post) *request {
	meta := m.Params.Get("_meta")
	r := &request{Message: m, host: h, token: meta.Get("progressToken"), header: post.Header, notify: post.Notify, arrived: time.Now()}
	r.version = meta.Get(mcp.MetaKeyProtocolVersion).Text()
	r.ctx, r.cancel = context.WithCancelCause(context.WithValue(h.lifetime, requestKey{}, r))
	if m.Method == rpc.CallTool {
		r.tool = m.Params.Get("name").Text()
		r.takePersonsAnswer()
	}
	if r.sentToken = r.token; r.token != "" && h.shared {
		// Hosts that share a child may choose the same token, and would get each other's progress.
		r.sentToken = rpc.Encode(conn.OwnToken + rand.Text())
		r.Params = r.Params.WithMeta("progressToken", r.sentToken)
	}
	return r
}

// lineUp gives a request for a backend its place among the host's others.
func (r *request) lineUp(b *backend) {
	// Hosts without a session have no order among them.
	if !r.host.shared && r.Method != rpc.Ping && !r.isHandshake() {
		r.place = b.line.join()
	}
	r.heard = map[*losses]int{}
	for ; b != nil; b = b.fallback {
		r.heard[&b.losses] = b.losses.heard()
	}
}

func (r *request) isCancelled() bool {
	_, cancelled := errors.AsType[upstream.Cancellation](context.Cause(r.ctx))
	return cancelled
}

// isStateless reports whether the request declares a protocol version that has no sessions.
func (r *request) isStateless() bool { return rpc.IsStateless(r.version) }

func (r *request) isHandshake() bool { return r.Method == rpc.Initialize && !r.isStateless() }

// success answers with a result of the proxy's own making.
func (r *request) success(result rpc.JSON) rpc.Message {
	if r.isStateless() {
		result = result.With("resultType", rpc.Encode("complete"))
	}
	return rpc.Success(r.ID, result)
}

// list answers with a whole list of the proxy's own making.
func (r *request) list(result rpc.JSON) rpc.Message {
	if r.isStateless() {
		result = uncached(result)
	}
	return r.success(result)
}

func uncached(result rpc.JSON) rpc.JSON {
	return result.With("ttlMs", "0").With("cacheScope", rpc.Encode("private"))
}

// failure answers any failed request but a tool call: with the server's own error if it gave one.
func (r *request) failure(outcome client.Outcome, cause error) rpc.Message {
	if refusal, refused := errors.AsType[*rpc.Refusal](cause); refused {
		return rpc.Message{ID: r.ID, Error: refusal.JSON}
	}
	return rpc.Failure(r.ID, jsonrpc.CodeInternalError, modelText(outcome))
}

// reportProgress passes on a server's progress with the request.
func (r *request) reportProgress(m rpc.Message) {
	if r.token == "" {
		return // the client asked for it, to time the server's silence
	}
	// The lock is held while sending, so that the order is that of the numbers.
	r.progress.mu.Lock()
	defer r.progress.mu.Unlock()
	if params, ok := r.progress.next(m.Params); ok {
		m.Params = params.With("progressToken", r.token)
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
func (p *progress) next(params rpc.JSON) (rpc.JSON, bool) {
	done, err := strconv.ParseFloat(string(params.Get("progress")), 64)
	if err != nil {
		return params, !p.retried
	}
	if p.retried {
		if done += p.offset; done <= p.highest {
			return "", false
		}
		params = params.With("progress", rpc.Encode(done))
		if total, err := strconv.ParseFloat(string(params.Get("total")), 64); err == nil && total > 0 {
			params = params.With("total", rpc.Encode(total+p.offset))
		}
	}
	p.reported, p.highest = true, max(p.highest, done)
	return params, true
}

// noteUndelivered sees to it that a repeat is told of the request's success, if it had one.
func (r *request) noteUndelivered() {
	if r.ifUndelivered != nil {
		r.ifUndelivered()
	}
}
