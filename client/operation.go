package client

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/idempotency"
)

// These bound the uses of the journal that must be tried even if the caller's
// context has ended.
const (
	recordTimeout = 5 * time.Second
	recallTimeout = time.Second
)

// WithOperation marks the tool call made under the returned context as one
// durable intent, such as "charge/order-1042". [Options.Journal] stores its key
// before the first send, so the same id after a crash, or on another worker,
// gets the same key.
//
// For a tool without a key, or past the journal's replay window, an operation is
// never sent twice: one that may have run ends as stop with Unknown set, and a
// finished one as success with the code already_done and no data.
//
// An id names one call, and to use it for another is an error unless the first
// was refused. Two ids are two intents, even within a run. Calls to read-only
// tools ignore it. It has 1 to 512 bytes.
func WithOperation(ctx context.Context, id string) context.Context {
	run, _, _ := scopeOf(ctx)
	return context.WithValue(ctx, scopeKey{}, &scope{run, id, true})
}

// beginOperation records the call in the journal, and takes up the key and the
// doubt of any earlier try.
func (c *call) beginOperation(ctx context.Context, id string) *Error {
	t, o := &c.tool, &c.outcome
	claim, err := c.engine.opts.Journal.Begin(ctx, idempotency.Operation{
		ID: id, Tool: c.name, Digest: c.digest(), Key: o.Key,
		KeyIsFixed: t.callerKey != "" || o.Unknown,
	})
	if err != nil {
		o.Key, t.run = "", runCall{} // no send had this key, and the tool did not fail
		if ctx.Err() != nil {
			return c.recallOperation(ctx, id, canceled(ctx))
		}
		return journalRefusal(err)
	}
	t.claim, o.Key = &claim, claim.Entry.Key
	o.Unknown = o.Unknown || claim.Prior == idempotency.Pending
	return nil
}

// recallOperation corrects the failure of a call that did not reach the journal,
// by what earlier tries have left there.
func (c *call) recallOperation(ctx context.Context, id string, failure *Error) *Error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recallTimeout)
	defer cancel()
	entry, _ := c.engine.opts.Journal.Get(ctx, id) // if it fails, nothing more is known
	if entry.State == idempotency.Done && entry.Digest == c.digest() {
		return &Error{alreadyDone()}
	}
	if entry.State == idempotency.Done || entry.State == idempotency.Pending {
		c.outcome.Unknown, c.outcome.Key = true, entry.Key
	}
	return failure
}

func journalRefusal(err error) *Error {
	switch {
	case errors.Is(err, idempotency.ErrDone):
		return &Error{alreadyDone()}
	case errors.Is(err, idempotency.ErrInDoubt):
		failure := ownError(codeOperationInDoubt, err)
		failure.Outcome.Unknown = true
		return failure
	case errors.Is(err, idempotency.ErrConflict):
		return ownError(codeOperationConflict, err)
	case errors.Is(err, idempotency.ErrInvalidName):
		return ownError(codeInvalidOperation, err)
	default:
		failure := ownError(codeJournalFailed, err)
		failure.Outcome.cause.printable = false // a driver's error can hold its address
		return failure
	}
}

// finishOperation records how the call ended. If that fails the entry stays
// pending, which errs on the safe side, so the outcome stands.
func (c *call) finishOperation(ctx context.Context) {
	claim, o := c.tool.claim, &c.outcome
	state := idempotency.Refused
	switch {
	case claim.Prior == idempotency.Done:
		if o.Class != classify.Success { // only the replay failed
			done := alreadyDone()
			done.Key, done.Attempts = o.Key, o.Attempts
			*o = done
		}
		return
	case o.Class == classify.Success:
		state = idempotency.Done
	case o.Unknown:
		return
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	opts := c.engine.opts
	if err := opts.Journal.Finish(ctx, *claim, state); err != nil && opts.Logger != nil {
		opts.Logger.LogAttrs(ctx, slog.LevelWarn, "mcp call was not recorded", verdictAttrs(classify.Verdict{Class: o.Class, Code: codeJournalFailed})...)
	}
}

func alreadyDone() Outcome {
	return Outcome{
		Verdict: classify.Verdict{Class: classify.Success, Code: codeAlreadyDone},
		Result: &mcp.CallToolResult{Content: []mcp.Content{
			&mcp.TextContent{Text: "This operation succeeded earlier and was not run again. Its result was not kept."},
		}},
	}
}
