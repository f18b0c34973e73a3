package client

import (
	"context"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/idempotency"
)

// toolCall is the part of a call that only tools/call has.
type toolCall struct {
	list  *toolList // where the facts came from
	facts toolFacts
	// listVersion is the catalog's version when the call began.
	listVersion uint64
	// resendable holds if the latest send is safe to repeat.
	resendable bool

	args      idempotency.Arguments
	frozen    bool
	fields    map[string]any // a copy of the arguments, if that is sent in place of args
	callerKey string         // the key that the caller put in the arguments
	keyedAs   string         // the argument that holds the key that is sent
	adopted   bool           // the key is an earlier call's
	digest    string

	heldBack bool    // preparation ended the call
	run      runCall // zero outside a run, or if the guard stopped the call
	claim    *idempotency.Claim
}

// prepareTool learns what the tool is, and settles the key and the arguments.
// It returns the reason if the call must not be sent.
func (c *call) prepareTool(ctx context.Context) *Error {
	params := c.params.(*mcp.CallToolParams)
	run, operation, inOperation := scopeOf(ctx)
	inRun := run != ""
	known := c.recallTool()
	keyed := known && c.tool.facts.keyArgument != "" // then chooseKey checks the arguments
	if inRun || inOperation || !keyed && !isPlainObject(params.Arguments) {
		if failure := c.freezeArguments(); failure != nil {
			return c.guardUnsendable(run, failure)
		}
	} else if known && !keyed && !isContinuation(params) {
		return nil // there is nothing to settle
	}

	c.tool.listVersion = c.engine.catalog.version()
	conn, failure := c.link.acquire(ctx)
	if failure == nil {
		failure = c.learnTool(ctx, conn, false)
	}
	if failure == nil {
		failure = c.requireFacts(inRun, inOperation)
	}
	if failure == nil {
		failure = c.chooseKey()
	}
	// Even a call that fails here must report the key and the doubt it inherits.
	if isContinuation(params) && c.freezeArguments() == nil {
		c.adopt(c.pausedAt(params.RequestState))
	}
	if inRun && !inOperation { // an operation's ID says which intent it is
		c.adopt(c.repeatIn(run))
	}
	if failure == nil && inRun {
		failure = c.guard(runCall{run, c.digest()})
	}
	if inOperation && !c.tool.facts.readOnly {
		if failure == nil {
			failure = c.beginOperation(ctx, operation)
		} else {
			failure = c.recallOperation(ctx, operation, failure)
		}
	}
	if c.tool.heldBack = failure != nil; failure == nil {
		c.sealArguments()
	}
	return failure
}

// recallTool takes the tool's facts from the catalog, if they are there. If the
// session has changed since, clearToSend finds that out.
func (c *call) recallTool() bool {
	t := &c.tool
	list := c.engine.catalog.current.Load()
	declared, ok := list.meets(listNeed{name: c.name})
	if !ok || list.failure != nil {
		return false
	}
	t.list, t.listVersion, t.facts = list, list.version, c.engine.opts.override(c.name, declared)
	return true
}

// requireFacts holds a call back if a failed listing has left it unknown whether
// the tool takes a key, and to go ahead without one would do harm.
func (c *call) requireFacts(inRun, inOperation bool) *Error {
	t := &c.tool
	if t.list.failure == nil || t.facts.listed || t.facts.keyArgument != "" || c.engine.opts.settlesKey(c.name) {
		return nil
	}
	// An operation would be bound as unkeyed for good, a run's repeat would come
	// with a key that the first send lacked, and a throttle has asked for a wait.
	if inOperation || inRun || t.list.failure.Outcome.Throttle {
		return t.list.failure
	}
	return nil
}

// clearToSend checks, just before each send, what may have changed since the
// last: the session, the tool, and the key's age.
func (c *call) clearToSend(ctx context.Context, conn *conn) *Error {
	t := &c.tool
	mayHaveRun := c.outcome.Unknown || t.claim != nil && t.claim.Prior == idempotency.Done
	if c.outcome.Attempts > 0 || t.list.connID < conn.id && t.list.failedOn < conn.id {
		if failure := c.learnTool(ctx, conn, c.outcome.Unknown); failure != nil {
			return failure
		}
		// A key is added late only if no send can have run without it.
		if t.keyedAs == "" && t.facts.keyArgument != "" && !mayHaveRun && t.claim == nil {
			if failure := c.chooseKey(); failure != nil {
				return failure
			}
			c.sealArguments()
		}
	}

	t.resendable = c.safeToRepeat(t.facts)
	switch {
	case !mayHaveRun, c.outcome.InFlight: // in flight, the server has just shown that it knows the call
		return nil
	case !t.resendable:
		return ownError(codeUnsafeResend, errUnsafeResend)
	case t.list.connID < conn.id && !c.safeToRepeat(c.engine.opts.override(c.name, toolFacts{})):
		return t.list.failure // only an earlier session has vouched for the tool
	default:
		return nil
	}
}

func (c *call) safeToRepeat(facts toolFacts) bool {
	t := &c.tool
	keyed := t.keyedAs != "" && t.keyedAs == facts.keyArgument && (t.claim == nil || time.Now().Before(t.claim.Expires))
	return keyed || facts.readOnly || facts.idempotent
}

// learnTool looks the tool up. If the answer is to justify a resend, it must be
// no older than the call.
func (c *call) learnTool(ctx context.Context, conn *conn, forResend bool) *Error {
	need := listNeed{name: c.name, connID: conn.id}
	if forResend {
		need.after = c.tool.listVersion
	}
	list := c.engine.catalog.current.Load()
	facts, ok := list.meets(need)
	if !ok {
		if list = c.engine.relist(ctx, c.link, list, need, c.params); list == nil {
			return canceled(ctx)
		}
		facts = list.tools[c.name]
	}
	c.tool.list, c.tool.facts = list, c.engine.opts.override(c.name, facts)
	return nil
}

// finishTool tells each part that remembers calls how this one ended.
func (c *call) finishTool(ctx context.Context) {
	t, o := &c.tool, &c.outcome
	if t.claim != nil {
		c.finishOperation(ctx)
	}
	if t.run.run != "" {
		c.leaveRun()
	}
	if !t.heldBack && o.Key != "" {
		c.holdKeyIfPaused()
	}
	if o.Class != classify.Success {
		o.tool, o.list = c.name, t.list
		noteInner(ctx, o)
	}
	if t.list != nil && (o.Class != classify.Success || t.list.failure != nil) {
		c.engine.catalog.noteOutcome(t.list, c.name, o)
	}
}
