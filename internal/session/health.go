package session

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/resend"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

// Servers report a forgotten session in too many ways to list, and a wedged one says
// nothing. So after a failure that could be the session's, the dialer makes a
// harmless request on it, and replaces it if that fails too.

const (
	// A server that fails every call gets checkBurst checks, then one each checkInterval.
	checkBurst    = 3
	checkInterval = 2 * time.Second

	// A session has as long to answer a check as the failed call gave it, within these
	// bounds: the lower allows for a slow network, the upper for a busy server.
	minCheckPatience = 500 * time.Millisecond
	maxCheckPatience = 10 * time.Second
	// busyPatience is how long a child has to answer a check. Many do one thing at a time, and to
	// replace one that is at work would end its calls and lose its state.
	busyPatience = 5 * time.Minute
	// reviewPatience is how long a call that has its answer waits to learn whether
	// the session was to blame.
	reviewPatience = 2 * time.Second

	// maxStrikes is how many Disowned failures in a row replace a session although it
	// passes its checks, as it does where a gateway answers those itself.
	maxStrikes = 2
)

// A check is one look at a session's health. Its fields are set before done is closed.
type check struct {
	done  chan struct{}
	probe delivery.Report
}

// Review implements [Source].
func (d *Dialer) Review(ctx context.Context, conn *Conn, failure delivery.Report, waited time.Duration) delivery.Report {
	if failure.Suspicion == delivery.NoSuspicion {
		return failure
	}
	if conn.hasEnded(failure.Suspicion) {
		failure.SessionLost = true
		return d.blameLostSession(ctx, conn, failure, delivery.Report{})
	}
	// A caller who soon changes their mind says nothing of the session.
	if failure.Verdict.Code == delivery.CodeCanceled && waited < maxCheckPatience {
		return failure
	}
	if conn.strike(failure) >= maxStrikes && d.checks.Allow() {
		conn.worsen(suspect)
	}

	patience := reviewPatience
	if failure.Suspicion == delivery.Silent {
		// Without the answer, a resend would only wait as long again on the same session.
		patience += maxCheckPatience
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	probe := d.checkHealth(ctx, conn, failure, waited)
	failure.SessionLost = !conn.is(healthy)
	if !failure.SessionLost {
		return failure
	}
	return d.blameLostSession(ctx, conn, failure, probe)
}

// blameLostSession makes a failure worth retrying if it was about the session and not the
// call: the server refuses everything on the old session, and accepts a new one.
func (d *Dialer) blameLostSession(ctx context.Context, conn *Conn, failure, probe delivery.Report) delivery.Report {
	// The older SSE transport names its session in the URL, and the session may end
	// before a probe can meet the same 404.
	lostItsURL := failure.FromEndpoint && failure.Verdict.Status == http.StatusNotFound
	if !failsAlike(probe, failure) && !lostItsURL {
		return failure
	}
	ctx, cancel := context.WithTimeout(ctx, reviewPatience)
	defer cancel()
	if !d.isReplacedAtOnce(ctx, conn) {
		return failure
	}
	// The session may have died of this call's work, so the answer is no longer proof
	// that the call did not run.
	if failure.Fate != resend.MayHaveRun {
		failure.Fate = resend.SeemsRefused
	}
	failure.Verdict = classify.Verdict{Class: classify.RetrySameCall, Code: delivery.CodeSessionClosed}
	failure.FromEndpoint = false
	return failure
}

// strike returns how many Disowned failures the session has had since its last
// answer, if this is one of them.
func (s *State) strike(failure delivery.Report) int {
	if failure.Suspicion != delivery.Disowned || s.isStateless() {
		return 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if answers := s.answers.Load(); answers != s.answersAtStrike {
		s.strikes, s.answersAtStrike = 0, answers
	}
	s.strikes++
	return s.strikes
}

// checkHealth starts a check or joins the one under way, and returns what its probe
// came to. That is the zero report if there was none, or if ctx ended first.
func (d *Dialer) checkHealth(ctx context.Context, conn *Conn, failure delivery.Report, waited time.Duration) delivery.Report {
	conn.mu.Lock()
	c := conn.check
	if c == nil && conn.is(healthy) && d.checks.Allow() {
		c = &check{done: make(chan struct{})}
		conn.check = c
		if !d.lifetime.Go(func() { d.runCheck(c, conn, failure, waited) }) {
			c = nil
		}
	}
	conn.mu.Unlock()
	if c == nil {
		return delivery.Report{}
	}
	select {
	case <-c.done:
		return c.probe
	case <-ctx.Done():
		return delivery.Report{}
	}
}

func (d *Dialer) runCheck(c *check, conn *Conn, failure delivery.Report, waited time.Duration) {
	report := sync.OnceFunc(func() { close(c.done) })
	defer report()
	// The dial took a round trip at least. The probe needs one, and may queue behind the
	// failed call's cancellation, which needs another.
	patience := min(max(waited, 3*conn.dialTook, minCheckPatience), maxCheckPatience)
	answers := conn.answers.Load()
	probe := conn.probe(d.lifetime, d.config.Rules, conn.probeFor(failure), patience)
	c.probe = probe
	if probe.Suspicion == delivery.Silent && conn.wire.MayBeBusy() {
		report() // no call waits for the second look
		probe = conn.probe(d.lifetime, d.config.Rules, conn.ping(), busyPatience)
	}

	servesOthers := conn.answers.Load() != answers
	if !servesOthers && condemns(probe, failure) {
		// The check stays, so that the other calls which the session fails learn why.
		conn.worsen(suspect)
		return
	}
	conn.mu.Lock()
	defer conn.mu.Unlock()
	conn.check = nil
}

// condemns reports whether a probe shows that the session, or its server, is unusable.
func condemns(probe, failure delivery.Report) bool {
	switch probe.Suspicion {
	case delivery.NoSuspicion:
		return false
	case delivery.Silent:
		// A server that has just answered the call is there, however slow.
		return failure.Suspicion == delivery.Silent || failure.Suspicion == delivery.Broken
	case delivery.Rejected:
		// Some servers have no ping, and say so with any number.
		return probe.Verdict.Status >= http.StatusInternalServerError || failsAlike(probe, failure)
	default:
		return true
	}
}

// failsAlike reports whether the probe got the same refusal as the call.
func failsAlike(probe, failure delivery.Report) bool {
	a, b := probe.Verdict, failure.Verdict
	isRefusal := a.Status != 0 || a.RPCCode != 0
	return isRefusal && a.RPCCode != jsonrpc.CodeMethodNotFound && a.Status == b.Status && a.RPCCode == b.RPCCode
}

// isReplacedAtOnce reports whether the first dial after the loss of old works.
func (d *Dialer) isReplacedAtOnce(ctx context.Context, old *Conn) bool {
	for {
		s := d.status.Load()
		if s.conn != old {
			return s.conn != nil
		}
		s.want()
		select {
		case <-s.changed:
		case <-ctx.Done():
			return false
		}
	}
}

// probeFor chooses the request that checks the session after a failure.
func (s *State) probeFor(failure delivery.Report) mcp.Params {
	isRPCError := failure.Verdict.RPCCode != 0 && !failure.FromEndpoint
	listShouldWork := s.hasListed.Load() && failure.Method != rpc.ListTools
	if isRPCError && listShouldWork && !s.isStateless() {
		// A server that has lost its handshake still answers a ping.
		return new(mcp.ListToolsParams)
	}
	return s.ping()
}

// ping returns the lightest request that the session's protocol has.
func (s *State) ping() mcp.Params {
	if s.isStateless() {
		return new(mcp.DiscoverParams)
	}
	return new(mcp.PingParams)
}

// probe makes a request that does not count as one of the session's answers.
func (c *Conn) probe(ctx context.Context, rules *classify.Rules, params mcp.Params, patience time.Duration) delivery.Report {
	attempt := c.start(ctx, params, Limits{Timeout: patience}, delivery.TaskPlan{})
	defer attempt.End()
	return attempt.Read(rules, c.Forward(attempt, params, true))
}

// reinstate makes a suspect session healthy again, unless it has died meanwhile.
func (s *State) reinstate() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.check = nil
	return s.condition.CompareAndSwap(int32(suspect), int32(healthy))
}
