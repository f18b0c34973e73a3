package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/job"
	"github.com/mcpretry/mcpretry/internal/toolname"
	"github.com/mcpretry/mcpretry/retry"
)

// A Tool is what the user has said of a tool. It has the fields of client.Tool, where they are documented.
type Tool struct {
	TakesKey, ReadOnly, Idempotent, Paid *bool
	KeyArgument                          string
	Job                                  *job.Description
	Retry                                retry.Policy
	AttemptTimeout, IdleTimeout          time.Duration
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
	if t.KeyArgument != "" && t.KeyArgument != facts.KeyArgument {
		facts.KeyArgument, facts.KeyHolder = t.KeyArgument, ""
	}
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
		facts.NamedAsRead, facts.NamedAsReport = false, false
	}
	return facts
}

// mayRead reports whether a tool's name plainly reads, and the user has not said otherwise.
func (o *Options) mayRead(name string) bool {
	return o.Tools[name].over(o.AllTools).applyTo(toolFacts{NamedAsRead: toolname.PlainlyReads(name)}).NamedAsRead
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
		declared = toolFacts{KeyArgument: declared.KeyArgument, KeyHolder: declared.KeyHolder}
	}
	facts := o.AllTools.applyTo(declared)
	if own.TakesKey != nil {
		// AllTools may have said no to keys, which must not lose this tool's argument.
		facts.KeyArgument = cmp.Or(facts.KeyArgument, o.AllTools.KeyArgument, declared.KeyArgument)
	}
	if facts = own.applyTo(facts); facts.ReadOnly && !o.overridesTakesKey(name) {
		// A read needs no key, so such an argument says what to look up.
		facts.KeyArgument = ""
	}
	return facts
}

// hidesKeyOf reports whether a model is kept from seeing a tool's key. It is not if the tool's name
// says that the key is what the call is about, as in cancel_by_idempotency_key.
func (o *Options) hidesKeyOf(tool string) bool {
	return o.HideKey && !toolname.PlainlyReads(tool) && !slices.Contains(toolname.Words(tool), "idempotency")
}

// ignoresKeyOf reports whether a key that comes with a call is replaced. A model that was shown no
// key has copied or invented it, and may use it for two intents. But a host's may be its program's,
// which must lose no protection through the proxy.
func (o *Options) ignoresKeyOf(tool string) bool { return o.hidesKeyOf(tool) && !o.ForHost }
