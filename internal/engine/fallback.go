package engine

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
	"github.com/mcpretry/mcpretry/internal/job"
	"github.com/mcpretry/mcpretry/internal/keypin"
	"github.com/mcpretry/mcpretry/internal/toolcache"
)

// Neither of two servers knows what the other has done, and a key means nothing to the other.
// So a call that may have run is bound to its server, and only one that is bound to neither
// may go from the first to the second.

// A Pair is a server and its fallback, which may be nil. Both have names, and not the same.
type Pair struct{ Primary, Fallback *Engine }

// Do sends a call to the first server or to its fallback, and says whose outcome it returns.
func (p Pair) Do(ctx context.Context, params *mcp.CallToolParams, wait *Wait) (Outcome, *Engine) {
	primary := p.Primary
	if p.Fallback == nil {
		return primary.Do(ctx, params, wait), primary
	}
	either := func() Outcome { return p.callEither(ctx, params, wait) }
	call := primary.newCall(ctx, primary.via, params)
	call.wait = wait
	var outcome Outcome
	if call.mayJoin(ctx) {
		// A repeat that had only joined the call on the first server would follow it to the second.
		outcome, _ = call.joinOrMake(ctx, call.source+" or its fallback", either)
	} else {
		outcome = either()
	}
	if outcome.server == p.Fallback.Name() {
		return outcome, p.Fallback
	}
	return outcome, primary
}

func (p Pair) callEither(ctx context.Context, params *mcp.CallToolParams, wait *Wait) Outcome {
	primary, fallback := p.Primary, p.Fallback
	sendTo := func(e *Engine) Outcome {
		if e == fallback {
			return e.Do(context.WithValue(ctx, asFallbackKey{}, p), params, wait)
		}
		return e.Do(ctx, params, wait)
	}

	if bound := p.boundTo(ctx, params); bound != nil {
		return sendTo(bound)
	}
	first, second := primary, fallback
	if fallback.isWantedForLook(ctx, params) {
		first, second = fallback, primary
	}
	outcome := sendTo(first)
	// The first server may have kept the call for long, and another worker may have sent it meanwhile.
	if ctx.Err() != nil || !first.leavesToFallback(&outcome) || p.boundTo(ctx, params) == first {
		return outcome
	}
	first.logFallback(ctx, &outcome, second)
	if other := sendTo(second); !addsNothing(&other) {
		return other
	}
	return outcome
}

// boundTo returns the only client that a call may go to, or nil if it may go to either.
func (p Pair) boundTo(ctx context.Context, params *mcp.CallToolParams) *Engine {
	primary, fallback := p.Primary, p.Fallback
	onPrimary, onFallback := primary.tiesOf(ctx, params), fallback.tiesOf(ctx, params)
	switch {
	case onFallback.isBound:
		return fallback
	case onPrimary.isBound:
		return primary
	case isKeyOfFallback(onFallback.key, fallback.Name()), isKeyOfFallback(onPrimary.key, fallback.Name()):
		return fallback
	case cmp.Or(onPrimary.key, onFallback.key) != "" && !primary.opts.ignoresKeyOf(params.Name):
		// The caller may be repeating a call that another process left in doubt.
		return primary
	case onFallback.err != nil:
		// That journal may hold a doubt. Its client cannot send a write without it, and says so.
		return fallback
	case onPrimary.err != nil, delivery.IsContinuation(params):
		return primary
	case scopeOf(ctx).inOperation && primary.opts.Journal != fallback.opts.Journal:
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
func (e *Engine) tiesOf(ctx context.Context, params *mcp.CallToolParams) ties {
	call := e.newCall(ctx, e.via, params)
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
func (e *Engine) isWantedForLook(ctx context.Context, params *mcp.CallToolParams) bool {
	if !e.ledger.WantsLook(scopeOf(ctx).run) {
		return false
	}
	call := e.newCall(ctx, e.via, params)
	return call.foresee().state.IsHarmless()
}

// leavesToFallback reports whether a call that has ended so certainly did not run, and
// failed for a reason that another server may not have.
func (e *Engine) leavesToFallback(o *Outcome) bool {
	// For a read, wording that suggests a refusal is evidence enough.
	didNotRun := o.more().untouched || o.more().harmless
	switch {
	case o.Unknown, !didNotRun, o.InFlight, o.Job() != job.Handle{}:
		return false
	case o.Class == classify.RetrySameCall:
		return true
	case o.Class == classify.Stop:
		// A stop from the tool, the guard or the journal is a decision, which is not to be
		// got round. A server that cannot be started or signed in to has made none.
		lacksSession := e.via.Health()
		return lacksSession != nil && lacksSession.Verdict.Code == o.Code && !e.isClosed()
	default:
		return false
	}
}

// logFallback ties together two calls that a log would otherwise show as unrelated.
func (e *Engine) logFallback(ctx context.Context, o *Outcome, fallback *Engine) {
	opts := e.opts
	if opts.Logger == nil {
		return
	}
	attrs := VerdictAttrs(o.Verdict)
	if opts.Audit {
		attrs = append(attrs, slog.String("server", o.Server()), slog.String("fallback", PrintableName(fallback.Name())))
	}
	opts.Logger.LogAttrs(ctx, slog.LevelWarn, "mcp call goes to the fallback", attrs...)
}

// addsNothing reports whether the fallback's outcome tells the caller less than the first
// server's: it was down too, or it lacks the tool.
func addsNothing(o *Outcome) bool {
	if o.Class == classify.Success || o.Unknown || o.more().isRefusal {
		return false
	}
	return o.Attempts == 0 || len(o.more().nearest) > 0
}

// A key that is made for a fallback ends in a digest of its start and the server's name. A
// caller who repeats the call under that key thus finds the way back, even from another
// process. It is still a UUID, with 90 random bits.

// keyMarkLength is how many of a key's characters the digest takes.
const keyMarkLength = 8

// asFallbackKey is the context key of the pair whose fallback is being called.
type asFallbackKey struct{}

// asFallback reports whether the engine is called as a fallback, and in which pair.
func (e *core) asFallback(ctx context.Context) (Pair, bool) {
	pair, ok := ctx.Value(asFallbackKey{}).(Pair)
	return pair, ok && pair.Fallback.core == e
}

// mintKey returns a new random key for the call.
func (c *call) mintKey() string {
	key := idempotency.NewKey()
	if _, isFallback := c.asFallback(c.outer); isFallback {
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
	key, _ = keypin.Split(key)
	return len(key) > keyMarkLength && key == markKey(key, server)
}
