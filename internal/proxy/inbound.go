package proxy

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/mcpretry/mcpretry/internal/proxy/upstream"
	"github.com/mcpretry/mcpretry/internal/proxy/wire"
)

// This file is the way from a server to its host, for all but answers.

const (
	// maxQuestions bounds the servers' requests that a host has yet to answer.
	maxQuestions = 1000
	// maxHeld bounds the messages that wait for the end of a host's handshake.
	maxHeld = 256
	// ownToken starts the progress tokens that the client or the proxy made up.
	ownToken = "mcpretry-"
)

// fromServer takes in a message that its transport could not tie to a request.
func (h *Host) fromServer(from *upstream.Conn, m wire.Message) {
	if m.Method == wire.Progress && !m.IsRequest() {
		token := wire.ParseObject(m.Params).Get("progressToken")
		h.mu.Lock()
		r := h.byToken[wire.Key(token)]
		h.mu.Unlock()
		if r != nil {
			r.reportProgress(m)
			return
		}
		// Any other is passed on, since a task reports progress after its request is answered.
		if strings.HasPrefix(wire.String(token), ownToken) {
			return
		}
	}
	h.pass(from, m, h.outbox.send)
}

// pass sends a server's request or notification to the host.
func (h *Host) pass(from *upstream.Conn, m wire.Message, send func(wire.Message)) {
	ok := true
	switch {
	case m.IsRequest() && h.shared:
		h.refuse(from, wire.Failure(m.ID, jsonrpc.CodeMethodNotFound, "the host has no session, and so takes no requests"))
		return
	case m.IsRequest():
		var asked wire.Message
		if asked, ok = h.questions.ask(from, m, h.outbox.send); !ok {
			h.refuse(from, wire.Failure(m.ID, jsonrpc.CodeInternalError, "the host has too many requests to answer"))
		}
		m = asked
	case m.Method == wire.Cancelled:
		m, ok = h.questions.withdraw(from, m)
	case h.proxy.merges():
		// Of several servers only the tools are offered.
		ok = !strings.HasPrefix(m.Method, "notifications/resources/") && !strings.HasPrefix(m.Method, "notifications/prompts/")
	}
	if ok {
		send(m)
	}
}

// refuse answers a server's request in the host's place. Writing from the goroutine that
// reads could deadlock with a child that is itself writing.
func (h *Host) refuse(conn *upstream.Conn, refusal wire.Message) {
	h.start(func() {
		ctx, cancel := context.WithTimeout(h.lifetime, answerPatience)
		defer cancel()
		_ = conn.Send(ctx, refusal) // a server that does not listen needs no answer
	})
}

// questions are the servers' requests that the host has yet to answer. They get new IDs,
// because each server numbers its own, and starts again when it restarts.
type questions struct {
	mu     sync.Mutex
	lastID int
	open   map[string]question
}

type question struct {
	conn    *upstream.Conn
	id      json.RawMessage // the server's
	unwatch func() bool
}

// ask returns a request under its new ID, unless too many are open. If the server goes away
// before the answer, send is given the request's cancellation.
func (q *questions) ask(from *upstream.Conn, m wire.Message, send func(wire.Message)) (wire.Message, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.open) >= maxQuestions {
		return m, false
	}
	if q.open == nil {
		q.open = map[string]question{}
	}
	q.lastID++
	id := json.RawMessage(strconv.Itoa(q.lastID))
	q.open[string(id)] = question{from, m.ID, from.AfterEnd(func() {
		if _, ok := q.take(string(id)); ok {
			params := wire.Object{}.With("requestId", id).With("reason", wire.JSON("the server has gone away"))
			send(wire.Message{Method: wire.Cancelled, Params: params.JSON()})
		}
	})}
	m.ID = id
	return m, true
}

func (q *questions) take(id string) (question, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	asked, ok := q.open[id]
	if ok {
		delete(q.open, id)
		asked.unwatch()
	}
	return asked, ok
}

// answer returns a host's answer under the ID that its server knows.
func (q *questions) answer(m wire.Message) (*upstream.Conn, wire.Message, bool) {
	asked, ok := q.take(string(m.ID))
	m.ID = asked.id
	return asked.conn, m, ok
}

// withdraw returns a server's cancellation under the ID that the host knows.
func (q *questions) withdraw(from *upstream.Conn, m wire.Message) (wire.Message, bool) {
	params := wire.ParseObject(m.Params)
	id := q.find(from, wire.Key(params.Get("requestId")))
	_, ok := q.take(id)
	m.Params = params.With("requestId", json.RawMessage(id)).JSON()
	return m, ok
}

func (q *questions) find(from *upstream.Conn, key string) string {
	q.mu.Lock()
	defer q.mu.Unlock()
	for id, asked := range q.open {
		if asked.conn == from && wire.Key(asked.id) == key {
			return id
		}
	}
	return ""
}

// An outbox sends a host the messages that belong to none of its requests. A server's
// handshake is over before the host's, so what it says meanwhile is held.
type outbox struct {
	deliver func(wire.Message)

	mu      sync.Mutex
	holding bool
	held    []wire.Message
}

func (o *outbox) send(m wire.Message) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case !o.holding:
		o.deliver(m)
	case len(o.held) < maxHeld:
		o.held = append(o.held, m)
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
