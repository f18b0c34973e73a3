package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/ledger"
	"github.com/mcpretry/mcpretry/internal/resend"
	"github.com/mcpretry/mcpretry/internal/session"
	"github.com/mcpretry/mcpretry/internal/toolcache"
)

// admit looks into a call's past. It gives the call the key and the doubt that it inherits, and
// ends it if it must not be sent.
func (c *call) admit(ctx context.Context, s callState) callState {
	if !c.hasPast {
		return s
	}
	s.callIdentity = c.identify(&s)
	if c.guardBlocks(&s) {
		s = s.endUnsent(delivery.Stopped(CodeRepeatedCall, errRepeatedCall))
	}
	s = c.approveEarly(ctx, s)
	admitted := c.open(ctx, s)
	if !admitted.ended {
		return admitted
	}
	admitted, didNotRun := c.seekFinding(ctx, admitted)
	if didNotRun {
		// An earlier doubt may have been all that held the call back.
		return c.open(ctx, s)
	}
	return admitted
}

// readmit admits a call anew that has had no effect, because its server or its tool is not what
// it was admitted for.
func (c *call) readmit(ctx context.Context, s callState) callState {
	if c.entry.IsClaimed() {
		_ = c.entry.Settle(ctx, ledger.Result{History: resend.Untouched}) // admission then finds it pending
		c.entry.Close()
	}
	s.state, s.key = resend.State{}, callKey{}
	return c.admit(ctx, s)
}

// open asks the ledger whether a write may be sent.
func (c *call) open(ctx context.Context, s callState) callState {
	s = c.resume(s, resend.Untouched, "")
	if s.state.IsHarmless() {
		return c.newKey(s)
	}
	// Arguments that cannot be sent repeat no call, but an operation's ID may be taken all the same.
	if s.arguments == nil && !c.scope.inOperation {
		return s
	}
	if s.ended {
		c.entry = c.ledger.Recall(ctx, c.write(&s))
		return c.inherit(s)
	}

	s = c.newKey(s)
	ctx, release := session.Bind(ctx, c.lifetime)
	defer release()
	var err error
	c.entry, err = c.ledger.Open(ctx, c.write(&s))
	if err != nil {
		s = s.endUnsent(c.reasonForHold(ctx, err))
	}
	return c.inherit(s)
}

// inherit starts the state machine from what the ledger knows of the write.
func (c *call) inherit(s callState) callState {
	history, keyArgument := c.entry.History, s.state.KeyArgument()
	s.key = callKey{value: c.entry.Key, expires: c.entry.KeyMade.Add(c.opts.replayWindow(s.tool.ReplayWindow))}
	s.jobID, _ = c.entry.Job()
	if s.key.value == "" || keyArgument == "" {
		s.key, keyArgument = callKey{}, ""
	}
	// The server has taken the call, but its caller was left in doubt about the job.
	isHeldByJob := s.ended && c.entry.HasOpenJob() && !c.scope.inOperation
	if isHeldByJob {
		history = resend.InDoubt
	}
	if history == resend.InDoubt {
		s.reading = c.tools.NextReading()
	}
	return c.resume(s, history, keyArgument)
}

// resume starts the state machine anew, for a call whose earlier sends have had that history and
// carried a key in keyArgument.
func (c *call) resume(s callState, history resend.History, keyArgument string) callState {
	s.state = resend.Resume(history, s.server, keyArgument)
	target := c.target(&s)
	// The operation's next try waits for the other worker again, and so does no harm.
	target.Idempotent = target.Idempotent || s.ended && s.last.Verdict.Code == CodeOperationRunning
	s.state, _ = s.state.Before(target)
	if s.ended {
		// Nothing will be sent, but what the tool is decides the class and the advice.
		s.state = s.state.After(resend.Answer{Class: s.last.Verdict.Class, Fate: resend.NeverSent})
	}
	return s
}

// write describes the call to the ledger.
func (c *call) write(s *callState) *ledger.Write {
	w := &ledger.Write{
		Run: c.scope.run, Operation: c.scope.operation, InOperation: c.scope.inOperation,
		Server: s.server, Source: c.source, Setup: c.opts.Setup,
		Tool: c.name, Digest: s.digest, GivenKey: s.givenKey, KeyArgument: s.givenIn,
		Key: s.key.value, ReplayWindow: c.opts.replayWindow(s.tool.ReplayWindow),
		Idempotent: s.state.Target().Idempotent, FollowsJob: c.wait != nil, NeedsPerson: c.opts.needsPerson(c.name),
		Began: c.began, Until: c.expiry(),
	}
	if s.arguments != nil {
		w.Arguments = *s.arguments
	}
	if params := c.toolParams(); delivery.IsContinuation(params) {
		w.Round = &params.RequestState
	}
	return w
}

// identify returns a digest of the call less its key, and that key.
func (c *call) identify(s *callState) callIdentity {
	if s.arguments == nil {
		// The arguments cannot be sent, but a model repeats those too.
		raw, _ := c.toolParams().Arguments.(json.RawMessage)
		return callIdentity{digest: fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q%s", c.name, raw)))}
	}
	argument := c.facts(s.tool.Facts).KeyArgument
	// A model makes up keys also for tools that declare none. An operation's digest has always
	// kept such an argument, and journals store it.
	if argument == "" && !c.scope.inOperation {
		for _, usual := range toolcache.KeyArguments() {
			if argument == "" && s.arguments.Key(usual) != "" {
				argument = usual
			}
		}
		argument = cmp.Or(argument, idempotency.KeyArgument)
	}
	if c.identity.digest == "" || c.identity.givenIn != argument {
		c.identity = callIdentity{digest: s.arguments.Digest(c.name, argument), givenIn: argument}
		if argument != "" {
			c.identity.givenKey = s.arguments.Key(argument)
		}
	}
	return c.identity
}

// reasonForHold puts the ledger's reason for not sending a write in the client's terms.
func (c *call) reasonForHold(ctx context.Context, err error) *delivery.Report {
	inOperation := c.scope.inOperation
	switch {
	case errors.Is(err, idempotency.ErrInDoubt) && inOperation:
		return delivery.Stopped(CodeOperationInDoubt, err)
	case errors.Is(err, idempotency.ErrInDoubt):
		return delivery.Stopped(CodeCallInDoubt, errCallInDoubt)
	case errors.Is(err, idempotency.ErrDone) && c.entry.HasOpenJob() && !inOperation:
		return delivery.Stopped(CodeCallInDoubt, errJobIsOpen)
	case errors.Is(err, idempotency.ErrDone) && c.entry.History == resend.Done:
		return delivery.Stopped(CodeAlreadyDone, err)
	case errors.Is(err, ledger.ErrUnanswered) && inOperation:
		running := delivery.Stopped(CodeOperationRunning, err)
		running.Verdict = classify.Verdict{Class: classify.RetrySameCall, Code: CodeOperationRunning, InFlight: true, Wait: c.limits.retry.MaxWait}
		return running
	case errors.Is(err, ledger.ErrUnanswered), errors.Is(err, ledger.ErrReworded):
		return delivery.Stopped(CodeCallInDoubt, err)
	case errors.Is(err, ledger.ErrOtherServer):
		return delivery.Stopped(CodeServerChanged, err)
	case errors.Is(err, idempotency.ErrConflict):
		return delivery.Stopped(CodeOperationConflict, err)
	case errors.Is(err, idempotency.ErrInvalidName):
		return delivery.Stopped(CodeInvalidOperation, err)
	case ctx.Err() != nil:
		return delivery.Interrupted(ctx)
	default:
		return journalFailed(err)
	}
}

func journalFailed(err error) *delivery.Report {
	failure := delivery.Stopped(CodeJournalFailed, err)
	failure.Printable = false // a driver's error can hold its address
	return failure
}
