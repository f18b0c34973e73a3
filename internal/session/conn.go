package session

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/conn"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

const (
	// abandonAfter is how long a send may outlast its context.
	abandonAfter = 50 * time.Millisecond
	// endPatience is how long a session that has failed may take to report its end.
	endPatience = 10 * time.Millisecond
)

// A Conn is one session, and what is known of it.
type Conn struct {
	conn.RoundTripper
	live conn.Live // the same, or nil if its end cannot be seen
	*State
}

// A State is what is known of a session. It does not refer to the session, so it
// can be kept without keeping that alive.
type State struct {
	name    string // that the server gives itself
	version string // of the protocol, or empty if that is not known
	// Set by a Dialer, and zero for a borrowed session:
	owned    bool
	dialTook time.Duration
	number   uint64        // grows with each dial
	trouble  chan struct{} // tells the dialer that condition has worsened

	condition atomic.Int32
	answers   atomic.Uint64 // counts the requests that the session has carried to an answer
	wire      delivery.Wire
	hasListed atomic.Bool            // tools/list has worked on it
	located   atomic.Bool            // see Conn.Locate
	host      atomic.Pointer[string] // see State.watchForHost

	hasCancelled atomic.Bool            // a request on it has ended with its context
	outage       atomic.Pointer[outage] // the latest, if the session is borrowed

	watching sync.Once
	ended    chan struct{} // made by watch; closed when the session has ended

	mu       sync.Mutex
	inFlight int
	started  uint64        // counts the requests
	drained  chan struct{} // made by drain; closed when no request is in flight
	check    *check        // the one that is under way or has failed, or nil
	// strikes counts the Disowned failures since answers was answersAtStrike.
	strikes         int
	answersAtStrike uint64
}

type condition int32

const (
	healthy condition = iota
	suspect           // it has failed a check, but the fault may be the server's
	dead
)

// NewState returns the state of a session that has not been used yet, and that may be nil.
func NewState(session conn.RoundTripper) *State { return new(State).greetedBy(session) }

// greetedBy fills in what the server has said of itself.
func (s *State) greetedBy(session conn.RoundTripper) *State {
	if session == nil {
		return s
	}
	if hello := session.InitializeResult(); hello != nil {
		s.version = hello.ProtocolVersion
		if hello.ServerInfo != nil {
			s.name = hello.ServerInfo.Name
		}
	}
	return s
}

func (s *State) isStateless() bool { return rpc.IsStateless(s.version) }

// NewConn joins a session to what is known of it.
func NewConn(session conn.RoundTripper, state *State) *Conn {
	live, _ := session.(conn.Live)
	return &Conn{session, live, state}
}

// Generation returns two numbers that rise when the server's tools may have changed:
// the count of sessions, and of the changes that the server has announced.
func (s *State) Generation() (session, changes uint64) {
	replaced, changes := s.wire.Changes()
	return s.number + replaced, changes
}

// IsChild reports whether the server is known to be a process of our own.
func (s *State) IsChild() bool { return s.wire.IsChild() }

// Limits bounds one send. Zero or less means no bound.
type Limits struct{ Timeout, Idle time.Duration }

// Send makes one request and says what became of it.
func (c *Conn) Send(ctx context.Context, rules *classify.Rules, params mcp.Params, limits Limits, tasks delivery.TaskPlan) delivery.Report {
	began := time.Now()
	if c.answers.Load() == 0 {
		ctx = c.watchForHost(ctx)
	}
	var rounds *roundCounter
	_, isToolCall := params.(*mcp.CallToolParams)
	if isToolCall {
		params, rounds = c.watchForWork(params, limits)
	}
	attempt := c.start(ctx, params, limits, tasks)
	defer attempt.End()
	timed := limits.Timeout > 0 || limits.Idle > 0
	report := c.Read(attempt, rules, c.Forward(attempt, params, timed))
	if isToolCall && !report.Succeeded() && c.mayHideWork(params, rounds, &report, time.Since(began)) {
		report.Begun = true
	}
	return report
}

func (c *Conn) start(ctx context.Context, params mcp.Params, limits Limits, tasks delivery.TaskPlan) *delivery.Attempt {
	attempt := new(delivery.Attempt)
	attempt.Start(ctx, delivery.Plan{
		Method:      conn.MethodOf(params),
		Params:      params,
		Session:     conn.SessionOf(c.RoundTripper),
		Timeout:     limits.Timeout,
		Idle:        limits.Idle,
		Replaceable: c.owned,
		Wire:        &c.wire,
		Tasks:       tasks,
	})
	return attempt
}

// Forward makes one request under a context that is already an attempt's. If timed,
// it returns when ctx ends even if the session does not.
func (c *Conn) Forward(ctx context.Context, params mcp.Params, timed bool) delivery.Return {
	ticket, ok := c.enter()
	if !ok {
		// The session was replaced after the caller had got it.
		return delivery.Return{Err: delivery.SessionGone()}
	}
	defer c.leave()

	// Promptness costs a goroutine, so it is kept for where it was asked for, and for
	// go-sdk, whose write to a frozen child blocks until the child reads or dies.
	var returned delivery.Return
	if mayBlock := ctx.Done() != nil && conn.SessionOf(c.RoundTripper) != nil; timed || mayBlock {
		returned.Result, returned.Err = c.roundTripPromptly(ctx, params)
	} else {
		returned.Result, returned.Err = c.RoundTrip(ctx, params)
	}
	if returned.Err != nil && ctx.Err() != nil {
		c.hasCancelled.Store(true)
	}
	returned.Alone = returned.Err != nil && c.wasAlone(ticket)
	return returned
}

// Read says what became of an attempt, and notes what that shows of the session.
func (c *Conn) Read(attempt *delivery.Attempt, rules *classify.Rules, returned delivery.Return) delivery.Report {
	if returned.Err == nil {
		c.answers.Add(1)
	}
	if _, ok := returned.Result.(*mcp.ListToolsResult); ok {
		c.hasListed.Store(true)
	}
	return attempt.Read(rules, returned)
}

// enter counts a request as in flight, unless the session is being closed. The
// ticket is 0 if another request is in flight too.
func (s *State) enter() (ticket uint64, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.drained != nil {
		return 0, false
	}
	s.inFlight++
	s.started++
	if s.inFlight > 1 {
		return 0, true
	}
	return s.started, true
}

func (s *State) wasAlone(ticket uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return ticket == s.started
}

func (s *State) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inFlight--
	if s.inFlight == 0 && s.drained != nil {
		close(s.drained)
	}
}

// drain admits no more requests, and returns a channel that is closed once those
// in flight are over. Call it once.
func (s *State) drain() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drained = make(chan struct{})
	if s.inFlight == 0 {
		close(s.drained)
	}
	return s.drained
}

func (s *State) is(c condition) bool { return condition(s.condition.Load()) == c }

// worsen marks the session as suspect or dead. Nothing revives a dead one.
func (s *State) worsen(to condition) {
	if to == dead {
		s.condition.Store(int32(dead))
	} else {
		s.condition.CompareAndSwap(int32(healthy), int32(to))
	}
	select {
	case s.trouble <- struct{}{}:
	default:
	}
}

// hasEnded reports whether the session is over, given what a failure suggests.
func (c *Conn) hasEnded(suspicion delivery.Suspicion) bool {
	switch {
	case c.live == nil:
		return false
	case suspicion == delivery.Ended:
		c.worsen(dead)
	case suspicion == delivery.Broken:
		// Only the session can tell. For one, go-sdk says "connection closed" both
		// after Close and when a healthy server answers -32004.
		select {
		case <-c.watch():
		case <-time.After(endPatience):
		}
	}
	return c.is(dead)
}

// FirstEnded returns the index of the first session that is nil or has ended, or -1.
func FirstEnded(conns []*Conn) int {
	patience, cancel := context.WithTimeout(context.Background(), endPatience)
	defer cancel()
	for _, c := range conns {
		if c != nil {
			c.watch()
		}
	}
	return slices.IndexFunc(conns, func(c *Conn) bool {
		if c == nil || c.is(dead) {
			return true
		}
		select {
		case <-c.watch():
		case <-patience.Done():
		}
		return c.is(dead)
	})
}

// watch returns a channel that is closed when the session has ended. Its goroutine
// ends with the session.
func (c *Conn) watch() <-chan struct{} {
	c.watching.Do(func() {
		c.ended = make(chan struct{})
		go func() {
			_ = c.live.Wait() // each call reports its own failure
			c.worsen(dead)
			close(c.ended)
		}()
	})
	return c.ended
}

// roundTripPromptly returns when ctx ends even if the session does not.
func (c *Conn) roundTripPromptly(ctx context.Context, params mcp.Params) (mcp.Result, error) {
	var result mcp.Result
	err := errors.New("the session's goroutine exited")
	done := make(chan any, 1)
	go func() {
		defer func() { done <- recover() }()
		result, err = c.RoundTrip(ctx, params)
	}()

	var panicked any
	select {
	case panicked = <-done:
	case <-ctx.Done():
		select {
		case panicked = <-done:
		case <-time.After(abandonAfter):
			return nil, ctx.Err()
		}
	}
	if panicked != nil {
		panic(panicked) // from the user's middleware, so it belongs on the user's goroutine
	}
	return result, err
}
