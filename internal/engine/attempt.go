package engine

import (
	"context"
	"net/http"
	"time"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/resend"
	"github.com/mcpretry/mcpretry/internal/rpc"
	"github.com/mcpretry/mcpretry/internal/session"
	"github.com/mcpretry/mcpretry/retry"
)

// This file is the middle of a call's path. Each attempt chooses a target, sends, and decides
// whether another follows.

// attempts sends the call until it has an answer or must give up.
func (c *call) attempts(ctx context.Context, s callState) callState {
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
		if s = c.attempt(ctx, s); s.ended {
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

// attempt makes one attempt, or ends the call if none may be made.
func (c *call) attempt(ctx context.Context, s callState) callState {
	s, isReady := c.chooseTarget(ctx, s)
	if !isReady {
		return s
	}
	s = s.withKeyToSend()
	sent := c.send(ctx, s)
	if c.outer.sentBack.Swap(false) {
		// Nothing was sent, and the call now knows what the inner client knows of its tool.
		return c.attempt(ctx, s)
	}
	if s.wasMisdirected(&sent.last) {
		if s = c.unpin(ctx, s); s.ended {
			return s
		}
		return c.attempt(ctx, s)
	}
	return sent
}

// chooseTarget finds the session for the next send, and asks the state machine whether the call
// may go there, and under which key. If not it ends the call, or leaves in s.last why it
// must wait.
func (c *call) chooseTarget(ctx context.Context, s callState) (_ callState, isReady bool) {
	conn, failure := c.acquire(ctx)
	if failure != nil {
		return s.endUnsent(failure), false
	}
	s.conn = conn
	if c.method != rpc.CallTool {
		s.server = conn.ServerID(c.opts.Name)
		s.state, _ = s.state.Before(resend.Target{Server: s.server, ReadOnly: true})
		return s, true
	}

	patient := s.state.History() != resend.Untouched
	s.tool, failure = c.lookUp(ctx, &s, patient)
	if s.server = c.serverOf(conn); failure != nil {
		return s.endUnsent(failure), false
	}
	moved := s.state.Server().Differs(s.server)
	state, permit := s.state.Before(c.target(&s))
	if awaited := c.awaitedListing(&s); permit == resend.Hold && !moved && awaited != nil {
		return s.notSent(awaited), false
	}
	s.state = state
	wasTakenForRead := c.hasPast && c.entry == nil && !s.state.IsHarmless()
	switch {
	case permit == resend.Hold && moved:
		return s.endUnsent(delivery.Stopped(CodeServerChanged, errServerChanged)), false
	case permit == resend.Hold:
		return s.endUnsent(delivery.Stopped(CodeUnsafeResend, errUnsafeResend)), false
	case s.state.History() == resend.Untouched && (wasTakenForRead || permit == resend.SendUnderNewKey && c.entry.IsClaimed()):
		// The ledger must have the server and the key before the send.
		s = c.readmit(ctx, s)
	case permit == resend.SendUnderNewKey:
		s = c.newKey(s)
	}
	s = c.fillRequiredKey(s)
	return s, !s.ended
}

// send makes one attempt, and gives the state machine its classified answer.
func (c *call) send(ctx context.Context, s callState) callState {
	c.outer.aboutToSend(s.state)
	conn, sent := s.conn, time.Now()
	report := conn.Send(ctx, c.opts.Rules, c.paramsFor(&s), c.limits.send, delivery.TaskPlan{Offer: c.wait != nil})
	s.attempts++
	if report.Succeeded() {
		c.via.Keep(conn, c.params)
		answered := c.withAnswer(s, &report)
		answered.job = c.jobInAnswer(&answered, s.state.History())
		// An error can be a read's data, and a job's is judged when the job is followed.
		if answered.job != nil || c.tellsOfOtherThings(&s) {
			return answered
		}
		unflagged := c.asIfWrite(&report)
		if unflagged.Succeeded() {
			return answered
		}
		return c.withAnswer(s, &unflagged)
	}

	if c.outer.innerDisagrees() {
		// The state machine must judge the failure by what the tool really is.
		s.state, _ = s.state.Before(c.target(&s))
	}
	// The model may repeat the call while this one is still looking into its failure.
	if unreviewed := c.withAnswer(s, &report); unreviewed.needsChecking() {
		c.entry.NoteDoubt()
	}
	report = c.via.Review(ctx, conn, report, time.Since(sent))
	return c.withAnswer(s, &report)
}

// asIfWrite judges a tool's result that lacks isError once more. Many servers leave that out, so a
// write's result that is nothing but an error is a failure.
func (c *call) asIfWrite(success *delivery.Report) delivery.Report {
	response := classify.Response{Tool: c.name, Arguments: c.toolParams().Arguments, Result: toolResultOf(success), Write: true}
	return delivery.Judge(c.opts.Rules, response)
}

func (c *call) withAnswer(s callState, report *delivery.Report) callState {
	s.last = *report
	fate := report.Fate
	if c.outer.innerDoubt.Load() {
		fate = resend.MayHaveRun
	}
	answer := resend.Answer{
		Class:        report.Verdict.Class,
		Fate:         fate,
		Begun:        report.Begun,
		Paid:         c.limits.paid,
		Replayed:     s.key.value != "" && !report.Succeeded() && isReplay(report),
		AsksForInput: delivery.AsksForInput(report.Result),
	}
	if s.state = s.state.After(answer); answer.History() == resend.InDoubt {
		s.reading = c.tools.NextReading()
	}
	return s
}

// decide says what the last answer means for the schedule, the pacer and the budget.
// An answer does not count if it would have called for a resend that cannot be made,
// since it then shows neither that the server admits calls nor that one is to be paced.
func (c *call) decide(s *callState) (answer retry.Answer, counts bool) {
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

func kindOfRetry(s *callState) retry.Kind {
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
	case verdict.InFlight && s.key.value != "":
		return retry.Underway
	case verdict.InFlight:
		return retry.Busy
	case report.Fate == resend.MayHaveRun:
		return retry.Fault
	case verdict.Code == delivery.CodeConnectFailed && s.state.History() != resend.InDoubt:
		// A call in doubt has paid once. Its further tries load no server, and giving up
		// would leave it unknown.
		return retry.Fault
	default:
		return retry.Busy
	}
}

// expiry is the time after which no attempt starts.
func (c *call) expiry() time.Time { return c.began.Add(c.excused).Add(c.limits.retry.MaxElapsed) }

func (c *call) newLoop() retry.Loop {
	loop := retry.Loop{Policy: c.limits.retry, Pacer: c.pacer, Lane: c.name, Budget: &c.budget, Limit: c.limit}
	if c.name == "" {
		loop.Lane = c.method
	}
	if c.hasPast {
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
