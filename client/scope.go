package client

import (
	"context"

	"github.com/mcpretry/mcpretry/internal/engine"
)

// WithRun marks the tool calls made under the returned context as one conversation or agent run.
// Different runs never affect one another. Within one, the client guards against a model's repeats:
//
//   - The repeat of a write that may have run goes under the first call's key. If there is none,
//     it is held for 24 hours or until a finding settles the doubt, and ends with [CodeCallInDoubt].
//   - The same write in other words is held for 10 minutes, whether or not it has a key.
//   - The repeat of a write that is still unanswered shares its answer.
//   - A call that fails alike [Options.MaxRepeats] times, with no successful write in between, is
//     not sent for a minute, and ends with [CodeRepeatedCall].
//
// [Client.ListTools] then also lists the tool mcpretry_resolve, with which the model reports a
// finding. An empty id means no run: only an equal repeat is then recognised, for 10 minutes.
func WithRun(ctx context.Context, id string) context.Context {
	return engine.WithRun(ctx, id)
}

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
	return engine.WithOperation(ctx, id)
}
