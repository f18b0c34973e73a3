package client

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/resend"
	"github.com/mcpretry/mcpretry/internal/runstate"
)

// Neither of two servers knows what the other has done, and a key means nothing to the other.
// So a call that may have run is bound to its server, and only one that is bound to neither
// may go from the first to the second.

// call sends a call to the member's server, or to its fallback.
func (m *member) call(ctx context.Context, params *mcp.CallToolParams, send sender) (Outcome, *Client) {
	primary := m.primary.client
	if m.fallback == nil {
		return send(primary, ctx, params), primary
	}
	fallback := m.fallback.client
	sendTo := func(c *Client) Outcome {
		ctx := ctx
		if c == fallback {
			ctx = context.WithValue(ctx, asFallbackKey{}, c.engine)
		}
		outcome := send(c, ctx, params)
		return m.open.note(ctx, c, params, outcome)
	}

	if bound := m.boundTo(ctx, params); bound != nil {
		return sendTo(bound), bound
	}
	first := sendTo(primary)
	if ctx.Err() != nil || !primary.leavesToFallback(&first) {
		return first, primary
	}
	primary.logFallback(ctx, &first, fallback)
	second := sendTo(fallback)
	if addsNothing(&second) {
		return first, primary
	}
	return second, fallback
}

// boundTo returns the only client that a call may go to, or nil if it may go to either. The
// signs of a repeat are taken from the surest to the weakest.
func (m *member) boundTo(ctx context.Context, params *mcp.CallToolParams) *Client {
	if home := m.homeOfOperation(ctx, params.Name); home != nil {
		return home
	}
	primary, fallback := m.primary.client, m.fallback.client
	onPrimary, onFallback := primary.recognise(ctx, params), fallback.recognise(ctx, params)
	switch {
	case fallback.engine.runs.InDoubt(onFallback.inRun):
		return fallback
	case primary.engine.runs.InDoubt(onPrimary.inRun):
		return primary
	case isKeyOfFallback(onFallback.key, fallback.name()), isKeyOfFallback(onPrimary.key, fallback.name()):
		return fallback
	case onPrimary.key != "", onFallback.key != "":
		// The caller may be repeating a call that another process left in doubt.
		return primary
	case scopeOf(ctx).inOperation && primary.engine.opts.Journal != fallback.engine.opts.Journal:
		// Nothing would keep two workers from each sending the operation to one of the servers.
		return primary
	case m.open.has(fallback, onFallback.inRun):
		return fallback
	case m.open.has(primary, onPrimary.inRun):
		return primary
	case scopeOf(ctx).inOperation && !delivery.IsContinuation(params):
		// An operation is an intent of its own, whatever other calls it resembles.
		return nil
	case m.open.has(fallback, onFallback.anywhere()):
		return fallback
	case m.open.has(primary, onPrimary.anywhere()), delivery.IsContinuation(params):
		return primary
	default:
		return nil
	}
}

// homeOfOperation returns the client whose server has run the operation or may have, or nil.
// If a journal cannot be read now, or changes meanwhile, it still holds back from one server
// what may have run on the other.
func (m *member) homeOfOperation(ctx context.Context, tool string) *Client {
	s := scopeOf(ctx)
	if !s.inOperation {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, beginTimeout)
	defer cancel()
	primary, fallback := m.primary.client, m.fallback.client
	entry, err := fallback.engine.opts.Journal.Get(ctx, s.operation)
	// A refused try leaves its key behind unless the refusal was certain.
	hasLiveKey := entry.Key != "" && time.Since(entry.Started) < fallback.engine.opts.replayWindow(0)
	neverRan := historyOf(entry.State) == resend.Untouched && !hasLiveKey
	switch {
	case err != nil, neverRan, entry.Tool != tool:
		return nil
	case entry.BelongsTo(primary.name()):
		return primary
	case entry.BelongsTo(fallback.name()):
		return fallback
	default:
		return nil
	}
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

// A callIdentity is what tells a call's repeats from other calls.
type callIdentity struct {
	inRun runstate.Call
	key   string // the caller's own
}

// anywhere identifies the call by its arguments alone.
func (id callIdentity) anywhere() runstate.Call { return runstate.Call{Digest: id.inRun.Digest} }

// recognise identifies a call as the client would, without sending anything.
func (c *Client) recognise(ctx context.Context, params *mcp.CallToolParams) callIdentity {
	call := c.engine.newCall(ctx, c.link, params)
	s := call.snapshot(standing{tool: call.knownTool()})
	digest, key := call.identify(&s)
	return callIdentity{runstate.Call{Run: call.currentRun(), Operation: call.scope.operation, Digest: digest}, key}
}

// maxOpenCalls bounds what openCalls remembers.
const maxOpenCalls = 10_000

// openCalls remembers the unfinished calls that no run or journal does: those in doubt
// outside both, those that wait for input, and those of a run whose refusal is unproven.
type openCalls struct {
	calls *lru.Cache[openCall, struct{}]
}

type openCall struct {
	client *Client
	call   runstate.Call
}

func newOpenCalls() *openCalls {
	calls, _ := lru.New[openCall, struct{}](maxOpenCalls) // it fails only for a size below 1
	return &openCalls{calls}
}

func (o *openCalls) has(c *Client, call runstate.Call) bool {
	return o.calls.Contains(openCall{c, call})
}

// note learns from an outcome, and returns it with a Release that also makes o forget.
func (o *openCalls) note(ctx context.Context, c *Client, params *mcp.CallToolParams, outcome Outcome) Outcome {
	// The call may have taught the client which argument is the key, so it is identified anew.
	id := c.recognise(ctx, params)
	call, inRun := openCall{c, id.anywhere()}, openCall{c, id.inRun}
	switch {
	case outcome.Class == classify.Success:
		o.calls.Remove(call)
		o.calls.Remove(inRun)
	case delivery.AsksForInput(outcome.Result):
		o.calls.Add(call, struct{}{})
	case outcome.needsChecking() && !scopeOf(ctx).isSet():
		o.calls.Add(call, struct{}{})
		more := outcome.more()
		more.release = func() { o.calls.Remove(call) }
		outcome.details = &more
	case reliesOnKey(&outcome) && scopeOf(ctx).inRun():
		o.calls.Add(inRun, struct{}{})
	}
	return outcome
}

// reliesOnKey reports whether a write that is not in doubt failed without proof of a refusal.
// Its key then makes a repeat safe, but only on the same server.
func reliesOnKey(o *Outcome) bool {
	return o.Key != "" && !o.Unknown && !o.more().untouched && !o.more().harmless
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
