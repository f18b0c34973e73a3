package client

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/resend"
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
	if !c.scope.inRun() && !isContinuation(params) {
		return t
	}
	digest, callersKey := c.identify(s)
	if isContinuation(params) {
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
		if earlier, ok := c.runs.Find(slot, callersKey); ok {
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

func isContinuation(params *mcp.CallToolParams) bool {
	return params.RequestState != "" || len(params.InputResponses) > 0
}

// roundSlot is where the continuation that carries requestState looks for its key.
func (c *call) roundSlot(digest, requestState string) runstate.Call {
	round := sha256.Sum256([]byte(requestState))
	return runstate.Call{Run: runstate.Run{Server: c.link.serverInRuns()}, Digest: digest, Round: string(round[:])}
}

// guardBlocks reports whether the call has been going round in a loop.
func (c *call) guardBlocks(t *ticket) bool {
	return c.scope.inRun() && c.opts.MaxRepeats > 0 && c.runs.Blocks(t.inRun, c.opts.MaxRepeats, c.scope.writes.Load())
}

func recordOf(s *standing) runstate.Record {
	return runstate.Record{
		Key:         s.key.value,
		KeyArgument: s.state.KeyArgument(),
		KeyExpires:  s.key.expires,
		Server:      s.state.Server(),
		InDoubt:     s.needsChecking(),
	}
}

// keep leaves the call's key and doubt where a repeat will look for them.
func (c *call) keep(t *ticket, s *standing) {
	for _, slot := range t.slots {
		// Outside a run nothing could release a hold, so only a key is worth keeping.
		if slot.Round == "" || s.key.value != "" {
			c.runs.Keep(slot, t.intent, recordOf(s))
		}
	}
}

// shareDoubt lets a repeat find a call in doubt that has not ended yet.
func (c *call) shareDoubt(t *ticket, s standing) {
	if s.needsChecking() && !s.state.Released() {
		c.keep(t, &s)
	}
}

// remember records how a call ended, for the calls that follow. If it leaves a doubt
// behind, it returns the function that drops it.
func (c *call) remember(t *ticket, s *standing, cleared bool) (release func()) {
	if c.scope.inRun() {
		c.updateGuard(t, s)
	}
	if delivery.AsksForInput(s.last.Result) && s.key.value != "" {
		digest, _ := c.identify(s)
		c.runs.Keep(c.roundSlot(digest, toolResultOf(&s.last).RequestState), new(runstate.Intent), recordOf(s))
	}
	if len(t.slots) == 0 {
		return nil
	}

	runs, slots, intent := c.runs, t.slots, t.intent
	finish := func() {
		for _, slot := range slots {
			runs.Finish(slot, intent)
		}
	}
	if cleared {
		runs.Clear(intent)
	}
	addedNoDoubt := s.attempts == 0 || s.state.Released()
	switch {
	case s.state.History() == resend.Done:
		finish()
	case s.needsChecking() && addedNoDoubt:
		if t.earlier.Looked {
			runs.Unlook(intent)
		}
	case s.needsChecking(), keepsKey(s):
		c.keep(t, s)
	default:
		for _, slot := range slots {
			runs.Drop(slot, intent)
		}
	}
	if s.needsChecking() {
		return finish
	}
	return nil
}

// keepsKey reports whether the repeat of a call that is not in doubt should use its key.
func keepsKey(s *standing) bool {
	unfinished := s.last.Verdict.Class == classify.RetrySameCall || s.last.GaveUp != nil
	switch {
	case s.key.value == "", isReplay(&s.last):
		return false
	case unfinished:
		return true
	default:
		return s.state.History() != resend.Untouched
	}
}

// updateGuard tells the loop guard of a success, or of a failure that a repeat would meet again.
func (c *call) updateGuard(t *ticket, s *standing) {
	verdict := s.last.Verdict
	switch {
	case s.last.Succeeded() && s.state.ReadOnly():
		c.runs.NoteSuccess(t.inRun)
		c.runs.NoteRead(t.inRun.Run, s.conn.Server(), t.began)
	case s.last.Succeeded():
		c.runs.NoteWrite(t.inRun.Run)
		c.scope.writes.Add(1)
	case s.attempts == 0 && verdict.Code != CodeInvalidArguments:
		// The call was held back, so its tool has not failed.
	case verdict.Throttle, verdict.InFlight, verdict.Code == CodeCanceled:
		// The model was told to repeat the call, or the program cut it short.
	case verdict.Class == classify.RetrySameCall && s.last.Fate != resend.MayHaveRun:
		// The server is busy or away.
	case delivery.AsksForInput(s.last.Result):
	default:
		failure := fmt.Sprintln(verdict, verdict.Field(), verdict.Message())
		c.runs.NoteFailure(t.inRun, failure, c.scope.writes.Load())
	}
}

// noteOtherRequest learns from a request that is no tool call.
func (c *call) noteOtherRequest(s *standing, began runstate.Moment) {
	if !s.last.Succeeded() {
		return
	}
	switch params := c.params.(type) {
	case *mcp.ListToolsParams:
		c.tools.NotePage(params.Cursor, s.last.Result.(*mcp.ListToolsResult), generationOf(s.conn))
	case *mcp.ReadResourceParams:
		// Reading a resource is as good a look as calling a read-only tool.
		if c.scope.inRun() {
			c.runs.NoteRead(c.currentRun(), s.conn.Server(), began)
		}
	}
}
