package client

import (
	"context"
	"fmt"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/engine"
	"github.com/mcpretry/mcpretry/internal/resend"
	"github.com/mcpretry/mcpretry/internal/toolcache"
)

// A ToolReport is what a client believes of one tool, and why. Its names come from the server,
// and are untrusted.
type ToolReport struct {
	// Server is [Options.Name], or else the name that the server gives itself.
	Server string
	// Name is the server's own name for the tool.
	Name string

	// ReadOnly, Idempotent and Paid are the facts in force; see [Tool].
	ReadOnly, Idempotent, Paid bool
	// Destructive means that the tool writes, and its server has not said that it only adds.
	Destructive bool
	// KeyArgument is the argument that carries the key, or empty if the tool takes none.
	KeyArgument string

	// SafeToResend says whether a call that may have run may be sent again.
	SafeToResend bool
	// Why gives the ground for that and who has said so, in a few words.
	Why string
	// IfReplyLost says what then happens, in a few words.
	IfReplyLost string

	// Warnings are likely mistakes, which only [Client.Inspect] looks for. They are guesses from
	// names, and change nothing by themselves.
	Warnings []ToolWarning
}

// A ToolWarning is a likely mistake in what is believed of a tool.
type ToolWarning struct {
	// Text says what looks wrong, and what to make sure of before you apply Fix.
	Text string
	// Fix holds the facts to add to [Options.Tools].
	Fix Tool
}

// Inspect lists the server's tools, and reports what the client believes of each. It calls
// none of them, except to read an AdCP seller's declaration. A failure is an [*Error].
func (c *Client) Inspect(ctx context.Context) ([]ToolReport, error) {
	beliefs, err := c.engine.Inspect(ctx)
	if err != nil {
		return nil, err
	}
	reports := make([]ToolReport, len(beliefs))
	for i, belief := range beliefs {
		reports[i] = reportOf(belief)
		// A seller's declaration leaves nothing to guess.
		if belief.Declared.RequiredKey == "" {
			reports[i].Warnings = warningsAbout(belief.Tool, belief.Facts, belief.Own)
		}
	}
	return reports, nil
}

func reportOf(belief engine.Belief) ToolReport {
	facts, entry, own := belief.Facts, belief.Declared, belief.Own
	report := ToolReport{
		Server:       belief.Server,
		Name:         belief.Name,
		Destructive:  !facts.ReadOnly && !facts.OnlyAdds,
		ReadOnly:     facts.ReadOnly,
		Idempotent:   facts.Idempotent,
		Paid:         own.Paid != nil && *own.Paid,
		KeyArgument:  facts.KeyArgument,
		SafeToResend: resendsAfterLostReply(facts),
		Why:          groundFor(facts, entry, own),
	}
	switch {
	case facts.NamedAsRead && !report.SafeToResend:
		report.IfReplyLost = "gives up, but may be called again"
	case !report.SafeToResend:
		report.IfReplyLost = "stops, and says it may have run"
	case belief.MaxAttempts == 1:
		report.IfReplyLost = "gives up, as it has one attempt"
	case facts.KeyArgument != "" && !facts.ReadOnly:
		report.IfReplyLost = "sent again under the same key"
	default:
		report.IfReplyLost = "sent again"
	}
	return report
}

// resendsAfterLostReply asks the state machine, so that a report cannot differ from what happens.
func resendsAfterLostReply(facts toolcache.Facts) bool {
	state, _ := resend.State{}.Before(resend.Target{KeyArgument: facts.KeyArgument, ReadOnly: facts.ReadOnly, Idempotent: facts.Idempotent})
	return state.After(resend.Answer{Class: classify.RetrySameCall, Fate: resend.MayHaveRun}).WantsResend()
}

func groundFor(facts toolcache.Facts, declared toolcache.Entry, own engine.Tool) string {
	switch {
	case facts.ReadOnly && own.ReadOnly != nil:
		return "read-only, by your settings"
	case facts.ReadOnly:
		return "read-only, by the server's readOnlyHint"
	case facts.KeyArgument != "" && declared.RequiredKey != "":
		return fmt.Sprintf("takes a key in %s, by the seller's declaration", facts.KeyArgument)
	case facts.KeyArgument != "" && facts.KeyArgument == declared.KeyArgument:
		return fmt.Sprintf("takes a key in %s, by its schema", facts.KeyArgument)
	case facts.KeyArgument != "":
		return fmt.Sprintf("takes a key in %s, by your settings", facts.KeyArgument)
	case facts.Idempotent && own.Idempotent != nil:
		return "idempotent, by your settings"
	case facts.Idempotent:
		return "idempotent, by the server's idempotentHint"
	case facts.NamedAsRead:
		return "not marked, though its name is that of a read"
	case declared.RequiredKey != "":
		return "the seller does not declare that it honours keys"
	case declared.ReadOnly, declared.Idempotent, declared.KeyArgument != "":
		return "your settings overrule the server's word"
	default:
		return "no key, and not marked read-only or idempotent"
	}
}
