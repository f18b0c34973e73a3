package client

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/toolcache"
)

// Neither of two servers knows what the other has done, and a key means nothing to the other.
// So a call that may have run is bound to its server, and only one that is bound to neither
// may go from the first to the second.

// call sends a call to the member's server, or to its fallback.
func (m *member) call(ctx context.Context, params *mcp.CallToolParams, wait *WaitOptions) (Outcome, *Client) {
	primary := m.primary.client
	if m.fallback == nil {
		return primary.do(ctx, params, wait), primary
	}
	either := func() Outcome { return m.callEither(ctx, params, wait) }
	call := primary.engine.newCall(ctx, primary.link, params)
	call.wait = wait
	var outcome Outcome
	if call.mayJoin(ctx) {
		// A repeat that had only joined the call on the first server would follow it to the second.
		outcome, _ = call.joinOrMake(ctx, call.source+" or its fallback", either)
	} else {
		outcome = either()
	}
	if outcome.server == m.fallback.client.name() {
		return outcome, m.fallback.client
	}
	return outcome, primary
}

func (m *member) callEither(ctx context.Context, params *mcp.CallToolParams, wait *WaitOptions) Outcome {
	primary, fallback := m.primary.client, m.fallback.client
	sendTo := func(c *Client) Outcome {
		if c == fallback {
			return c.do(context.WithValue(ctx, asFallbackKey{}, c.engine), params, wait)
		}
		return c.do(ctx, params, wait)
	}

	if bound := m.boundTo(ctx, params); bound != nil {
		return sendTo(bound)
	}
	first, second := primary, fallback
	if fallback.isWantedForLook(ctx, params) {
		first, second = fallback, primary
	}
	outcome := sendTo(first)
	// The first server may have kept the call for long, and another worker may have sent it meanwhile.
	if ctx.Err() != nil || !first.leavesToFallback(&outcome) || m.boundTo(ctx, params) == first {
		return outcome
	}
	first.logFallback(ctx, &outcome, second)
	if other := sendTo(second); !addsNothing(&other) {
		return other
	}
	return outcome
}

// boundTo returns the only client that a call may go to, or nil if it may go to either.
func (m *member) boundTo(ctx context.Context, params *mcp.CallToolParams) *Client {
	primary, fallback := m.primary.client, m.fallback.client
	onPrimary, onFallback := primary.tiesOf(ctx, params), fallback.tiesOf(ctx, params)
	switch {
	case onFallback.isBound:
		return fallback
	case onPrimary.isBound:
		return primary
	case isKeyOfFallback(onFallback.key, fallback.name()), isKeyOfFallback(onPrimary.key, fallback.name()):
		return fallback
	case cmp.Or(onPrimary.key, onFallback.key) != "" && !primary.engine.opts.HideKey:
		// The caller may be repeating a call that another process left in doubt.
		return primary
	case onFallback.err != nil:
		// That journal may hold a doubt. Its client cannot send a write without it, and says so.
		return fallback
	case onPrimary.err != nil, delivery.IsContinuation(params):
		return primary
	case scopeOf(ctx).inOperation && primary.engine.opts.Journal != fallback.engine.opts.Journal:
		// Nothing would keep two workers from each sending the operation to one of the servers.
		return primary
	default:
		return nil
	}
}

// ties is what may bind a call to one server.
type ties struct {
	isBound bool   // by an earlier call that the ledger has
	err     error  // why the ledger cannot say
	key     string // the caller's own
}

// tiesOf looks into a call's past as the client would, without sending anything.
func (c *Client) tiesOf(ctx context.Context, params *mcp.CallToolParams) ties {
	call := c.engine.newCall(ctx, c.link, params)
	s := call.foresee()
	if s.ended || s.state.IsHarmless() {
		return ties{}
	}
	var t ties
	t.isBound, t.err = call.ledger.Binds(ctx, call.write(&s))
	t.key = s.givenKey
	for _, usual := range toolcache.KeyArguments() {
		t.key = cmp.Or(t.key, s.arguments.Key(usual))
	}
	return t
}

// isWantedForLook reports whether a call is a read by which a model checks on a doubt that it has
// with this client's server. The other server may not show the effect.
func (c *Client) isWantedForLook(ctx context.Context, params *mcp.CallToolParams) bool {
	if !c.engine.ledger.WantsLook(scopeOf(ctx).run) {
		return false
	}
	call := c.engine.newCall(ctx, c.link, params)
	return call.foresee().state.IsHarmless()
}

// leavesToFallback reports whether a call that has ended so certainly did not run, and
// failed for a reason that another server may not have.
func (c *Client) leavesToFallback(o *Outcome) bool {
	// For a read, wording that suggests a refusal is evidence enough.
	didNotRun := o.more().untouched || o.more().harmless
	switch {
	case o.Unknown, !didNotRun, o.InFlight, !o.Job().IsZero():
		return false
	case o.Class == classify.RetrySameCall:
		return true
	case o.Class == classify.Stop:
		// A stop from the tool, the guard or the journal is a decision, which is not to be
		// got round. A server that cannot be started or signed in to has made none.
		lacksSession := c.link.Health()
		return lacksSession != nil && lacksSession.Verdict.Code == o.Code && !c.engine.isClosed()
	default:
		return false
	}
}

// logFallback ties together two calls that a log would otherwise show as unrelated.
func (c *Client) logFallback(ctx context.Context, o *Outcome, fallback *Client) {
	opts := c.engine.opts
	if opts.Logger == nil {
		return
	}
	attrs := verdictAttrs(o.Verdict)
	if opts.Audit {
		attrs = append(attrs, slog.String("server", o.Server()), slog.String("fallback", printableName(fallback.name())))
	}
	opts.Logger.LogAttrs(ctx, slog.LevelWarn, "mcp call goes to the fallback", attrs...)
}

// addsNothing reports whether the fallback's outcome tells the caller less than the first
// server's: it was down too, or it lacks the tool.
func addsNothing(o *Outcome) bool {
	if o.Class == classify.Success || o.Unknown {
		return false
	}
	return o.Attempts == 0 || len(o.more().nearest) > 0
}

// A key that is made for a fallback ends in a digest of its start and the server's name. A
// caller who repeats the call under that key thus finds the way back, even from another
// process. It is still a UUID, with 90 random bits.

// keyMarkLength is how many of a key's characters the digest takes.
const keyMarkLength = 8

// asFallbackKey is the context key of the engine that is called as a fallback.
type asFallbackKey struct{}

// mintKey returns a new random key for the call.
func (c *call) mintKey() string {
	key := idempotency.NewKey()
	if c.outer.Value(asFallbackKey{}) == c.engine {
		return markKey(key, c.opts.Name)
	}
	return key
}

func markKey(key, server string) string {
	start := key[:len(key)-keyMarkLength]
	sum := sha256.Sum256([]byte(start + server))
	return start + hex.EncodeToString(sum[:])[:keyMarkLength]
}

func isKeyOfFallback(key, server string) bool {
	return len(key) > keyMarkLength && key == markKey(key, server)
}
