package engine

import (
	"cmp"
	"context"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/keypin"
	"github.com/mcpretry/mcpretry/internal/resend"
	"github.com/mcpretry/mcpretry/internal/toolcache"
	"github.com/mcpretry/mcpretry/retry"
)

// toolParams returns the params of a tool call.
func (c *call) toolParams() *mcp.CallToolParams { return c.params.(*mcp.CallToolParams) }

func (c *call) isContinuation() bool {
	params, isToolCall := c.params.(*mcp.CallToolParams)
	return isToolCall && delivery.IsContinuation(params)
}

// prepare checks the arguments. For a call that earlier ones can bear on, it also learns
// which server and tool it is for. If it ends the call, admission still looks into the
// call's past, so that no doubt goes unreported.
func (c *call) prepare(ctx context.Context) callState {
	s := callState{server: c.via.lastServer(c.opts.Name)}
	if !c.opts.allows(c.name) {
		return c.snapshot(s).endUnsent(delivery.Stopped(CodeToolNotAllowed, errNotAllowed))
	}
	if failure := c.checkDescription(); failure != nil {
		return c.snapshot(s).endUnsent(failure)
	}
	if !c.hasPast && isPlainObject(c.toolParams().Arguments) {
		return s
	}
	if s = c.snapshot(s); s.ended || !c.hasPast {
		return s
	}

	conn, failure := c.acquire(ctx)
	if failure != nil {
		s.tool = c.knownTool()
		return s.endUnsent(failure)
	}
	s.conn = conn
	// The journal binds an operation as keyed or unkeyed for good, so that must be known.
	mustKnow := c.scope.inOperation && !c.opts.overridesTakesKey(c.name)
	s.tool, failure = c.lookUp(ctx, &s, mustKnow)
	// This comes second, since a listing may be the first request to show where the session leads.
	s.server = c.serverOf(conn)
	if failure == nil && mustKnow {
		failure = c.requireListing(&s)
	}
	if failure != nil {
		return s.endUnsent(failure)
	}
	return s
}

// snapshot freezes the arguments, so that every attempt sends the same bytes.
func (c *call) snapshot(s callState) callState {
	if c.frozen == nil {
		arguments, err := idempotency.Freeze(c.toolParams().Arguments)
		if err != nil {
			return s.endUnsent(badArguments(err))
		}
		c.frozen = &arguments
	}
	s.arguments = c.frozen
	return s
}

// newKey gives the call the caller's own key or else a random one, if the tool takes a key.
func (c *call) newKey(s callState) callState {
	s.key = callKey{}
	if s.state.KeyArgument() == "" {
		return s
	}
	if s = c.snapshot(s); s.ended {
		return s
	}
	s.key.expires = time.Now().Add(c.opts.replayWindow(s.tool.ReplayWindow))
	if given := s.arguments.Key(s.state.KeyArgument()); given != "" {
		// A key that bears the mark of this fallback is known to be one of ours.
		if isKeyOfFallback(given, c.opts.Name) || !c.opts.ignoresKeyOf(c.name) {
			s.key.value = given
		}
	}
	if s.key.value == "" {
		s.key.value = keypin.Pin(c.mintKey(), s.storeToPinTo())
	}
	return s
}

// paramsFor returns what the next attempt sends.
func (c *call) paramsFor(s *callState) mcp.Params {
	if s.arguments == nil {
		return c.params
	}
	params := *c.toolParams()
	argument, key := s.state.KeyArgument(), cmp.Or(s.key.sent, s.key.value)
	if argument == "" && s.unhonouredKey != "" {
		argument, key = s.tool.RequiredKey, s.unhonouredKey
	}
	// A key of the caller's own stays as they wrote it, even if that is not as a string.
	if argument != "" && s.arguments.Key(argument) != key {
		params.Arguments = s.arguments.WithKey(argument, key)
	} else {
		params.Arguments = s.arguments.JSON()
	}
	return &params
}

// facts returns what counts of the tool, given what its server has declared.
func (c *call) facts(declared toolFacts) toolFacts {
	facts := c.outer.heedInner(c.opts.override(c.name, declared))
	// Whoever makes a call an operation takes it for a write.
	facts.NamedAsRead = facts.NamedAsRead && !c.scope.inOperation
	if toolcache.IsNested(facts.KeyArgument) && !c.hasPlaceForKey(facts) {
		facts.KeyArgument = ""
	}
	return facts
}

// hasPlaceForKey reports whether the call's arguments can take a key inside an object.
func (c *call) hasPlaceForKey(facts toolFacts) bool {
	arguments, _ := idempotency.Freeze(c.toolParams().Arguments) // those that cannot be frozen are not sent
	lacksHolder := facts.KeyHolder != "" && arguments.Key(facts.KeyHolder) == ""
	return !lacksHolder && arguments.HasPlaceFor(facts.KeyArgument)
}

// target describes the next send, for the state machine.
func (c *call) target(s *callState) resend.Target {
	// A stale list is good enough to add a key, but not to justify a resend.
	declared, isGuess := s.tool.Facts, !s.tool.Current && s.state.History() != resend.Untouched
	if isGuess {
		declared = toolFacts{}
	}
	facts := c.facts(declared)
	target := resend.Target{
		Server:      s.server,
		KeyArgument: facts.KeyArgument,
		KeyMayFail:  s.key.value != "" && !time.Now().Before(s.key.expires),
		ReadOnly:    facts.ReadOnly,
		Idempotent:  facts.Idempotent,
		NamedAsRead: facts.NamedAsRead,
	}
	if isGuess && target.KeyArgument == "" {
		// Nobody has said that the tool takes no key, so a call that has one keeps it.
		target.KeyArgument, target.KeyMayFail = s.state.KeyArgument(), true
	}
	return target
}

// requireListing holds a call back if nobody has said whether its tool takes a key.
func (c *call) requireListing(s *callState) *delivery.Report {
	switch {
	case s.tool.Current, s.tool.Listed:
		return nil
	case s.tool.Failure != nil:
		return heldByListing(s.tool.Failure)
	default:
		held := delivery.NotYet(delivery.CodeTimeout)
		held.Verdict.Wait, held.GaveUp = c.opts.Retry.InitialWait, retry.ErrDeadline
		return held
	}
}
