package client

import (
	"encoding/json"
	"fmt"
	"regexp"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/resend"
	"github.com/mcpretry/mcpretry/internal/runstate"
)

// This file leaves behind what the later calls of a run need to know of this one.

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
	if cleared {
		c.runs.Clear(t.intent)
	}
	c.keepOrForget(t, s)
	if !s.needsChecking() {
		return nil
	}
	runs, slots, intent := c.runs, t.slots, t.intent
	return func() {
		runs.Clear(intent)
		for _, slot := range slots {
			runs.Drop(slot, intent)
		}
	}
}

// keepOrForget decides whether a repeat of the call will be the same intent or a new one.
func (c *call) keepOrForget(t *ticket, s *standing) {
	addedNoDoubt := s.attempts == 0 || s.state.Released()
	switch {
	case s.state.History() == resend.Done:
		for _, slot := range t.slots {
			c.runs.Succeed(slot, t.intent)
		}
	case s.needsChecking() && addedNoDoubt:
		c.runs.ReturnRelease(t.earlier)
	case s.needsChecking(), keepsKey(t, s):
		c.keep(t, s)
	default:
		for _, slot := range t.slots {
			c.runs.Drop(slot, t.intent)
		}
	}
}

// learnOfTwins tells a call that another for the same intent has succeeded meanwhile.
func (c *call) learnOfTwins(t *ticket, s standing) standing {
	if t.intent != nil && c.runs.HasSucceeded(t.intent) && !s.state.ReadOnly() {
		s.state = s.state.Learn(resend.Done)
	}
	return s
}

// keepsKey reports whether the repeat of a call that is not in doubt should use its key.
func keepsKey(t *ticket, s *standing) bool {
	unfinished := s.last.Verdict.Class == classify.RetrySameCall || s.last.GaveUp != nil
	switch {
	case s.key.value == "", isReplay(&s.last):
		return false
	case unfinished:
		return true
	case s.key.value == t.earlier.Key && !s.hasToolsLastWord():
		// The earlier call may only have seemed refused.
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
	case isBusyOrAway(&s.last):
	case delivery.AsksForInput(s.last.Result):
	default:
		c.runs.NoteFailure(t.inRun, describeFailure(&s.last), c.scope.writes.Load())
	}
}

// saysBusy matches the codes with which a server says that it cannot serve for now.
var saysBusy = regexp.MustCompile(`(?i)busy|unavailable|transient|temporar|http_(?:424|503|529)`)

// isBusyOrAway reports whether a failure is the server's state, and says nothing of the call.
// A crash or a timeout may be the call's own doing, and come each time.
func isBusyOrAway(failure *delivery.Report) bool {
	if failure.Verdict.Class != classify.RetrySameCall {
		return false
	}
	return failure.Fate != resend.MayHaveRun || saysBusy.MatchString(failure.Verdict.Code)
}

// describeFailure returns all by which one failure can differ from another.
func describeFailure(failure *delivery.Report) string {
	if result := toolResultOf(failure); result != nil {
		content, _ := json.Marshal([]any{result.Content, result.StructuredContent}) // what does not encode cannot differ
		return fmt.Sprintln(failure.Verdict, string(content))
	}
	return fmt.Sprintln(failure.Verdict, failure.Verdict.Field(), failure.Verdict.Message())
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
		// Reading a resource is as good a look as calling a read-only tool, unless go-sdk may
		// have answered from its cache.
		if c.scope.inRun() && s.last.Result.(*mcp.ReadResourceResult).TTLMs <= 0 {
			c.runs.NoteRead(c.currentRun(), s.conn.Server(), began)
		}
	}
}
