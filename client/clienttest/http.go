package clienttest

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// ticketHeader carries a step past go-sdk's handler to the tool.
	ticketHeader  = "Clienttest-Ticket"
	sessionHeader = "Mcp-Session-Id"
)

// A request is an HTTP request that can be served more than once.
type request struct {
	original *http.Request
	body     []byte
	message  struct {
		ID     json.RawMessage
		Method string
		Params struct {
			Name      string
			Arguments json.RawMessage
		}
	}
}

func (r *request) copy() *http.Request {
	copied := r.original.Clone(r.original.Context())
	copied.Body = io.NopCloser(bytes.NewReader(r.body))
	return copied
}

// ServeHTTP serves streamable HTTP, for use with [httptest.NewServer].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.isDown() {
		panic(http.ErrAbortHandler) // the port is not ours to close
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, "the request was cut short", http.StatusBadRequest)
		return
	}
	req := &request{original: r, body: body}
	isMessage := json.Unmarshal(body, &req.message) == nil

	session := r.Header.Get(sessionHeader)
	if r.Method == http.MethodDelete && session != "" {
		s.serveDelete(w, session)
		return
	}
	if r.Method == http.MethodPost && session != "" {
		defer s.holdSession(session)()
	}
	if answer, forgotten := s.answerIfForgotten(session); forgotten {
		s.serveForgotten(w, req, answer)
		return
	}
	if isMessage && req.message.Method == "tools/call" {
		s.serveCall(w, req)
		return
	}
	s.handler.ServeHTTP(w, req.copy())
}

// serveDelete ends a session, and answers without waiting for its tools. go-sdk's
// client holds a lock while it awaits this answer, and the clock of a synctest bubble
// stands still while any goroutine waits for a lock, so a delay could last for ever.
func (s *Server) serveDelete(w http.ResponseWriter, id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := http.StatusNotFound
	for session := range s.mcp.Sessions() {
		if session.ID() == id && s.life.Err() == nil && !s.isForgottenLocked(id) {
			s.workers.Go(func() { _ = session.Close() }) // its client has left
			status = http.StatusNoContent
		}
	}
	w.WriteHeader(status)
}

func (s *Server) serveCall(w http.ResponseWriter, req *request) {
	step := s.arrive(req.message.Params.Name, req.message.Params.Arguments)
	last := step.last()
	if !last.actsOnHTTP() {
		s.forward(w, req.copy(), step)
		return
	}
	switch {
	case step.next != nil:
		// go-sdk writes the progress, and is muted before it writes an answer.
		stream := &progressWriter{ResponseWriter: w}
		step.stream = stream
		s.forward(stream, req.copy(), step)
		if !stream.muted.Load() {
			return // the call did not get as far as its last step
		}
		clear(w.Header())
	case step.runFirst:
		s.forward(httptest.NewRecorder(), req.copy(), Step{})
	}
	s.actOnHTTP(w, req, last)
}

func (s *Server) actOnHTTP(w http.ResponseWriter, req *request, step Step) {
	if step.http != nil {
		step.http.ServeHTTP(w, req.copy())
		return
	}
	select {
	case <-req.original.Context().Done():
	case <-s.life.Done():
	}
	panic(http.ErrAbortHandler)
}

// forward passes a call to go-sdk, and its step to the tool.
func (s *Server) forward(w http.ResponseWriter, r *http.Request, step Step) {
	ticket := rand.Text()
	r.Header.Set(ticketHeader, ticket)
	s.tickets.Store(ticket, step)
	s.handler.ServeHTTP(w, r)

	// A call that its client gave up on may still be on its way to the tool. Any
	// other has either used its ticket or never will.
	if r.Context().Err() == nil {
		s.tickets.Delete(ticket)
	}
}

// redeem returns the step that ServeHTTP chose for a call, if it came that way.
func (s *Server) redeem(extra *mcp.RequestExtra) (Step, bool) {
	if extra == nil || extra.Header.Get(ticketHeader) == "" {
		return Step{}, false
	}
	stored, _ := s.tickets.LoadAndDelete(extra.Header.Get(ticketHeader))
	step, _ := stored.(Step) // a later round of the same call finds the zero step
	return step, true
}

// A progressWriter passes on a reply until it is muted.
type progressWriter struct {
	http.ResponseWriter
	muted atomic.Bool
}

func (w *progressWriter) WriteHeader(status int) {
	if !w.muted.Load() {
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *progressWriter) Write(p []byte) (int, error) {
	if w.muted.Load() {
		return len(p), nil
	}
	return w.ResponseWriter.Write(p)
}

func (w *progressWriter) Flush() {
	if !w.muted.Load() {
		_ = http.NewResponseController(w.ResponseWriter).Flush() // the client may have left
	}
}
