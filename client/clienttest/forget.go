package clienttest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// ForgetSessions makes the server forget its HTTP sessions, while connections stay
// open, calls in flight finish and new sessions work. From then on answer meets
// every request on a forgotten session but the DELETE that closes it:
//
//   - the zero Step is a 404, as the specification asks;
//   - [Status] and [Handle] give any other HTTP answer;
//   - [Reject], [Fail] and [Reply] answer under a 200;
//   - [Hang] is a wedged bridge.
//
// Such a request runs no tool, uses up no step of a script and is not recorded.
// There are sessions only if [Options.ProtocolVersion] is before 2026-07-28.
func (s *Server) ForgetSessions(answer Step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.generation++
	s.forgotten = answer.last()
	s.closeForgottenLocked()
}

// newSessionID puts the generation in the ID, so that forgetting any number of
// sessions takes no memory.
func (s *Server) newSessionID() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.idPrefixLocked() + rand.Text()
}

func (s *Server) idPrefixLocked() string {
	return fmt.Sprint(s.generation, "-")
}

func (s *Server) isForgottenLocked(id string) bool {
	return s.generation > 0 && id != "" && !strings.HasPrefix(id, s.idPrefixLocked())
}

func (s *Server) answerIfForgotten(id string) (answer Step, forgotten bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.forgotten, s.isForgottenLocked(id)
}

// holdSession keeps a session open until release is called, even if it is
// forgotten meanwhile, because go-sdk sends nothing on one that is closing.
func (s *Server) holdSession(id string) (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.posts[id]++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.posts[id]--; s.posts[id] == 0 {
			delete(s.posts, id)
		}
		if s.isForgottenLocked(id) {
			s.closeForgottenLocked()
		}
	}
}

// closeForgottenLocked frees the forgotten sessions that no request holds.
func (s *Server) closeForgottenLocked() {
	if s.life.Err() != nil {
		return
	}
	for session := range s.mcp.Sessions() {
		if id := session.ID(); s.isForgottenLocked(id) && s.posts[id] == 0 {
			// Closing waits for a tool whose client has left.
			s.workers.Go(func() { _ = session.Close() })
		}
	}
}

func (s *Server) serveForgotten(w http.ResponseWriter, req *request, answer Step) {
	if answer.actsOnHTTP() {
		s.actOnHTTP(w, req, answer)
		return
	}
	// Only a call can be answered in JSON-RPC.
	if !answer.answers() || req.message.ID == nil {
		http.Error(w, "session not found", http.StatusNotFound)
		return
	}
	reply := map[string]any{"jsonrpc": "2.0", "id": req.message.ID}
	if answer.err != nil {
		reply["error"] = answer.err
	} else {
		reply["result"] = answer.result
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(reply) // the client may have left
}
