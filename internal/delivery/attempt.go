// Package delivery finds out what became of one send.
//
// An [Attempt] is the context of that send. The transports in this package note
// in it what they see on the wire, and [Attempt.Read] joins those notes with the
// session's result or error into a [Report]. Whatever is not recognised may have
// run.
package delivery

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/authtrace"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

// errIdle is the cause with which the idle clock ends an attempt.
var errIdle = errors.New("the server has been silent for too long")

// A Plan describes a send.
type Plan struct {
	// Method is the MCP method. It is empty for a dial, which makes several requests.
	Method string
	// Params are the request's, and nil for a dial.
	Params mcp.Params
	// Session is the go-sdk session that gets the request, if it is known to be one.
	Session *mcp.ClientSession
	// Timeout bounds the whole send, and Idle each silence within it. Zero or less
	// means no bound.
	Timeout, Idle time.Duration
	// Replaceable means that a lost session will be replaced, so go-sdk need not be
	// told of the loss, which would make it cut off the session's other calls.
	Replaceable bool
	// Wire is where the session keeps what is known of its transport.
	Wire *Wire
	// Tasks is what the transport is to do about MCP's tasks.
	Tasks TaskPlan
}

// An Attempt is the context of one send. Call Start, then End.
type Attempt struct {
	context.Context
	plan  Plan
	token string // for progress, as rpc.JSON.Key gives it, or empty

	mu       sync.Mutex
	over     bool
	cleanups []func()
	seen     exchange
	idle     *time.Timer // nil without an idle timeout
	// The idle clock stands still while the server waits for the client: for the
	// answer to a question, or for the next round of the call.
	questions     map[string]bool // by their IDs
	betweenRounds bool
}

// An exchange is what a transport saw of an attempt.
type exchange struct {
	requests int  // how many times the call was handed to the network
	begun    bool // the tool showed signs of work
	accepted bool // a request was let through to the server
	// discoveryFailed means that a dial's server/discover met a passing fault,
	// which makes go-sdk settle for an older protocol.
	discoveryFailed bool
	redirected      bool // to anywhere
	strayPost       bool // a POST that could not be recognised passed the transport
	sentToSignIn    bool // a redirect led to a sign-in page
	largestEvent    int  // in bytes, on the attempt's own stream

	requestID rpc.JSON // of the latest POST
	// result is that of the latest request, once it has arrived whole.
	result    rpc.JSON
	malformed *rpc.Malformed // the latest request's reply, if that is not valid JSON
	task      *TaskReply

	last httpOutcome
}

// Start makes a the context of a send under parent.
func (a *Attempt) Start(parent context.Context, plan Plan) {
	a.Context, a.plan = parent, plan
	if plan.Params != nil && plan.Params.GetMeta()["progressToken"] != nil {
		a.token = rpc.Encode(plan.Params.GetMeta()["progressToken"]).Key()
	}
	if plan.Timeout > 0 {
		ctx, cancel := context.WithTimeout(a.Context, plan.Timeout)
		a.Context = ctx
		a.atEnd(cancel)
	}
	if plan.Idle > 0 {
		ctx, cancel := context.WithCancelCause(a.Context)
		a.Context = authtrace.OnWait(ctx, a.awaitsPerson)
		a.idle = time.AfterFunc(plan.Idle, func() { cancel(errIdle) })
		a.atEnd(func() {
			a.idle.Stop()
			cancel(nil)
		})
	}
}

// End marks the send as over. go-sdk keeps a context's values for requests that it
// makes long after, and those must not pass for this send.
func (a *Attempt) End() {
	a.mu.Lock()
	a.over = true
	cleanups := a.cleanups
	a.cleanups = nil
	a.mu.Unlock()
	for _, cleanup := range cleanups {
		cleanup()
	}
}

// atEnd calls cleanup when the attempt ends, or now if it has.
func (a *Attempt) atEnd(cleanup func()) {
	a.mu.Lock()
	over := a.over
	if !over {
		a.cleanups = append(a.cleanups, cleanup)
	}
	a.mu.Unlock()
	if over {
		cleanup()
	}
}

// Over reports whether End has been called.
func (a *Attempt) Over() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.over
}

// Plan returns what the attempt was started with.
func (a *Attempt) Plan() Plan { return a.plan }

// DiscoveryFailed reports whether a passing fault made a dial settle for an older
// protocol.
func (a *Attempt) DiscoveryFailed() bool { return a.exchange().discoveryFailed }

type attemptKey struct{}

// Value lets a transport find the attempt in a request's context.
func (a *Attempt) Value(key any) any {
	if key == (attemptKey{}) {
		return a
	}
	return a.Context.Value(key)
}

// From returns the attempt in progress under ctx, or nil.
func From(ctx context.Context) *Attempt {
	if a, ok := ctx.Value(attemptKey{}).(*Attempt); ok && !a.Over() {
		return a
	}
	return nil
}

func (a *Attempt) isDial() bool { return a.plan.Method == "" }

// covers reports whether a request with this method is the attempt's own, and not
// one that go-sdk makes on the side.
func (a *Attempt) covers(method string) bool { return a.isDial() || a.plan.Method == method }

func (a *Attempt) exchange() exchange {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.seen
}

func (a *Attempt) note(change func(*exchange)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change(&a.seen)
}

// signOfLife applies a change and gives the server its whole idle time again.
func (a *Attempt) signOfLife(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
	switch {
	case a.idle == nil, a.over:
	case len(a.questions) > 0, a.betweenRounds:
		a.idle.Stop()
	default:
		a.idle.Reset(a.plan.Idle)
	}
}

// sending notes that a request is about to leave by a transport, and on which of its channels. It
// is a later round if the server took an earlier one and this one continues it.
func (a *Attempt) sending(transport sighting, channel string, continues func() bool) {
	// A dial may try several addresses, and then the last is the session's.
	if a.isDial() || !a.plan.Wire.Seen() {
		a.plan.Wire.seen.Store(new(transport))
	}
	transport.observer.follow(a, channel)
	laterRound := a.exchange().accepted && continues()
	a.signOfLife(func() {
		a.betweenRounds = false
		a.seen.requests++
		a.seen.begun = a.seen.begun || laterRound
		a.seen.last, a.seen.result = httpOutcome{}, ""
	})
}

func (a *Attempt) answered() {
	a.signOfLife(func() { a.betweenRounds = true })
}

// replied takes in the response to the attempt's request, and returns what the session is to see.
func (a *Attempt) replied(reply rpc.Message) rpc.Message {
	a.answered()
	if reply.Error == "" {
		a.note(func(seen *exchange) { seen.accepted, seen.result = true, reply.Result })
		reply.Result = a.editResult(reply.Result)
		return reply
	}
	_, err := reply.Outcome()
	if malformed, _ := errors.AsType[*rpc.Malformed](err); a.noteMalformed(malformed) {
		// go-sdk would end the session over an error that it cannot read.
		return rpc.Failure(reply.ID, rejectedCode, rejectedMessage)
	}
	return reply
}

// noteMalformed reports whether there is a reply to note.
func (a *Attempt) noteMalformed(reply *rpc.Malformed) bool {
	a.note(func(seen *exchange) { seen.malformed = cmp.Or(reply, seen.malformed) })
	return reply != nil
}

func (a *Attempt) progressed() {
	a.signOfLife(func() { a.seen.begun = true })
}

func (a *Attempt) questionAsked(id string) {
	a.progressed()
	a.awaitAnswer(id)
}

// awaitAnswer stops the idle clock until the question with this ID is closed.
func (a *Attempt) awaitAnswer(id string) {
	a.signOfLife(func() {
		if a.questions == nil {
			a.questions = map[string]bool{}
		}
		a.questions[id] = true
	})
}

// questionClosed is no sign of life unless the attempt was waiting for that question.
func (a *Attempt) questionClosed(id string) {
	a.mu.Lock()
	wasOpen := a.questions[id]
	a.mu.Unlock()
	if wasOpen {
		a.signOfLife(func() { delete(a.questions, id) })
	}
}
