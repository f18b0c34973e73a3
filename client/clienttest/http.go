package clienttest

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// ticketHeader carries a step past go-sdk's handler to the tool.
const ticketHeader = "Clienttest-Ticket"

// ServeHTTP serves streamable HTTP, for use with [httptest.NewServer].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, "the request was cut short", http.StatusBadRequest)
		return
	}
	withBody := func() *http.Request {
		copied := r.Clone(r.Context())
		copied.Body = io.NopCloser(bytes.NewReader(body))
		return copied
	}
	var call struct {
		Method string
		Params struct {
			Name      string
			Arguments json.RawMessage
		}
	}
	if json.Unmarshal(body, &call) != nil || call.Method != "tools/call" {
		s.handler.ServeHTTP(w, withBody())
		return
	}

	step := s.arrive(call.Params.Name, call.Params.Arguments)
	if step.http == nil && !step.hang {
		s.forward(w, withBody(), step)
		return
	}
	if step.runFirst {
		s.forward(httptest.NewRecorder(), withBody(), Step{})
	}
	if step.http != nil {
		step.http.ServeHTTP(w, withBody())
		return
	}
	select {
	case <-r.Context().Done():
	case <-s.closing:
	}
	panic(http.ErrAbortHandler)
}

func (s *Server) forward(w http.ResponseWriter, r *http.Request, step Step) {
	ticket := rand.Text()
	r.Header.Set(ticketHeader, ticket)
	s.mu.Lock()
	s.tickets[ticket] = step
	s.mu.Unlock()
	s.handler.ServeHTTP(w, r)
}

// redeem returns the step that ServeHTTP chose for a call, if it came that way.
func (s *Server) redeem(extra *mcp.RequestExtra) (Step, bool) {
	if extra == nil || extra.Header.Get(ticketHeader) == "" {
		return Step{}, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	ticket := extra.Header.Get(ticketHeader)
	step := s.tickets[ticket]
	delete(s.tickets, ticket) // a later round of the same call finds the zero step
	return step, true
}
