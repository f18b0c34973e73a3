package delivery

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mcpretry/mcpretry/internal/rpc"
)

// An Observer follows what servers send on one transport, and passes it on to the
// attempts that it concerns. go-sdk shows these messages only to the handlers of
// the user's own client.
//
// A channel tells apart the sessions that share a transport.
type Observer struct {
	toolChanges atomic.Uint64
	newSessions atomic.Uint64 // see [Observer.NewSession]

	mu        sync.Mutex
	open      map[*Attempt]address   // with its progress token, which may be empty
	byToken   map[address][]*Attempt // only those that have a token
	questions map[address][]*Attempt // by request ID: who waits for the client's answer
}

// An address is a progress token or a request's ID, as JSON, on one channel.
type address struct{ channel, value string }

// follow starts to watch for an attempt's messages, until it ends.
func (o *Observer) follow(a *Attempt, channel string) {
	token := address{channel, progressToken(a.plan)}
	o.mu.Lock()
	defer o.mu.Unlock()
	if _, known := o.open[a]; !known && a.attach(o) {
		o.add(a, token)
	}
}

// add needs o.mu to be held.
func (o *Observer) add(a *Attempt, token address) {
	if o.open == nil {
		o.open, o.byToken, o.questions = map[*Attempt]address{}, map[address][]*Attempt{}, map[address][]*Attempt{}
	}
	o.open[a] = token
	if token.value != "" {
		o.byToken[token] = append(o.byToken[token], a)
	}
}

// attach reports whether the attempt will tell o when it ends.
func (a *Attempt) attach(o *Observer) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.over || a.observer != nil {
		return false
	}
	a.observer = o
	a.cleanups = append(a.cleanups, func() { o.forget(a) })
	return true
}

func progressToken(plan Plan) string {
	if plan.Params == nil {
		return ""
	}
	if token := plan.Params.GetMeta()["progressToken"]; token != nil {
		return rpc.Encode(token).Key()
	}
	return ""
}

func (o *Observer) forget(a *Attempt) {
	o.mu.Lock()
	defer o.mu.Unlock()
	remove(o.byToken, o.open[a], a)
	for id := range o.questions {
		remove(o.questions, id, a)
	}
	delete(o.open, a)
}

func remove(lists map[address][]*Attempt, key address, a *Attempt) {
	lists[key] = slices.DeleteFunc(lists[key], func(other *Attempt) bool { return other == a })
	if len(lists[key]) == 0 {
		delete(lists, key)
	}
}

// received takes in a request or a notification from the server. Owner is the
// attempt on whose own stream it came, or nil if the stream is shared.
func (o *Observer) received(channel string, owner *Attempt, m rpc.Message) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch m.Method {
	case "notifications/tools/list_changed":
		o.toolChanges.Add(1)
	case rpc.Progress:
		concerned := o.byToken[address{channel, m.Params.Get("progressToken").Key()}]
		if owner != nil {
			concerned = []*Attempt{owner}
		}
		for _, a := range concerned {
			a.progressed()
		}
	case "elicitation/create", "sampling/createMessage":
		o.ask(address{channel, m.ID.Key()}, owner)
	case rpc.Cancelled:
		o.closeQuestion(address{channel, m.Params.Get("requestId").Key()})
	}
}

// ask notes a question. On a shared stream nothing says which call it is for, so
// it counts for all that are open.
func (o *Observer) ask(id address, owner *Attempt) {
	concerned := maps.Keys(o.open)
	if owner != nil {
		concerned = slices.Values([]*Attempt{owner})
	}
	for a := range concerned {
		if token, open := o.open[a]; open && token.channel == id.channel {
			a.questionAsked()
			o.questions[id] = append(o.questions[id], a)
		}
	}
}

// answered notes that the client has answered the server's request.
func (o *Observer) answered(channel string, id rpc.JSON) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closeQuestion(address{channel, id.Key()})
}

func (o *Observer) closeQuestion(id address) {
	for _, a := range o.questions[id] {
		a.questionClosed()
	}
	delete(o.questions, id)
}
