package clienttest

import (
	"context"
	"time"

	"github.com/mcpretry/mcpretry/internal/session"
)

// Restart drops every session and every connection that Dial made, and waits for
// the tools that are running. Keys, counts and scripts survive, as they would in a
// database.
func (s *Server) Restart() {
	s.crash()
	for open := range s.mcp.Sessions() {
		_ = open.Close() // it is being dropped
	}
}

// Outage takes the server down for the given time, and returns at once. Open
// connections drop, new ones are refused as by a closed port, and the server comes
// back with its sessions forgotten. Keys, counts and scripts survive. A later
// outage replaces an earlier one, so Outage(0) brings the server back.
//
// Behind a listener of the test's own, which the server cannot close, each new
// request has its connection dropped instead.
func (s *Server) Outage(duration time.Duration) {
	s.mu.Lock()
	s.upAt = time.Now().Add(duration)
	s.mu.Unlock()
	s.crash()
	s.ForgetSessions(Step{})
}

func (s *Server) isDown() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Now().Before(s.upAt)
}

// crash cuts off the calls in flight. The connections go first, so that no client
// reads the error that ends its call.
func (s *Server) crash() {
	s.pipes.dropConnections()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endUptime()
	s.uptime, s.endUptime = context.WithCancel(s.life)
}

// untilCrash returns a context that also ends with the next restart, outage or Close.
func (s *Server) untilCrash(ctx context.Context) (context.Context, func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return session.Bind(ctx, s.uptime)
}
