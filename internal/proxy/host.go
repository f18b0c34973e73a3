package proxy

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/internal/proxy/upstream"
	"github.com/mcpretry/mcpretry/internal/proxy/wire"
)

const (
	// maxOpenRequests bounds a host's requests that have no answer yet.
	maxOpenRequests = 10_000
	// A message that is owed no answer has tellTimeout to reach its server. The host's next
	// message waits tellPatience for that, so that order is kept unless the server is stuck.
	tellTimeout  = 30 * time.Second
	tellPatience = 250 * time.Millisecond
	// answerPatience is how long Close leaves the servers running for the last answers.
	answerPatience = time.Second
)

// A Host is one host's connection to the proxy. It is safe for concurrent use.
type Host struct {
	proxy     *Proxy
	shared    bool
	outbox    outbox
	questions questions

	lifetime context.Context // carries the run
	end      context.CancelCauseFunc
	workers  sync.WaitGroup

	greeting   sync.Mutex // guards the next two, and is held while the backends are replaced
	lineup     lineup
	calledTool bool // through this lineup

	mu      sync.Mutex
	closed  bool
	open    map[*request]bool
	byID    map[string]*request // empty for a shared host, whose IDs and tokens may collide
	byToken map[string]*request
	// cancelled has the open tool calls that the host has given up on. Each channel is closed
	// when its call has ended.
	cancelled map[*request]chan struct{}
}

// A Post is a frame from a host, and the way back.
type Post struct {
	wire.Frame
	// Header is the host's own Mcp-Param headers, or nil if its transport has none.
	Header http.Header
	// Notify is given the messages that belong to the frame's requests.
	Notify func(wire.Message)
	// Answer is called exactly once, with an answer for each request that the host has not
	// cancelled. There may be none.
	Answer func([]wire.Message)
}

func (p *Proxy) newHost(ctx context.Context, send func(wire.Message)) *Host {
	h := &Host{proxy: p, open: map[*request]bool{}, byID: map[string]*request{}, byToken: map[string]*request{}}
	h.cancelled = map[*request]chan struct{}{}
	h.outbox.deliver = send
	h.lifetime, h.end = context.WithCancelCause(ctx)
	return h
}

// Take starts work on a frame, and does not wait for the answers. The end of ctx cancels the
// frame's requests.
func (h *Host) Take(ctx context.Context, post Post) {
	answers := newAnswers(post)
	defer answers.add(nil)
	for _, m := range post.Messages {
		switch {
		case m.IsRequest():
			answers.expect()
			h.begin(ctx, newRequest(m, post), answers.add)
		case m.IsResponse():
			if conn, answer, ok := h.questions.answer(m); ok {
				h.tell(conn, answer)
			}
		default:
			h.notify(m)
		}
	}
}

// begin sees to it that done is called once, with the request's answer or with nil.
func (h *Host) begin(ctx context.Context, r *request, done func(*wire.Message)) {
	r.ctx, r.cancel = context.WithCancelCause(h.lifetime)
	if refusal := h.admit(r); refusal != nil {
		r.cancel(nil)
		done(refusal)
		return
	}
	stop := context.AfterFunc(ctx, func() { r.cancel(upstream.Cancellation{}) })
	// A host may send its next request without waiting for the answer to its handshake, so
	// the backends are chosen in the order of arrival.
	servers := h.lineupFor(r)

	go func() {
		defer h.workers.Done()
		h.awaitCancelled(r)
		answer := new(h.answer(r, servers))
		if _, cancelled := errors.AsType[upstream.Cancellation](context.Cause(r.ctx)); cancelled {
			answer = nil // as the protocol asks
		}
		stop()
		h.forget(r)
		done(answer)
		if r.isHandshake() {
			h.outbox.release()
		}
	}()
}

// awaitCancelled waits for the end of the cancelled calls that r may repeat. A call leaves its
// key and its doubt in the run only as it ends, and a repeat that overtook it would run anew.
func (h *Host) awaitCancelled(r *request) {
	var ends []chan struct{}
	h.mu.Lock()
	for other, ended := range h.cancelled {
		if other.tool == r.tool {
			ends = append(ends, ended)
		}
	}
	h.mu.Unlock()

	for _, ended := range ends {
		select {
		case <-ended:
		case <-r.ctx.Done():
		}
	}
}

func (h *Host) answer(r *request, servers lineup) wire.Message {
	switch {
	case r.Method == wire.Ping && !r.isStateless():
		return ping(r, servers.backends)
	case h.proxy.merges():
		return h.merged(r, servers)
	default:
		return servers.backends[0].relay(r)
	}
}

// admit counts a request as open, or returns its refusal.
func (h *Host) admit(r *request) *wire.Message {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.closed:
		return new(wire.Failure(r.ID, jsonrpc.CodeInternalError, "The proxy is shutting down. The request was not sent."))
	case h.byID[wire.Key(r.ID)] != nil:
		return new(wire.Failure(r.ID, jsonrpc.CodeInvalidRequest, "An open request has the same ID. This one was not sent."))
	case len(h.open) >= maxOpenRequests:
		return new(wire.Failure(r.ID, jsonrpc.CodeInternalError, "Too many requests are open. This one was not sent."))
	}
	h.workers.Add(1)
	h.open[r] = true
	if h.shared {
		return nil
	}
	h.byID[wire.Key(r.ID)] = r
	if r.token != nil {
		h.byToken[wire.Key(r.token)] = r
	}
	return nil
}

func (h *Host) forget(r *request) {
	r.cancel(nil)
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.open, r)
	delete(h.byID, wire.Key(r.ID))
	if token := wire.Key(r.token); h.byToken[token] == r {
		delete(h.byToken, token)
	}
	if ended := h.cancelled[r]; ended != nil {
		close(ended)
		delete(h.cancelled, r)
	}
}

// notify takes in a host's notification.
func (h *Host) notify(m wire.Message) {
	switch m.Method {
	case wire.Initialized:
		// Each session's handshake has sent its own.
	case wire.Cancelled:
		h.cancel(wire.ParseObject(m.Params))
	default:
		for _, b := range h.currentLineup().backends {
			// A server that is away will start afresh, and has missed nothing.
			if session := b.session.Load(); session != nil {
				h.tell(session.Conn(), m)
			}
		}
	}
}

// cancel ends the request that a host's cancellation names, if that is still open.
func (h *Host) cancel(params wire.Object) {
	h.mu.Lock()
	defer h.mu.Unlock()
	r := h.byID[wire.Key(params.Get("requestId"))]
	if r == nil || r.isHandshake() {
		return
	}
	r.cancel(upstream.Cancellation{Params: params})
	if r.tool != "" && h.cancelled[r] == nil {
		h.cancelled[r] = make(chan struct{})
	}
}

// tell sends a server a message that is owed no answer.
func (h *Host) tell(conn *upstream.Conn, m wire.Message) {
	sent := make(chan struct{})
	started := h.start(func() {
		defer close(sent)
		ctx, cancel := context.WithTimeout(h.lifetime, tellTimeout)
		defer cancel()
		_ = conn.Send(ctx, m) // JSON-RPC has no way to report the loss of such a message
	})
	if started {
		select {
		case <-sent:
		case <-time.After(tellPatience):
		}
	}
}

// start runs work in a goroutine that Close waits for, and reports whether it could.
func (h *Host) start(work func()) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.closed {
		h.workers.Go(work)
	}
	return !h.closed
}

// Drain refuses further requests, and waits until the open ones are answered or ctx ends.
func (h *Host) Drain(ctx context.Context) {
	h.mu.Lock()
	h.closed = true
	for r := range h.open {
		if r.Method == wire.Listen { // which would never end by itself
			r.cancel(client.ErrClosed)
		}
	}
	h.mu.Unlock()

	idle := make(chan struct{})
	go func() {
		h.workers.Wait()
		close(idle)
	}()
	select {
	case <-idle:
	case <-ctx.Done():
	}
}

// Close cuts off the open requests, answers them, and ends the host's sessions and children.
func (h *Host) Close() {
	h.end(client.ErrClosed)
	// A host that has stopped reading holds up the answers, but must not keep a child alive.
	ctx, cancel := context.WithTimeout(context.Background(), answerPatience)
	defer cancel()
	h.Drain(ctx)
	h.currentLineup().close()
	h.workers.Wait()
}

// answers gathers the answers to one frame.
type answers struct {
	deliver func([]wire.Message)

	mu       sync.Mutex
	awaited  int
	gathered []wire.Message
}

// newAnswers awaits one add besides those that are expected, for the end of the frame.
func newAnswers(post Post) *answers {
	return &answers{deliver: post.Answer, awaited: 1, gathered: post.Refusals}
}

func (a *answers) expect() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.awaited++
}

func (a *answers) add(answer *wire.Message) {
	a.mu.Lock()
	if answer != nil {
		a.gathered = append(a.gathered, *answer)
	}
	a.awaited--
	isLast := a.awaited == 0
	a.mu.Unlock()
	if isLast {
		a.deliver(a.gathered)
	}
}
