package delivery

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/mcpretry/mcpretry/internal/rpc"
)

// An Observer follows what servers send on one transport, and passes it on to the attempts that
// it concerns. go-sdk and mcp-go show these messages only to the handlers of the user's own
// client. The zero value is ready for use.
//
// A channel tells apart the sessions that share a transport.
type Observer struct {
	toolChanges atomic.Uint64
	newSessions atomic.Uint64
	open        sync.Map // each *Attempt that is under way, to its channel
}

// follow watches for an attempt's messages until it ends.
func (o *Observer) follow(a *Attempt, channel string) {
	if _, known := o.open.LoadOrStore(a, channel); !known {
		a.atEnd(func() { o.open.Delete(a) })
	}
}

// Follow is how an adapter for another MCP library has the attempt under ctx shown the messages
// that it reports on channel.
func (o *Observer) Follow(ctx context.Context, channel string) {
	if a := From(ctx); a != nil {
		a.plan.Wire.adapter.Store(o)
		o.follow(a, channel)
	}
}

// NewSession notes that such a library has replaced its session, and so may have other tools.
func (o *Observer) NewSession() { o.newSessions.Add(1) }

// Received takes in a request or a notification from the server. Owner is the attempt on whose
// own stream it came, or nil if the stream is shared.
func (o *Observer) Received(channel string, owner *Attempt, m rpc.Message) {
	switch m.Method {
	case "notifications/tools/list_changed":
		o.toolChanges.Add(1)
	case rpc.Progress:
		token := m.Params.Get("progressToken").Key()
		o.each(channel, owner, func(a *Attempt) {
			if a == owner || token != "" && a.token == token {
				a.progressed()
			}
		})
	case "elicitation/create", "sampling/createMessage":
		// On a shared stream nothing says which call a question is for, so it counts for all.
		o.each(channel, owner, func(a *Attempt) { a.questionAsked(m.ID.Key()) })
	case rpc.Cancelled:
		o.Answered(channel, m.Params.Get("requestId"))
	}
}

// Answered notes that the server no longer waits for the answer to one of its requests.
func (o *Observer) Answered(channel string, id rpc.JSON) {
	o.each(channel, nil, func(a *Attempt) { a.questionClosed(id.Key()) })
}

// each visits the owner of a message, or if that is nil, every attempt on the channel.
func (o *Observer) each(channel string, owner *Attempt, visit func(*Attempt)) {
	if owner != nil {
		visit(owner)
		return
	}
	for a, on := range o.open.Range {
		if on == channel {
			visit(a.(*Attempt))
		}
	}
}
