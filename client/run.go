package client

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"sync/atomic"

	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/runstate"
	"github.com/mcpretry/mcpretry/internal/toolcache"
)

// WithRun marks the tool calls made under the returned context as one conversation or
// agent run. Within it, two calls to one tool with the same arguments, whatever their
// keys, are the same call. Three things follow:
//
//   - The repeat of a call that gave up or may have run goes under the first call's key.
//     After a success, the same call is a new intent.
//   - If a write that may have run has no key, its repeat is not sent, and ends with
//     [CodeCallInDoubt]. It is sent once a read-only call to that server has succeeded
//     in the run, or after [Outcome.Release].
//   - A call that fails alike [Options.MaxRepeats] times, with no successful write in
//     between, is not sent for a minute, and ends with [CodeRepeatedCall].
//
// A client remembers its last 10,000 calls in doubt, and as many that have failed. An
// empty id means no run.
func WithRun(ctx context.Context, id string) context.Context {
	s := scopeOf(ctx)
	if s.run != id {
		s.run, s.writes = id, new(atomic.Uint64)
	}
	return context.WithValue(ctx, scopeKey{}, &s)
}

// A scope is the run and the operation that a context is in.
type scope struct {
	run string
	// writes counts the run's successful writes through any client, since an edit on one
	// server can mend a failure on another.
	writes      *atomic.Uint64
	operation   string
	inOperation bool // an empty ID is a mistake to report, not the lack of one
	inCheck     bool // the call is made by Options.Check
}

type scopeKey struct{}

func scopeOf(ctx context.Context) scope {
	if s, ok := ctx.Value(scopeKey{}).(*scope); ok {
		return *s
	}
	return scope{}
}

func (s scope) inRun() bool { return s.run != "" }

func (s scope) isSet() bool { return s.inRun() || s.inOperation }

func (c *call) currentRun() runstate.Run {
	return runstate.Run{Server: c.link.serverInRuns(), ID: c.scope.run}
}

// findEarlier looks for the call that this one continues or repeats.
func (c *call) findEarlier(s *standing) ticket {
	t := ticket{intent: new(runstate.Intent)}
	params := c.toolParams()
	if !c.scope.inRun() && !delivery.IsContinuation(params) {
		return t
	}
	digest, callersKey := c.identify(s)
	if delivery.IsContinuation(params) {
		t.slots = append(t.slots, c.roundSlot(digest, params.RequestState))
	}
	if c.scope.inRun() {
		t.inRun = runstate.Call{Run: c.currentRun(), Operation: c.scope.operation, Digest: digest}
		t.began = c.runs.Now()
		// For an operation it is the journal that knows of earlier tries.
		if !c.scope.inOperation {
			t.slots = append(t.slots, t.inRun)
		}
	}
	for _, slot := range t.slots {
		if earlier, ok := c.runs.TakeOver(slot, callersKey); ok {
			t.earlier, t.intent = earlier, earlier.Intent
			break
		}
	}
	return t
}

// identify returns a digest of the call less its key, and that key. A model makes up keys
// also for tools that do not declare one, so an undeclared one is left out too.
func (c *call) identify(s *standing) (digest, callersKey string) {
	if s.arguments == nil {
		// The arguments cannot be sent, but a model repeats those too.
		raw, _ := c.toolParams().Arguments.(json.RawMessage)
		return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q%s", c.name, raw))), ""
	}
	argument := c.opts.override(c.name, s.tool.Facts).KeyArgument
	for _, usual := range toolcache.KeyArguments() {
		if argument == "" && s.arguments.Key(usual) != "" {
			argument = usual
		}
	}
	argument = cmp.Or(argument, toolcache.KeyArguments()[0])
	return s.arguments.Digest(c.name, argument), s.arguments.Key(argument)
}

// With go-sdk's multi round-trip handling off, an input_required result ends a call, and
// the caller continues it with a second one, which must carry the same key.

// roundSlot is where the continuation that carries requestState looks for its key.
func (c *call) roundSlot(digest, requestState string) runstate.Call {
	round := sha256.Sum256([]byte(requestState))
	return runstate.Call{Run: runstate.Run{Server: c.link.serverInRuns()}, Digest: digest, Round: string(round[:])}
}

// guardBlocks reports whether the call has been going round in a loop.
func (c *call) guardBlocks(t *ticket) bool {
	return c.scope.inRun() && c.opts.MaxRepeats > 0 && c.runs.Blocks(t.inRun, c.opts.MaxRepeats, c.scope.writes.Load())
}
