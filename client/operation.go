package client

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/resend"
)

const (
	// beginTimeout bounds the wait for a journal that is locked or out of reach.
	beginTimeout = 30 * time.Second
	// These bound the uses of the journal that are tried even if the caller's context has ended.
	recordTimeout = 5 * time.Second
	recallTimeout = time.Second

	defaultReplayWindow = 24 * time.Hour
)

// WithOperation marks the tool call made under the returned context as one durable
// intent, such as "charge/order-1042". [Options.Journal] stores its key before the first
// send, so the same id after a crash, or on another worker, gets the same key.
//
// An operation is never sent twice if the tool takes no key, if the key is past the
// journal's replay window, or if it first went to another server. One that may have run
// then ends as stop with Unknown set, and a finished one as success with
// [CodeAlreadyDone] and no data.
//
// An id names one call, and to use it for another is an error unless the first was
// refused. Two ids are two intents, even within a run. Calls to read-only tools ignore it.
// It has 1 to 512 bytes.
func WithOperation(ctx context.Context, id string) context.Context {
	s := scopeOf(ctx)
	s.operation, s.inOperation = id, true
	return context.WithValue(ctx, scopeKey{}, &s)
}

// replayWindow is how long the server remembers a key. Declared is its own word, or zero.
func (o *Options) replayWindow(declared time.Duration) time.Duration {
	users, servers := max(o.Journal.ReplayWindow, 0), declared
	if users > 0 && servers > 0 {
		return min(users, servers)
	}
	return cmp.Or(users, servers, defaultReplayWindow)
}

// beginOperation records the call in the journal, and takes up the key and the history of
// any earlier try.
func (c *call) beginOperation(ctx context.Context, t ticket, s standing) (ticket, standing) {
	if s.ended {
		return c.recallOperation(ctx, t, s)
	}
	keyArgument := s.state.KeyArgument()
	isCallersKey := keyArgument != "" && s.arguments.Key(keyArgument) != ""
	bounded, cancel := context.WithTimeout(ctx, beginTimeout)
	defer cancel()
	claim, err := c.opts.Journal.Begin(bounded, idempotency.Operation{
		ID:           c.scope.operation,
		Tool:         c.name,
		Digest:       s.arguments.Digest(c.name, keyArgument),
		Key:          s.key.value,
		KeyIsFixed:   isCallersKey || s.state.History() == resend.InDoubt,
		Server:       s.server,
		ReplayWindow: s.tool.ReplayWindow,
		Lease:        true,
	})
	if err != nil {
		s.key = callKey{} // no send has had this key
		return c.recallOperation(ctx, t, refusedByJournal(ctx, s, err))
	}

	isFirstTry := claim.Prior == "" && claim.Entry.Key == s.key.value
	t.claim, t.entry, t.stopLease = &claim, &claim.Entry, c.opts.Journal.Hold(ctx, claim)
	t.inheritsKey = claim.Entry.Key != s.key.value
	s.key, s.jobID = callKey{claim.Entry.Key, claim.Expires}, claim.Entry.JobID
	s.state = s.state.Learn(historyOf(claim.Prior))

	here := c.link.serverInRuns() + s.conn.Server()
	if home := c.runs.HomeOf(c.scope.operation, here, isFirstTry); home != here {
		// The journal cannot tell the two servers apart, but this process has seen both.
		s.state = resend.Resume(s.state.History(), "elsewhere: "+home, keyArgument)
	}
	return t, s
}

func historyOf(state idempotency.State) resend.History {
	switch state {
	case idempotency.Done:
		return resend.Done
	case idempotency.Pending:
		return resend.InDoubt
	default:
		return resend.Untouched
	}
}

func stateOf(history resend.History) idempotency.State {
	switch history {
	case resend.Done:
		return idempotency.Done
	case resend.InDoubt:
		return idempotency.Pending
	default:
		return idempotency.Refused
	}
}

func refusedByJournal(ctx context.Context, s standing, err error) standing {
	switch {
	case errors.Is(err, idempotency.ErrDone):
		s.state = s.state.Learn(resend.Done)
		return s.endUnsent(delivery.Stopped(CodeAlreadyDone, err))
	case errors.Is(err, idempotency.ErrInDoubt):
		s.state = s.state.Learn(resend.InDoubt)
		return s.endUnsent(delivery.Stopped(CodeOperationInDoubt, err))
	case errors.Is(err, idempotency.ErrConflict):
		return s.endUnsent(delivery.Stopped(CodeOperationConflict, err))
	case errors.Is(err, idempotency.ErrInvalidName):
		return s.endUnsent(delivery.Stopped(CodeInvalidOperation, err))
	case ctx.Err() != nil:
		return s.endUnsent(delivery.Interrupted(ctx))
	default:
		failure := delivery.Stopped(CodeJournalFailed, err)
		failure.Printable = false // a driver's error can hold its address
		return s.endUnsent(failure)
	}
}

// recallOperation tells a call that is not sent what earlier tries have left in the journal.
func (c *call) recallOperation(ctx context.Context, t ticket, s standing) (ticket, standing) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recallTimeout)
	defer cancel()
	entry, err := c.opts.Journal.Get(ctx, c.scope.operation)
	if errors.Is(err, idempotency.ErrInvalidName) {
		return t, s
	}
	if err != nil {
		// An earlier try may be pending there, and nothing can show that none is.
		s.state = s.state.Learn(resend.InDoubt)
		return t, s
	}

	history := historyOf(entry.State)
	conflicts := s.last.Verdict.Code == CodeOperationConflict
	isThisCall := !conflicts && s.arguments != nil && entry.Digest == s.arguments.Digest(c.name, s.state.KeyArgument())
	switch {
	case history == resend.Untouched:
		return t, s
	case isThisCall:
		t.entry = &entry
	case conflicts && history == resend.Done:
		// What was done is known to be another call, and this one has never been sent.
		return t, s
	default:
		// The ID is taken, by a call that cannot be shown to differ or that has no answer.
		history = resend.InDoubt
	}
	s.state = s.state.Learn(history)
	if isThisCall && entry.BelongsTo(s.server) {
		s.key.value, s.jobID = entry.Key, entry.JobID
	}
	return t, s
}

// recordOperation stores how the sends ended, and learns what other workers have done
// meanwhile. If that fails the entry stays pending, which errs on the safe side.
func (c *call) recordOperation(ctx context.Context, t *ticket, s standing) standing {
	if t.claim == nil {
		return s
	}
	outcome := c.outcome(&s)
	report := idempotency.Report{State: stateOf(s.state.History())}
	report.Code, report.JobID = c.codeAndJobID(t.claim, &s, &outcome)
	report.DropKey = report.State == idempotency.Refused && keyIsSpent(t, &s)

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	entry, err := c.opts.Journal.Record(ctx, *t.claim, report)
	if err != nil {
		c.logNotRecorded(ctx, outcome)
		return s
	}
	if entry.Digest == t.claim.Entry.Digest {
		s.state, s.jobID = s.state.Learn(historyOf(entry.State)), entry.JobID
	}
	return s
}

// keyIsSpent reports whether the next try of a refused operation should have a new key.
// Servers store a failure under its key, and would only replay it.
func keyIsSpent(t *ticket, s *standing) bool {
	switch {
	case delivery.AsksForInput(s.last.Result):
		// The next round continues this one.
		return false
	case isReplay(&s.last):
		return true
	case s.state.History() != resend.Untouched:
		// Without proof of a refusal, the key is all that stands between the next try and a duplicate.
		return false
	default:
		// The proof must also cover an earlier try that has left the key behind.
		return !t.inheritsKey || s.hasToolsLastWord()
	}
}

// alreadyDone turns a failed or unsent try into the success of an earlier one.
func (c *call) alreadyDone(try Outcome, s *standing) Outcome {
	text := "This operation succeeded earlier and was not run again. Its result was not kept."
	mayBeJob := s.job != nil || s.jobID != "" || c.description() != nil
	if mayBeJob {
		text = "The server took this operation earlier, and it was not run again. Its result was not kept. " +
			"A job that it started may still be running, or may have failed."
	}
	return Outcome{
		Verdict:     classify.Verdict{Class: classify.Success, Code: CodeAlreadyDone},
		Key:         try.Key,
		Attempts:    try.Attempts,
		Result:      &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}},
		server:      try.server,
		keyArgument: try.keyArgument,
		details:     &details{secrets: &secrets{jobID: s.jobID, job: s.job.handleOrZero()}},
	}
}
