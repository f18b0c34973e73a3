package engine

import (
	"context"
	"crypto/sha256"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/feedback"
	"github.com/mcpretry/mcpretry/internal/loopguard"
	"github.com/mcpretry/mcpretry/internal/toolname"
)

// This file holds what a group of engines needs of their outcomes.

// NoSuchTool answers a call whose name leads to no server, as a server would. The guard counts such
// calls, and nearest names the tools that the model may have meant.
func NoSuchTool(ctx context.Context, guard *loopguard.Guard, name string, nearest []string) Outcome {
	outcome := Unsent(delivery.Stopped(CodeToolNotFound, errNoSuchServer))
	outcome.Class = classify.FixAndRetry

	if s := scopeOf(ctx); s.inRun() {
		digest := sha256.Sum256([]byte(name))
		call := loopguard.Call{Run: s.run, Digest: string(digest[:])}
		if guard.Blocks(call, defaultMaxRepeats, s.writes.Load()) {
			outcome = Unsent(delivery.Stopped(CodeRepeatedCall, errRepeatedCall))
		} else {
			guard.NoteFailure(call, CodeToolNotFound, s.writes.Load())
		}
	}
	outcome.details.nearest = nearest
	return outcome
}

// Prefixed returns the outcome of a call to tool, with feedback that names the engine's tools as a
// group lists them.
func (e *Engine) Prefixed(o Outcome, prefix, tool string) Outcome {
	if o.details == nil || o.Class == classify.Success {
		return o
	}
	renamed := *o.details
	renamed.nearest = nil
	for _, nearest := range o.details.nearest {
		renamed.nearest = append(renamed.nearest, toolname.Join(prefix, nearest))
	}
	renamed.aliases = feedback.Aliases{Prefix: prefix, Tools: append(e.tools.Names(), tool)}
	o.details = &renamed
	return o
}
