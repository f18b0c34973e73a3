package delivery

import (
	"sync"
	"sync/atomic"
)

// A Wire is what one of this package's transports has shown of itself to a session. The zero
// value is that of a session whose requests have passed through neither.
type Wire struct {
	seen atomic.Pointer[sighting]
	// adapter is set if the session is another library's. See [Observer.Follow].
	adapter atomic.Pointer[Observer]
	// taskTools says by a tool's name whether its latest listing lets it run as a task, which
	// go-sdk's types have no room for.
	taskTools sync.Map
}

type sighting struct {
	observer *Observer
	endpoint string
	child    child // nil unless the server is one
}

// A child is a connection to a process of our own.
type child interface{ MayBeBusy() bool }

// IsChild reports whether the server is known to be a process of our own.
func (w *Wire) IsChild() bool { return w.Seen() && w.seen.Load().child != nil }

// MayBeBusy reports whether the server is a child whose silence could be that of one at work.
func (w *Wire) MayBeBusy() bool { return w.IsChild() && w.seen.Load().child.MayBeBusy() }

// Seen reports whether the session's requests pass through one of this package's transports.
func (w *Wire) Seen() bool { return w.seen.Load() != nil }

// ShowsWork reports whether attempts are shown their progress and their rounds.
func (w *Wire) ShowsWork() bool { return w.Seen() || w.adapter.Load() != nil }

// Endpoint names the HTTP endpoint or the child's command, with no secret from a query or an
// argument. It is empty if neither is known.
func (w *Wire) Endpoint() string {
	if seen := w.seen.Load(); seen != nil {
		return seen.endpoint
	}
	return ""
}

// Changes counts the times that another library has replaced its session behind this one,
// and that the server has said its tools have changed.
func (w *Wire) Changes() (sessions, tools uint64) {
	// An adapter outlives its transports, and hears every stream of each.
	if adapter := w.adapter.Load(); adapter != nil {
		return adapter.newSessions.Load(), adapter.toolChanges.Load()
	}
	if seen := w.seen.Load(); seen != nil {
		return 0, seen.observer.toolChanges.Load()
	}
	return 0, 0
}
