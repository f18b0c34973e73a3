package engine

import (
	"github.com/mcpretry/mcpretry/internal/conn"
)

// NoteChildRestarted tells a model that a child's state has gone. A call that goes to the child's
// replacement can seem to succeed, as a commit of nothing does.
const NoteChildRestarted = "The server's process ended and was restarted, so whatever state it held in memory for earlier calls is gone, " +
	"such as an open transaction or page. Set that up again before you rely on it."

// maxRunsOnChild bounds how many runs are remembered as having used a child.
const maxRunsOnChild = 10_000

// noteOnRestart returns that note for a model's first success after the child that last served its
// run has been replaced.
func (c *call) noteOnRestart(s *callState) string {
	if !s.last.Succeeded() || s.conn == nil || !s.conn.IsChild() || !c.opts.offersResolve(c.scope) {
		return ""
	}
	// The proxy tells its host by itself, since only it knows what the model had heard when it made a call.
	if isProxys := conn.SessionOf(s.conn.RoundTripper) == nil; isProxys {
		return ""
	}
	current, _ := s.conn.Generation()
	earlier, wasServed := c.childOfRun.Peek(c.scope.run)
	c.childOfRun.Add(c.scope.run, max(earlier, current))
	if wasServed && earlier < current {
		return NoteChildRestarted
	}
	return ""
}
