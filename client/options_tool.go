package client

import (
	"cmp"
	"time"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/retry"
)

// A Tool is what you know of a tool better than its server says. A nil field leaves that
// fact to tools/list; write new(true) or new(false) to set it.
//
// TakesKey, ReadOnly and Idempotent each let a call that may have run be sent again, so be
// sure of them.
type Tool struct {
	// TakesKey says that the server runs a call at most once per key.
	TakesKey *bool
	// KeyArgument names the argument that carries the key, and implies TakesKey unless that is
	// set. Empty means the one in the tool's schema, or else idempotency_key.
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

func (t Tool) clone() Tool {
	for _, field := range []**bool{&t.TakesKey, &t.ReadOnly, &t.Idempotent, &t.Paid} {
		if *field != nil {
			*field = new(**field)
		}
	}
	t.Job = t.Job.clone()
	return t
}

// over returns t with the fields that it leaves unset taken from lower.
func (t Tool) over(lower Tool) Tool {
	return Tool{
		TakesKey:       cmp.Or(t.TakesKey, lower.TakesKey),
		KeyArgument:    cmp.Or(t.KeyArgument, lower.KeyArgument),
		ReadOnly:       cmp.Or(t.ReadOnly, lower.ReadOnly),
		Idempotent:     cmp.Or(t.Idempotent, lower.Idempotent),
		Paid:           cmp.Or(t.Paid, lower.Paid),
		Job:            cmp.Or(t.Job, lower.Job),
		Retry:          policyOver(t.Retry, lower.Retry),
		AttemptTimeout: cmp.Or(t.AttemptTimeout, lower.AttemptTimeout),
		IdleTimeout:    cmp.Or(t.IdleTimeout, lower.IdleTimeout),
	}
}

func (t Tool) applyTo(facts toolFacts) toolFacts {
	facts.KeyArgument = cmp.Or(t.KeyArgument, facts.KeyArgument)
	if t.TakesKey != nil {
		if *t.TakesKey {
			facts.KeyArgument = cmp.Or(facts.KeyArgument, idempotency.KeyArgument)
		} else {
			facts.KeyArgument = ""
		}
	}
	if t.ReadOnly != nil {
		facts.ReadOnly = *t.ReadOnly
		// Whoever says that a tool writes does not trust the server's hints for it.
		facts.Idempotent = facts.Idempotent && facts.ReadOnly
	}
	if t.Idempotent != nil {
		facts.Idempotent = *t.Idempotent
		// Nor does whoever says that a repeat does harm.
		if !facts.Idempotent && t.ReadOnly == nil {
			facts.ReadOnly = false
		}
	}
	// The name is the weakest evidence, and gives way to any word of the user's.
	isPaid := t.Paid != nil && *t.Paid
	if t.ReadOnly != nil || t.Idempotent != nil || isPaid || facts.KeyArgument != "" {
		facts.NamedAsRead = false
	}
	return facts
}

// overridesTakesKey reports whether the user has said if a tool takes a key.
func (o *Options) overridesTakesKey(name string) bool {
	tool := o.Tools[name].over(o.AllTools)
	return tool.TakesKey != nil || tool.KeyArgument != ""
}

// override lays the user's word over what the server declared of a tool.
func (o *Options) override(name string, declared toolFacts) toolFacts {
	own := o.Tools[name]
	isPaidRead := declared.ReadOnly && own.Paid != nil && *own.Paid
	if o.IgnoreAnnotations || isPaidRead {
		declared.ReadOnly, declared.Idempotent, declared.NamedAsRead = false, false, false
	}
	facts := o.AllTools.applyTo(declared)
	if own.TakesKey != nil {
		// AllTools may have said no to keys, which must not lose this tool's argument.
		facts.KeyArgument = cmp.Or(facts.KeyArgument, o.AllTools.KeyArgument, declared.KeyArgument)
	}
	return own.applyTo(facts)
}
