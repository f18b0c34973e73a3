package client

import (
	"context"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/resend"
	"github.com/mcpretry/mcpretry/internal/session"
	"github.com/mcpretry/mcpretry/retry"
)

// toolParams returns the params of a tool call.
func (c *call) toolParams() *mcp.CallToolParams { return c.params.(*mcp.CallToolParams) }

// hasPast reports whether earlier calls can bear on this one.
func (c *call) hasPast() bool { return c.scope.isSet() || delivery.IsContinuation(c.toolParams()) }

// prepare checks the arguments. For a call that earlier ones can bear on, it also learns
// which server and tool it is for. If it ends the call, admission still looks into the
// call's past, so that no doubt goes unreported.
func (c *call) prepare(ctx context.Context) standing {
	s := standing{server: c.opts.Name}
	if !c.opts.allows(c.name) {
		return c.snapshot(s).endUnsent(delivery.Stopped(CodeToolNotAllowed, errNotAllowed))
	}
	if failure := c.checkDescription(); failure != nil {
		return c.snapshot(s).endUnsent(failure)
	}
	if !c.hasPast() && isPlainObject(c.toolParams().Arguments) {
		return s
	}
	if s = c.snapshot(s); s.ended || !c.hasPast() {
		return s
	}

	conn, failure := c.acquire(ctx)
	if failure != nil {
		s.tool = c.knownTool()
		return s.endUnsent(failure)
	}
	s.conn, s.server = conn, c.serverName(conn)
	// The journal binds an operation as keyed or unkeyed for good, so that must be known.
	mustKnow := c.scope.inOperation && !c.opts.overridesTakesKey(c.name)
	s.tool, failure = c.lookUp(ctx, conn, mustKnow)
	if failure == nil && mustKnow {
		failure = c.requireListing(&s)
	}
	if failure != nil {
		return s.endUnsent(failure)
	}
	return s
}

// snapshot freezes the arguments, so that every attempt sends the same bytes.
func (c *call) snapshot(s standing) standing {
	if s.arguments != nil {
		return s
	}
	arguments, err := idempotency.Freeze(c.toolParams().Arguments)
	if err != nil {
		return s.endUnsent(badArguments(err))
	}
	s.arguments = &arguments
	return s
}

// newKey gives the call the caller's own key or a random one, if the tool takes a key.
func (c *call) newKey(s standing) standing {
	s.key = callKey{}
	if s.state.KeyArgument() == "" {
		return s
	}
	if s = c.snapshot(s); s.ended {
		return s
	}
	s.key = callKey{value: s.arguments.Key(s.state.KeyArgument()), expires: time.Now().Add(c.opts.replayWindow(s.tool.ReplayWindow))}
	if s.key.value == "" {
		s.key.value = c.mintKey()
	}
	return s
}

// paramsFor returns what the next attempt sends.
func (c *call) paramsFor(s *standing) mcp.Params {
	if s.arguments == nil {
		return c.params
	}
	params := *c.toolParams()
	argument, key := s.state.KeyArgument(), s.key.value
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

// target describes a send to server, for the state machine.
func (c *call) target(server string, s *standing) resend.Target {
	// What an earlier session said of the tool is good enough to add a key, but not to justify
	// a resend.
	declared, isGuess := s.tool.Facts, !s.tool.Current && s.state.History() != resend.Untouched
	if isGuess {
		declared = toolFacts{}
	}
	facts := c.outer.heedInner(c.opts.override(c.name, declared))
	target := resend.Target{
		Server:      server,
		KeyArgument: facts.KeyArgument,
		KeyMayFail:  s.key.value != "" && !time.Now().Before(s.key.expires),
		ReadOnly:    facts.ReadOnly,
		Idempotent:  facts.Idempotent,
	}
	if isGuess && target.KeyArgument == "" {
		// Nobody has said that the tool takes no key, so a call that has one keeps it.
		target.KeyArgument, target.KeyMayFail = s.state.KeyArgument(), true
	}
	return target
}

func (c *call) serverName(conn *session.Conn) string {
	if c.opts.Name != "" {
		return c.opts.Name
	}
	return conn.Name()
}

// requireListing holds a call back if nobody has said whether its tool takes a key.
func (c *call) requireListing(s *standing) *delivery.Report {
	switch {
	case s.tool.Current, s.tool.Listed:
		return nil
	case s.tool.Failure != nil:
		return heldByListing(s.tool.Failure)
	default:
		held := delivery.NotYet(CodeTimeout)
		held.Verdict.Wait, held.GaveUp = c.opts.Retry.InitialWait, retry.ErrDeadline
		return held
	}
}
