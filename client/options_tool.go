package client

import (
	"time"

	"github.com/mcpretry/mcpretry/internal/engine"
	"github.com/mcpretry/mcpretry/internal/job"
	"github.com/mcpretry/mcpretry/retry"
)

// A Tool is what you know of a tool better than its server says. A nil field leaves that
// fact to tools/list; write new(true) or new(false) to set it.
//
// The client reads tools/list on its first call and after a redial, and again after five minutes
// or a change that the server announces. If the list is slow to come, a call goes by an earlier
// one, or as a write with no key. An operation is not sent without a list, unless TakesKey is set.
//
// TakesKey, ReadOnly and Idempotent each let a call that may have run be sent again, so be
// sure of them.
type Tool struct {
	// TakesKey says that the server runs a call at most once per key.
	TakesKey *bool
	// KeyArgument names the argument that carries the key, and implies TakesKey unless that is
	// set. Empty means the one in the tool's schema, or else idempotency_key. A key inside an
	// object is named by a JSON Pointer, such as "/request/idempotency_key".
	KeyArgument string
	// ReadOnly says that the tool changes nothing.
	ReadOnly *bool
	// Idempotent says that repeating a call changes nothing more.
	Idempotent *bool
	// Paid says that a duplicate would be costly, so an error that no rule explains counts as
	// one that may have run. Most servers report a crash after the work in just that way.
	// A model's finding about such a call is never believed; see [Options.Elicit].
	// In [Options.Tools] it also overrules a server that marks the tool read-only, since each
	// call then still costs money.
	Paid *bool
	// Job says how [Client.DoAndWait] follows the jobs that the tool starts.
	Job *JobDescription

	// Retry takes the place of [Options.Retry] for the fields that it sets.
	Retry retry.Policy
	// AttemptTimeout and IdleTimeout take the place of those in [Options]. A negative value
	// turns one off.
	AttemptTimeout, IdleTimeout time.Duration
}

// forEngine returns a copy that shares nothing which the caller may change.
func (t Tool) forEngine() engine.Tool {
	return engine.Tool{
		TakesKey: copyOf(t.TakesKey), KeyArgument: t.KeyArgument,
		ReadOnly: copyOf(t.ReadOnly), Idempotent: copyOf(t.Idempotent), Paid: copyOf(t.Paid),
		Job:   (*job.Description)(t.Job.clone()),
		Retry: t.Retry, AttemptTimeout: t.AttemptTimeout, IdleTimeout: t.IdleTimeout,
	}
}

func copyOf(fact *bool) *bool {
	if fact == nil {
		return nil
	}
	return new(*fact)
}
