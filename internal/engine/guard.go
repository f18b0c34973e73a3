package engine

import (
	"encoding/json"
	"fmt"
	"regexp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/loopguard"
	"github.com/mcpretry/mcpretry/internal/resend"
)

// This file is a call's dealings with the loop guard.

func (c *call) asGuarded(s *callState) loopguard.Call {
	return loopguard.Call{Run: c.scope.run, Operation: c.scope.operation, Server: s.server, Digest: s.digest}
}

// guardBlocks reports whether the call has been going round in a loop.
func (c *call) guardBlocks(s *callState) bool {
	return c.scope.inRun() && c.opts.MaxRepeats > 0 && c.guard.Blocks(c.asGuarded(s), c.opts.MaxRepeats, c.scope.writes.Load())
}

// updateGuard tells the loop guard of a success, or of a failure that a repeat would meet again.
func (c *call) updateGuard(s *callState, last *delivery.Report) {
	verdict := last.Verdict
	isHeldBack := s.attempts == 0 || last.Fate == resend.NeverSent
	isModelsFault := verdict.Code == delivery.CodeInvalidArguments || s.isRefusedByProgram()
	switch {
	case !c.scope.inRun():
	case last.Succeeded() && s.state.IsHarmless():
		c.guard.NoteSuccess(c.asGuarded(s))
	case last.Succeeded():
		c.guard.NoteWrite(c.scope.run)
		c.scope.writes.Add(1)
	case isHeldBack && !isModelsFault:
		// The call was held back, so its tool has not failed.
	case verdict.Throttle, verdict.InFlight, verdict.Code == delivery.CodeCanceled:
		// The model was told to repeat the call, or the program cut it short.
	case isBusyOrAway(last):
	case delivery.AsksForInput(last.Result):
	default:
		c.guard.NoteFailure(c.asGuarded(s), describeFailure(last), c.scope.writes.Load())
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
