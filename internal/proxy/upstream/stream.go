package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"syscall"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/proxy/wire"
)

// A stream is a transport on which all of a server's messages come one after another:
// stdio, or the older SSE transport.
type stream struct {
	conn     *Conn
	messages mcp.Connection
	finished chan struct{} // closed when nothing more will be read

	mu      sync.Mutex
	byID    map[string]*waiter
	byToken map[string]*waiter
}

type waiter struct {
	*exchange
	answer chan *jsonrpc.Response
}

func openStream(ctx context.Context, t mcp.Transport, unowned Handler) (*Conn, error) {
	messages, err := t.Connect(ctx)
	if err != nil {
		return nil, err
	}
	c := newConn(unowned)
	s := &stream{conn: c, messages: messages, finished: make(chan struct{}), byID: map[string]*waiter{}, byToken: map[string]*waiter{}}
	c.transport = s
	go s.read()
	return c, nil
}

func (s *stream) call(ctx context.Context, x *exchange) (json.RawMessage, error) {
	w := &waiter{x, make(chan *jsonrpc.Response, 1)}
	defer s.await(w)()
	if err := s.send(ctx, x.Message); errors.Is(err, syscall.EPIPE) {
		// A pipe that has lost its reader took less than the whole request.
		s.conn.end()
		return nil, errUnsent()
	} else if err != nil {
		return nil, err
	}

	select {
	case answer := <-w.answer:
		return resultOf(answer)
	case <-ctx.Done():
	case <-s.finished:
	}
	select {
	case answer := <-w.answer:
		return resultOf(answer)
	default:
		return nil, errLost
	}
}

func resultOf(answer *jsonrpc.Response) (json.RawMessage, error) {
	// Package stdio wraps the errors that it makes up, so only a bare one is the server's.
	if failure, isBare := answer.Error.(*jsonrpc.Error); isBare { //nolint:errorlint // see above
		return nil, Refusal{JSON: wire.JSON(failure), view: *failure}
	}
	if answer.Error == nil && answer.Result == nil {
		return nil, delivery.ErrBadResponse
	}
	return answer.Result, answer.Error
}

// await routes a request's messages to w, until the function that it returns is called.
func (s *stream) await(w *waiter) func() {
	token := wire.Key(w.params.Object("_meta").Get("progressToken"))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byID[string(w.ID)] = w
	if token != "" {
		s.byToken[token] = w
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.byID, string(w.ID))
		if s.byToken[token] == w {
			delete(s.byToken, token)
		}
	}
}

func (s *stream) send(ctx context.Context, m wire.Message) error {
	var value any
	if m.ID != nil {
		value = json.Number(m.ID)
		if m.ID[0] == '"' {
			value = wire.String(m.ID)
		}
	}
	id, err := jsonrpc.MakeID(value)
	if err != nil {
		return err
	}
	if !m.IsResponse() {
		return s.messages.Write(ctx, &jsonrpc.Request{ID: id, Method: m.Method, Params: m.Params})
	}
	response := &jsonrpc.Response{ID: id, Result: m.Result}
	if m.Error != nil {
		failure := &jsonrpc.Error{Code: jsonrpc.CodeInternalError}
		_ = json.Unmarshal(m.Error, failure) // a malformed error is still an error
		response.Error = failure
	}
	return s.messages.Write(ctx, response)
}

func (s *stream) read() {
	defer close(s.finished)
	defer s.conn.end()
	for {
		message, err := s.messages.Read(context.Background())
		if err != nil {
			return
		}
		switch message := message.(type) {
		case *jsonrpc.Response:
			s.answer(message)
		case *jsonrpc.Request:
			m := wire.Message{Method: message.Method, Params: message.Params}
			if message.IsCall() {
				m.ID = wire.JSON(message.ID.Raw())
			}
			if m.Method != "" {
				s.conn.receive(s.ownerOf(m), m)
			}
		}
	}
}

func (s *stream) answer(response *jsonrpc.Response) {
	id := string(wire.JSON(response.ID.Raw()))
	s.mu.Lock()
	defer s.mu.Unlock()
	if w := s.byID[id]; w != nil {
		delete(s.byID, id)
		w.answer <- response
	}
}

// ownerOf returns the request that a message names, or nil.
func (s *stream) ownerOf(m wire.Message) *exchange {
	params := wire.ParseObject(m.Params)
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.byID[string(params.Object("_meta").Get(mcp.MetaKeySubscriptionID))]
	if m.Method == wire.Progress {
		w = s.byToken[wire.Key(params.Get("progressToken"))]
	}
	if w == nil {
		return nil
	}
	return w.exchange
}

func (s *stream) close() {
	_ = s.messages.Close() // a child's exit status is no news by now
	<-s.finished
}
