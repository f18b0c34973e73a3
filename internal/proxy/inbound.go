package proxy

import (
	"cmp"
	"context"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/mcpretry/mcpretry/internal/conn"
	"github.com/mcpretry/mcpretry/internal/proxy/upstream"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

// This file is the way from a server to its host, for all but answers.

// maxQuestions bounds the servers' requests that a host has yet to answer.
const maxQuestions = 1000

// Receive implements [upstream.Host].
func (s *session) Receive(from *upstream.Conn, m rpc.Message) { s.receive(from, m, nil) }

// AwaitRoom implements [upstream.Host].
func (s *session) AwaitRoom(ctx context.Context) {
	s.backend.host.unread.occupy(ctx, rpc.Message{}, func() {})
}

// receive takes in a server's request or notification. R is the request that it belongs to, or
// nil if the transport could not tell.
func (s *session) receive(from *upstream.Conn, m rpc.Message, r *request) {
	h := s.backend.host
	if m.Method == rpc.Progress && !m.IsRequest() {
		token := m.Params.Get("progressToken")
		if r = cmp.Or(r, h.withToken(token)); r != nil {
			r.reportProgress(m)
			return
		}
		// Any other is passed on, since a task reports progress after its request is answered.
		if strings.HasPrefix(token.Text(), conn.OwnToken) {
			return
		}
	}
	switch m, ok := s.forHost(from, m); {
	case ok && r != nil:
		r.notify(m)
	case ok:
		h.outbox.send(m)
	}
}

func (h *Host) withToken(token rpc.JSON) *request {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.byToken[token.Key()]
}

// forHost returns a server's message as the host is to get it, if it is to.
func (s *session) forHost(from *upstream.Conn, m rpc.Message) (_ rpc.Message, ok bool) {
	switch h := s.backend.host; {
	case m.IsRequest() && h.shared:
		from.Tell(rpc.Failure(m.ID, jsonrpc.CodeMethodNotFound, "the host has no session, and so takes no requests"))
		return m, false
	case m.IsRequest():
		id, told := m.ID, func() {}
		if m.Method == "roots/list" {
			s.asksForRoots.Store(true)
			told = s.noteRoots
		}
		asked := question{conn: from, id: id, answer: func(answer rpc.Message) {
			answer.ID = id
			h.tell(s.backend, from, answer, told)
		}}
		if m.ID, ok = h.questions.ask(from.Lifetime(), asked, h.outbox.send); !ok {
			from.Tell(rpc.Failure(id, jsonrpc.CodeInternalError, "the host has too many requests to answer"))
		}
		return m, ok
	case m.Method == rpc.Cancelled:
		return h.questions.withdraw(from, m)
	default:
		// Of several servers only the tools are offered.
		isAboutOthers := strings.HasPrefix(m.Method, "notifications/resources/") || strings.HasPrefix(m.Method, "notifications/prompts/")
		return m, !isAboutOthers || !h.proxy.merges()
	}
}

// questions are the requests that the host has yet to answer. They get new IDs,
// because each server numbers its own, and starts again when it restarts.
type questions struct {
	mu     sync.Mutex
	lastID int
	open   map[rpc.JSON]question
}

type question struct {
	// The connection and the ID are the server's, and absent if the proxy asks.
	conn    *upstream.Conn
	id      rpc.JSON
	answer  func(rpc.Message)
	unwatch func() bool
}

// ask returns a question's new ID, unless too many are open. If ctx ends before the answer,
// send is given the question's cancellation.
func (q *questions) ask(ctx context.Context, asked question, send func(rpc.Message)) (id rpc.JSON, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.open) >= maxQuestions {
		return "", false
	}
	q.lastID++
	id = rpc.Encode(q.lastID)
	asked.unwatch = context.AfterFunc(ctx, func() {
		if _, ok := q.take(id); ok {
			send(rpc.Message{Method: rpc.Cancelled, Params: rpc.JSON(`{"reason":"whoever asked has gone away"}`).With("requestId", id)})
		}
	})
	q.open[id] = asked
	return id, true
}

func (q *questions) take(id rpc.JSON) (question, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	asked, ok := q.open[id]
	if ok {
		delete(q.open, id)
		asked.unwatch()
	}
	return asked, ok
}

// withdraw returns a server's cancellation under the ID that the host knows.
func (q *questions) withdraw(from *upstream.Conn, m rpc.Message) (rpc.Message, bool) {
	id := q.find(from, m.Params.Get("requestId").Key())
	_, ok := q.take(id)
	m.Params = m.Params.With("requestId", id)
	return m, ok
}

func (q *questions) find(from *upstream.Conn, key string) rpc.JSON {
	q.mu.Lock()
	defer q.mu.Unlock()
	for id, asked := range q.open {
		if asked.conn == from && asked.id.Key() == key {
			return id
		}
	}
	return ""
}

// An outbox sends a host the messages that belong to none of its requests. A server's
// handshake is over before the host's, so what it says meanwhile is held.
type outbox struct {
	deliver func(rpc.Message)

	mu      sync.Mutex
	holding bool
	held    []rpc.Message
}

func (o *outbox) send(m rpc.Message) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.holding {
		o.held = WithBacklog(o.held, m)
	} else {
		o.deliver(m)
	}
}

func (o *outbox) hold() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.holding = true
}

func (o *outbox) release() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, m := range o.held {
		o.deliver(m)
	}
	o.holding, o.held = false, nil
}
