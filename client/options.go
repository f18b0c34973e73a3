package client

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/retry"
)

// Options configures a client. Nil and the zero value give the defaults. The
// options are copied, so later changes have no effect.
type Options struct {
	// Rules sorts responses into classes. Nil means the built-in table.
	Rules *classify.Rules

	// Retry bounds the attempts and the waits between them.
	Retry retry.Policy
	// AttemptTimeout abandons an attempt that takes longer, which then may have
	// run. Zero leaves only the caller's context.
	AttemptTimeout time.Duration
	// MaxInFlight caps the attempts in flight at once. Zero means no cap.
	MaxInFlight int
	// Pacer slows all callers when the server throttles one. Give the same pacer
	// to clients that share a rate limit. Nil means one of the client's own.
	Pacer *retry.Pacer

	// Tools overrides, by name, what tools/list says. It outranks AllTools.
	Tools map[string]Tool
	// AllTools overrides what tools/list says of every tool.
	AllTools Tool
	// IgnoreAnnotations distrusts the server's readOnlyHint and idempotentHint.
	IgnoreAnnotations bool

	// ForModel makes CallTool and Middleware report a failure as
	// [Outcome.ForModel] does. Cancellation and Close remain Go errors, as does a
	// header mismatch, which go-sdk answers itself.
	ForModel bool
	// HideKey removes the key's argument from the schemas that ListTools
	// returns, so that a model never invents one.
	HideKey bool
	// Journal records the calls made under [WithOperation]. Nil means one in
	// memory, which does not survive a crash.
	Journal *idempotency.Journal

	// Logger gets one record per attempt, with the class, the code and any
	// JSON-RPC number. Nil is silent.
	Logger *slog.Logger
	// Audit adds the tool, the attempt, the wait, the job ID and the first 8
	// characters of the key to each record.
	Audit bool
	// OnAttempt, if set, is called after each attempt and before any wait, on
	// the caller's goroutine.
	OnAttempt func(context.Context, Attempt)
	// OnCall, if set, is called as each call starts, for tracing. It gets the MCP
	// method and the name of the tool or prompt.
	OnCall func(ctx context.Context, method, name string) Trace
}

// A Tool is what you know of a tool better than its server says. A nil field
// leaves that fact to tools/list; write new(true) or new(false) to set it.
//
// Each true lets a call that may have run be sent again, so be sure of it.
type Tool struct {
	// TakesKey says that the server runs a call at most once per key.
	TakesKey *bool
	// KeyArgument names the argument that carries the key, and implies TakesKey
	// unless that is set. Empty means the one in the tool's schema, or else
	// idempotency_key.
	KeyArgument string
	// ReadOnly says that the tool changes nothing.
	ReadOnly *bool
	// Idempotent says that repeating a call changes nothing more.
	Idempotent *bool
}

func (t Tool) clone() Tool {
	for _, field := range []**bool{&t.TakesKey, &t.ReadOnly, &t.Idempotent} {
		if *field != nil {
			*field = new(**field)
		}
	}
	return t
}

func (t *Tool) isZero() bool {
	return t.TakesKey == nil && t.KeyArgument == "" && t.ReadOnly == nil && t.Idempotent == nil
}

func (t Tool) applyTo(facts toolFacts) toolFacts {
	facts.keyArgument = cmp.Or(t.KeyArgument, facts.keyArgument)
	if t.TakesKey != nil {
		if *t.TakesKey {
			facts.keyArgument = cmp.Or(facts.keyArgument, idempotency.KeyArgument)
		} else {
			facts.keyArgument = ""
		}
	}
	if t.ReadOnly != nil {
		facts.readOnly = *t.ReadOnly
		// Whoever says that a tool writes does not trust the server's hints for it.
		facts.idempotent = facts.idempotent && facts.readOnly
	}
	if t.Idempotent != nil {
		facts.idempotent = *t.Idempotent
		facts.readOnly = facts.readOnly && (facts.idempotent || t.ReadOnly != nil)
	}
	return facts
}

// settled returns a copy that shares nothing the caller may change.
func (o *Options) settled() *Options {
	var settled Options
	if o != nil {
		settled = *o
	}
	tools := make(map[string]Tool, len(settled.Tools))
	for name, tool := range settled.Tools {
		tools[name] = tool.clone()
	}
	settled.Tools, settled.AllTools = tools, settled.AllTools.clone()
	if settled.Journal == nil {
		settled.Journal = new(idempotency.Journal)
	}
	return &settled
}

// inherit takes from an inner client's options those that keep calls safe, where
// o leaves them unset. The inner client will only pass calls through.
func (o *Options) inherit(inner *Options) {
	o.Rules, o.Journal = cmp.Or(o.Rules, inner.Rules), cmp.Or(o.Journal, inner.Journal)
	o.AllTools = cmp.Or(o.AllTools, inner.AllTools)
	o.IgnoreAnnotations = o.IgnoreAnnotations || inner.IgnoreAnnotations
	if o.Tools == nil {
		o.Tools = inner.Tools
	}
}

// settlesKey reports whether the user has said if a tool takes a key.
func (o *Options) settlesKey(name string) bool {
	return o.AllTools.TakesKey != nil || o.Tools[name].TakesKey != nil
}

// override lays the user's word over what the server declared of a tool.
func (o *Options) override(name string, declared toolFacts) toolFacts {
	if o.IgnoreAnnotations {
		declared.readOnly, declared.idempotent = false, false
	}
	if len(o.Tools) == 0 && o.AllTools.isZero() {
		return declared
	}
	own := o.Tools[name]
	facts := o.AllTools.applyTo(declared)
	if own.TakesKey != nil {
		facts.keyArgument = cmp.Or(facts.keyArgument, o.AllTools.KeyArgument, declared.keyArgument)
	}
	return own.applyTo(facts)
}
