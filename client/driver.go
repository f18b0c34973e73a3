package client

import (
	"context"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/resend"
	"github.com/mcpretry/mcpretry/internal/session"
	"github.com/mcpretry/mcpretry/retry"
)

// This file is the path of a call, from top to bottom: prepare, admit, then send,
// classify and decide for each attempt, and last settle and report.

// A call is what stays the same on a request's way through the engine.
type call struct {
	*engine
	link   link
	method string
	name   string
	params mcp.Params
	scope  scope
	limits limits
	began  time.Time
	id     string       // for an audit log
	outer  *outerCall   // what this call shares with any client nested within it
	wait   *WaitOptions // nil unless the caller waits for a job that the call starts
}

// drive makes a call and says how it ended.
func (e *engine) drive(ctx context.Context, link link, params mcp.Params) (Outcome, mcp.Result) {
	return e.driveAndWait(ctx, link, params, nil)
}

// driveAndWait is drive, but unless wait is nil the call ends only with its job.
func (e *engine) driveAndWait(ctx context.Context, link link, params mcp.Params, wait *WaitOptions) (Outcome, mcp.Result) {
	var outcome Outcome
	ctx, params, endTrace := e.startTrace(ctx, params)
	if endTrace != nil {
		defer func() { endTrace(outcome) }()
	}
	ctx, release := link.Bind(ctx)
	defer release()

	c := e.newCall(ctx, link, params)
	c.wait = wait
	var s standing
	if c.method == session.MethodCallTool {
		s = c.callTool(c.outer)
	} else {
		began := c.runs.Now()
		s = c.attempts(c.outer, &ticket{}, standing{server: e.opts.Name})
		c.noteOtherRequest(&s, began)
	}

	outcome = c.outcome(&s)
	c.reportEnd(ctx, &s, outcome)
	tellOuterCall(ctx, &outcome)
	return outcome, s.last.Result
}

// callTool takes a tool call through its steps.
func (c *call) callTool(ctx context.Context) standing {
	s, cleared := c.admitSendAndSettle(ctx)
	if c.outer.needsJournal.Swap(false) {
		// Nothing was sent, and admission now knows that the tool writes.
		s, cleared = c.admitSendAndSettle(ctx)
	}
	if cleared && s.attempts == 0 {
		// Only an earlier doubt held the call back, and the program has dispelled that.
		s, _ = c.admitSendAndSettle(ctx)
	}
	return s
}

// admitSendAndSettle also reports whether the program found that a call in doubt did not run.
func (c *call) admitSendAndSettle(ctx context.Context) (_ standing, cleared bool) {
	t, s := c.admit(ctx, c.prepare(ctx))
	defer t.endLease()
	if c.wait != nil {
		s = c.recallJob(ctx, &t, s)
	}
	// A job that an earlier try has started is waited for, and never submitted again.
	if s.job == nil {
		if !s.ended {
			s = c.attempts(ctx, &t, s)
		}
		// The journal comes first, because it may know of another worker's send.
		s = c.recallJob(ctx, &t, c.recordOperation(ctx, &t, s))
		s, cleared = c.askProgram(ctx, &t, c.learnOfTwins(&t, s))
	}
	if c.wait != nil && s.job != nil {
		s = c.awaitJob(ctx, &t, s)
	}
	s.release = c.remember(&t, &s, cleared)
	c.learnAboutTools(&s)
	return s, cleared
}

// attempts sends the call until it has an answer or must give up.
func (c *call) attempts(ctx context.Context, t *ticket, s standing) standing {
	loop := c.newLoop()
	defer loop.Release()

	// Close ends a wait. It does not cut off a send on a borrowed session, which would
	// put the call in doubt for nothing.
	waiting := waitContext{Context: ctx}
	defer waiting.release()
	if c.limit != nil {
		waiting.bind(c.lifetime)
	}

	for loop.Next(waiting.Context) {
		var conn *session.Conn
		if conn, s = c.aim(ctx, t, s); s.ended {
			return s
		}
		s = c.send(ctx, t, conn, s)
		if c.outer.needsJournal.Load() {
			// An inner client held the send back, so it is not reported. See callTool.
			return s
		}
		if ctx.Err() != nil {
			// A context ends its children one by one, and the send's may have come first.
			<-waiting.Done()
		}

		var wait time.Duration
		answer, counts := c.decide(&s)
		again := false
		if counts {
			wait, again = loop.Record(waiting.Context, answer)
		}
		loop.Release()
		if !again {
			s = s.stopTrying(waiting.Context, loop.Err(), loop.Wait())
			c.noteOutage(&s.last)
		}
		s.reported = c.reportAttempt(ctx, &s, wait, again)
		if !again {
			return s
		}
		// Bind to Close only before the first retry, because binding allocates.
		waiting.bind(c.lifetime)
	}
	return s.stopTrying(waiting.Context, loop.Err(), loop.Wait())
}

// aim finds the session for the next send, and asks the state machine whether the call
// may go there, and under which key. It ends the call if not.
func (c *call) aim(ctx context.Context, t *ticket, s standing) (*session.Conn, standing) {
	conn, failure := c.acquire(ctx)
	if failure != nil {
		return nil, s.endUnsent(failure)
	}
	s.server = c.serverName(conn)
	if c.method != session.MethodCallTool {
		s.state, _ = s.state.Before(resend.Target{Server: conn.Server(), ReadOnly: true})
		return conn, s
	}

	patient := s.state.History() != resend.Untouched
	if s.tool, failure = c.lookUp(ctx, conn, patient); failure != nil {
		return nil, s.endUnsent(failure)
	}
	moved := s.state.Server() != conn.Server()
	state, permit := s.state.Before(c.target(conn.Server(), &s))
	s.state = state
	switch {
	case permit == resend.Hold && moved:
		return nil, s.endUnsent(delivery.Stopped(CodeServerChanged, errServerChanged))
	case permit == resend.Hold:
		return nil, s.endUnsent(delivery.Stopped(CodeUnsafeResend, errUnsafeResend))
	case permit == resend.SendUnderNewKey && t.claim != nil:
		// The journal holds the old key. The next try will store the new one first.
		return nil, s.endUnsent(delivery.NotYet(CodeServerChanged))
	case permit == resend.SendUnderNewKey:
		return conn, c.fillRequiredKey(c.newKey(s))
	default:
		return conn, c.fillRequiredKey(s)
	}
}

// send makes one attempt, and gives the state machine its classified answer.
func (c *call) send(ctx context.Context, t *ticket, conn *session.Conn, s standing) standing {
	c.outer.aboutToSend(s.state)
	sent := time.Now()
	report := conn.SendWithTasks(ctx, c.opts.Rules, c.paramsFor(&s), c.limits.send, c.taskPlan(conn))
	s.attempts++
	s.conn = conn
	if report.Succeeded() {
		c.link.Keep(conn, c.params)
		earlier := s.state.History()
		s = c.withAnswer(s, &report)
		s.job = c.jobInAnswer(&s, earlier)
		return s
	}

	if c.outer.innerDisagrees() {
		// The state machine must judge the failure by what the tool really is.
		s.state, _ = s.state.Before(c.target(conn.Server(), &s))
	}
	// The model may repeat the call while this one is still looking into its failure.
	c.shareDoubt(t, c.withAnswer(s, &report))
	report = c.link.Review(ctx, conn, report, time.Since(sent))
	return c.withAnswer(s, &report)
}

func (c *call) withAnswer(s standing, report *delivery.Report) standing {
	s.last = *report
	s.state = s.state.After(resend.Answer{
		Class:        report.Verdict.Class,
		Fate:         report.Fate,
		Begun:        report.Begun,
		Paid:         c.limits.paid,
		Replayed:     s.key.value != "" && !report.Succeeded() && isReplay(report),
		AsksForInput: delivery.AsksForInput(report.Result),
	})
	if c.outer.innerDoubt.Load() {
		s.state = s.state.Learn(resend.InDoubt)
	}
	return s
}

// decide says what the last answer means for the schedule, the pacer and the budget.
// An answer does not count if it would have called for a resend that cannot be made,
// since it then shows neither that the server admits calls nor that one is to be paced.
func (c *call) decide(s *standing) (answer retry.Answer, counts bool) {
	report := &s.last
	switch {
	case report.Succeeded():
		return retry.Answer{Kind: retry.Succeeded}, true
	case report.Verdict.Class != classify.RetrySameCall:
		return retry.Answer{Kind: retry.Failed}, true
	case !s.state.WantsResend():
		return retry.Answer{}, false
	case report.GaveUp != nil, c.outer.innerIsFinal():
		// A client within this one has done the retrying already.
		return retry.Answer{}, false
	default:
		return retry.Answer{Kind: kindOfRetry(s), Wait: report.Verdict.Wait}, true
	}
}

func kindOfRetry(s *standing) retry.Kind {
	report, verdict := &s.last, &s.last.Verdict
	switch {
	case report.FromEndpoint && verdict.Throttle:
		return retry.Overloaded
	case verdict.Throttle:
		return retry.Throttled
	case report.SessionLost:
		// A session's loss is one fault however many calls it cuts off, and the dialer
		// holds them back until the server is there.
		return retry.Busy
	case report.FromEndpoint && verdict.Status == http.StatusServiceUnavailable:
		// This is how nginx's limit_req throttles.
		return retry.Overloaded
	case verdict.InFlight:
		return retry.Busy
	case report.Fate == resend.MayHaveRun:
		return retry.Fault
	case verdict.Code == CodeConnectFailed && s.state.History() != resend.InDoubt:
		// A call in doubt has paid once. Its further tries load no server, and giving up
		// would leave it unknown.
		return retry.Fault
	default:
		return retry.Busy
	}
}

// expiry is the time after which no attempt starts.
func (c *call) expiry() time.Time { return c.began.Add(c.limits.retry.MaxElapsed) }

func (c *call) newLoop() retry.Loop {
	loop := retry.Loop{Policy: c.limits.retry, Pacer: c.pacer, Lane: c.name, Budget: &c.budget, Limit: c.limit}
	if c.name == "" {
		loop.Lane = c.method
	}
	if c.scope.isSet() {
		// Admission may have waited for a session or the journal. Zero would mean the default.
		loop.Policy.MaxElapsed = max(time.Until(c.expiry()), time.Millisecond)
	}
	return loop
}

// A waitContext is a call's context, which can be made to end with the client too.
type waitContext struct {
	context.Context
	unbind func()
}

func (w *waitContext) bind(lifetime context.Context) {
	if w.unbind == nil {
		w.Context, w.unbind = session.Bind(w.Context, lifetime)
	}
}

func (w *waitContext) release() {
	if w.unbind != nil {
		w.unbind()
	}
}
