package serve

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpretry/mcpretry/internal/proxy"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

// A session is one host's, over HTTP.
type session struct {
	id      string
	host    *proxy.Host
	version atomic.Value // the string that the handshake settled on

	// These belong to sessions, under its lock.
	users     int // the HTTP requests that are open
	idleSince time.Time
	expiry    *time.Timer

	mu      sync.Mutex
	replies []*reply // to the open requests
	watcher *reply   // to the host's GET, or nil
	backlog []rpc.Message
	ended   bool
}

func (s *session) allowsVersion(version string) bool {
	return version == "" || version == s.version.Load() || slices.Contains(rpc.SessionVersions(), version)
}

// post serves a frame. In a session, hanging up does not cancel a request.
func (s *session) post(w http.ResponseWriter, r *http.Request, frame rpc.Frame) {
	out := newReply(r)
	if slices.ContainsFunc(frame.Messages, rpc.Message.IsRequest) {
		s.attach(out, func() { s.replies = append(s.replies, out) })
		defer s.detach(out)
	}
	s.host.Take(context.Background(), proxy.Post{Frame: frame, Answer: out.answer, Notify: func(m rpc.Message) {
		if !out.send(m) {
			s.send(m)
		}
	}})
	out.write(w, r, frame)
}

// watch serves the stream on which a host hears what belongs to no request. A new one takes the
// place of the last, which may be dead without anyone having noticed.
func (s *session) watch(w http.ResponseWriter, r *http.Request) {
	out := newReply(r)
	s.attach(out, func() {
		s.endWatcher()
		if s.watcher = out; s.ended {
			s.endWatcher()
		}
	})
	defer s.detach(out)
	out.write(w, r, rpc.Frame{})
}

// attach calls register, and gives a new reply the messages that had no way to the host.
func (s *session) attach(out *reply, register func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	register()
	s.backlog = slices.DeleteFunc(s.backlog, out.send)
}

func (s *session) detach(out *reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replies = slices.DeleteFunc(s.replies, func(other *reply) bool { return other == out })
	if s.watcher == out {
		s.watcher = nil
	}
}

func (s *session) endWatcher() {
	if s.watcher != nil {
		s.watcher.answer(nil)
		s.watcher = nil
	}
}

// send sends a message that is not known to belong to a request.
func (s *session) send(m rpc.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A child does not say which call a question or a log line is about. On an open request's
	// stream it keeps its place ahead of the answer, and reaches a host that has no other.
	ways := slices.Clone(s.replies)
	switch {
	case s.watcher == nil:
	case m.IsRequest(), m.Method == "notifications/message":
		ways = append(ways, s.watcher)
	default:
		ways = slices.Insert(ways, 0, s.watcher)
	}
	for _, out := range ways {
		if out.send(m) {
			return
		}
	}
	s.backlog = proxy.WithBacklog(s.backlog, m)
}

func (s *session) close() {
	s.mu.Lock()
	s.ended = true
	s.endWatcher()
	s.mu.Unlock()
	s.host.Close()
}
