package proxy

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/internal/proxy/upstream"
	"github.com/mcpretry/mcpretry/internal/rpc"
	"github.com/mcpretry/mcpretry/internal/workers"
)

const (
	// tellTimeout is how long a message that is owed no answer has to reach its server.
	tellTimeout = 30 * time.Second
	// answerPatience is how long Close leaves the servers running for the last answers.
	answerPatience = time.Second
)

// A Host is one host's connection to the proxy. It is safe for concurrent use.
type Host struct {
	proxy     *Proxy
	shared    bool
	outbox    outbox
	questions questions
	// A message from the host has room in taken until it is dealt with, and a request until its
	// answer has been read. An answer has room in unread meanwhile.
	taken, unread *Room

	lifetime context.Context // carries the run
	end      context.CancelCauseFunc
	workers  sync.WaitGroup

	greeting   sync.Mutex // guards the next two, and is held while the backends are replaced
	lineup     lineup
	calledTool bool // through this lineup

	mu      sync.Mutex
	closed  bool
	open    map[*request]bool
	byID    map[string]*request // empty for a shared host, whose IDs may collide
	byToken map[string]*request
	// cancelled has the open tool calls that the host has given up on. Each channel is closed
	// when its call has ended.
	cancelled map[*request]chan struct{}

	// wasSentToHandshake means that the proxy has answered server/discover in a server's place, as
	// it does during a sign-in.
	wasSentToHandshake atomic.Bool
	// isGone means that a message could not be written to the host.
	isGone atomic.Bool
}

// A Post is a frame from a host, and the way back.
type Post struct {
	rpc.Frame
	// Header is the host's own Mcp-Param headers, or nil if its transport has none.
	Header http.Header
	// Notify is given the messages that belong to the frame's requests.
	Notify func(rpc.Message)
	// Answer is called exactly once, with an answer for each request that the host has not
	// cancelled. There may be none.
	Answer func([]rpc.Message)
}

func (p *Proxy) newHost(ctx context.Context, send func(rpc.Message)) *Host {
	h := &Host{proxy: p, open: map[*request]bool{}, byID: map[string]*request{}, byToken: map[string]*request{}}
	h.cancelled = map[*request]chan struct{}{}
	h.outbox.deliver, h.questions.open = send, map[rpc.JSON]question{}
	h.taken, h.unread = NewRoom(maxOpen, maxOpenBytes), NewRoom(maxOpen, maxOpenBytes)
	h.lifetime, h.end = context.WithCancelCause(ctx)
	return h
}

// Take starts work on a frame, and does not wait for the answers, though it may for room.
// The end of ctx cancels the frame's requests.
func (h *Host) Take(ctx context.Context, post Post) {
	answers := newAnswers(post)
	if answers.awaited == 0 {
		defer post.Answer(post.Refusals)
	}
	for _, m := range post.Messages {
		switch {
		case m.IsRequest():
			h.begin(ctx, h.newRequest(m, post), answers.add)
		case m.IsResponse():
			if asked, ok := h.questions.take(m.ID); ok {
				asked.answer(m)
			}
		default:
			h.notify(m)
		}
	}
}

// begin sees to it that done is called once, with the request's answer or with nil.
func (h *Host) begin(ctx context.Context, r *request, done func(*rpc.Message)) {
	if refusal := h.admit(r); refusal != nil {
		r.cancel(nil)
		done(refusal)
		return
	}
	stop := context.AfterFunc(ctx, func() { r.cancel(upstream.Cancellation{}) })
	// A host may send its next request without waiting for the answer to its handshake, so
	// the backends are chosen in the order of arrival.
	servers := h.lineupFor(r)
	b := servers.backendFor(r)
	if b != nil {
		r.lineUp(b)
	}

	go func() {
		defer h.workers.Done()
		defer h.taken.Leave(r.Message)
		r.place.await(r.ctx)
		h.awaitCancelled(r)
		answer := servers.answer(r, b)
		if answer.Error != "" {
			answer.Error = h.proxy.hide(answer.Error)
		}
		isCancelled := r.isCancelled()
		r.place.sent()
		stop()
		if isCancelled {
			// This comes first, because forget lets the repeats go.
			r.noteUndelivered()
		}
		h.forget(r)
		if isCancelled {
			done(nil) // as the protocol asks
		} else {
			h.unread.occupy(h.lifetime, answer, func() { done(&answer) })
			if h.isGone.Load() {
				r.noteUndelivered()
			}
		}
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

// answer answers a request. B is the one backend that it is for, or nil.
func (l lineup) answer(r *request, b *backend) rpc.Message {
	switch {
	case r.Method == rpc.Ping && !r.isStateless():
		return b.ping(r)
	case r.Method == rpc.CallTool:
		return l.callTool(r, b)
	case len(l.offered) > 1:
		return l.merged(r)
	default:
		return b.relay(r)
	}
}

// admit counts a request as open, or returns its refusal.
func (h *Host) admit(r *request) (refusal *rpc.Message) {
	if !h.taken.Enter(r.Message, roomPatience) {
		return new(rpc.Failure(r.ID, jsonrpc.CodeInternalError, "Too many requests are open. This one was not sent."))
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.closed:
		refusal = new(rpc.Failure(r.ID, jsonrpc.CodeInternalError, "The proxy is shutting down. The request was not sent."))
	case h.byID[r.ID.Key()] != nil:
		refusal = new(rpc.Failure(r.ID, jsonrpc.CodeInvalidRequest, "An open request has the same ID. This one was not sent."))
	}
	if refusal != nil {
		h.taken.Leave(r.Message)
		return refusal
	}
	h.workers.Add(1)
	h.open[r] = true
	if !h.shared {
		h.byID[r.ID.Key()] = r
	}
	if r.token != "" {
		h.byToken[r.sentToken.Key()] = r
	}
	return nil
}

func (h *Host) forget(r *request) {
	r.cancel(nil)
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.open, r)
	delete(h.byID, r.ID.Key())
	if token := r.sentToken.Key(); h.byToken[token] == r {
		delete(h.byToken, token)
	}
	if ended := h.cancelled[r]; ended != nil {
		close(ended)
		delete(h.cancelled, r)
	}
}

// notify takes in a host's notification.
func (h *Host) notify(m rpc.Message) {
	switch m.Method {
	case rpc.Initialized:
		// Each session's handshake has sent its own.
	case rpc.Cancelled:
		h.cancel(m.Params)
	default:
		for _, b := range h.currentLineup().backends {
			// A server that is away will start afresh, and has missed nothing.
			if session := b.session.Load(); session != nil {
				h.tell(b, session.server, m, func() {})
			}
		}
	}
}

// cancel ends the request that a host's cancellation names, if that is still open.
func (h *Host) cancel(params rpc.JSON) {
	h.mu.Lock()
	defer h.mu.Unlock()
	r := h.byID[params.Get("requestId").Key()]
	if r == nil || r.isHandshake() {
		return
	}
	r.cancel(upstream.Cancellation{Params: params})
	if r.tool != "" && h.cancelled[r] == nil {
		h.cancelled[r] = make(chan struct{})
	}
}

// tell sends a server a message that is owed no answer. JSON-RPC has no way to report its loss.
func (h *Host) tell(b *backend, server *upstream.Conn, m rpc.Message, told func()) {
	if !h.taken.Enter(m, roomPatience) {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		h.taken.Leave(m)
		return
	}
	place := b.line.join()
	h.workers.Go(func() {
		defer h.taken.Leave(m)
		defer place.sent()
		// Those ahead of an answer may be waiting for it.
		if !m.IsResponse() {
			place.await(h.lifetime)
		}
		ctx, cancel := context.WithTimeout(h.lifetime, tellTimeout)
		defer cancel()
		if server.Send(ctx, m) == nil {
			told()
		}
	})
}

// NoteGone says that a message could not be written to the host, which will thus hear no answer.
func (h *Host) NoteGone() { h.isGone.Store(true) }

// Drain refuses further requests, and waits until the open ones are answered or ctx ends.
func (h *Host) Drain(ctx context.Context) {
	h.mu.Lock()
	h.closed = true
	for r := range h.open {
		if r.Method == rpc.Listen { // which would never end by itself
			r.cancel(client.ErrClosed)
		}
	}
	h.mu.Unlock()

	workers.Until(ctx, h.workers.Wait)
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
	deliver func([]rpc.Message)

	mu       sync.Mutex
	awaited  int
	gathered []rpc.Message
}

// newAnswers counts the requests beforehand, so that the last one to end delivers. Were that left to
// the reader of the frame, it could block on a host that reads only once it has finished writing.
func newAnswers(post Post) *answers {
	a := &answers{deliver: post.Answer, gathered: post.Refusals}
	for _, m := range post.Messages {
		if m.IsRequest() {
			a.awaited++
		}
	}
	return a
}

func (a *answers) add(answer *rpc.Message) {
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
