package engine

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/ledger"
	"github.com/mcpretry/mcpretry/internal/pause"
	"github.com/mcpretry/mcpretry/internal/resend"
	"github.com/mcpretry/mcpretry/internal/session"
)

// This file is the tool with which a model reports what it has found out about a doubt. The
// client answers it, and the server never sees it.

const (
	// ResolveToolName is the name of the tool.
	ResolveToolName = "mcpretry_resolve"

	findingRan       = "ran"
	findingDidNotRun = "did_not_run"
	findingDifferent = "different_call"
)

// ResolveTool returns the tool as it is listed.
func ResolveTool() *mcp.Tool {
	return &mcp.Tool{
		Name: ResolveToolName,
		Description: "Report what you have found out about a call that may have run. Use it only when a tool's result " +
			"has given you an ID that starts with doubt_, and only after you have checked with a tool that reads.",
		Annotations: &mcp.ToolAnnotations{IdempotentHint: true, DestructiveHint: new(false), OpenWorldHint: new(false)},
		InputSchema: map[string]any{
			"type": "object",
			"properties": map[string]any{
				"id": map[string]any{"type": "string", "description": "The ID, which starts with doubt_."},
				"finding": map[string]any{
					"type": "string", "enum": []any{findingRan, findingDidNotRun, findingDifferent},
					"description": "ran: its effect is there. did_not_run: you looked, and it is not. " +
						"different_call: the call that was just held is a separate request, not the same one in other words.",
				},
			},
			"required":             []any{"id", "finding"},
			"additionalProperties": false,
		},
	}
}

// offersResolve reports whether a model sees the list of tools, and so can report findings.
func (o *Options) offersResolve(s scope) bool { return s.inRun() || o.ForModel }

// OffersResolve reports whether a listing under ctx has the tool.
func (e *Engine) OffersResolve(ctx context.Context) bool { return e.opts.offersResolve(scopeOf(ctx)) }

// A reply is what the model is told of its finding. One with a code is a refusal.
type reply struct {
	code string
	text string
}

const (
	codeNoSuchDoubt    = "no_such_doubt"
	codeLookAgain      = "look_again"
	codeNeedsPerson    = "needs_person"
	codeFindingRefused = "finding_refused"
)

const (
	textRan         = "Recorded: the call ran. Go on from there, and do not repeat it."
	textDidNotRun   = "Recorded: the call did not run. You may now repeat it."
	textNeedsPerson = "Only a person can settle this call. Do not repeat it. Tell the user that it may have run, and give them the id."
)

// A modelsFinding is the arguments of the tool.
type modelsFinding struct{ ID, Finding string }

// DoubtNamedIn returns the ID in a call to the tool, or "".
func DoubtNamedIn(params *mcp.CallToolParams) string { return modelsFindingOf(params).ID }

func modelsFindingOf(params *mcp.CallToolParams) modelsFinding {
	var found modelsFinding
	if arguments, err := idempotency.Freeze(params.Arguments); err == nil {
		_ = json.Unmarshal(arguments.JSON(), &found) // what is missing is refused by its name
	}
	return found
}

// hearFinding answers a call to the tool. It reports false if the call is for the server after all,
// as when that is a proxy with doubts of its own.
func (c *call) hearFinding(ctx context.Context) (_ callState, heard bool) {
	ctx, release := session.Bind(ctx, c.lifetime)
	defer release()
	answer, err := c.judgeFinding(ctx, modelsFindingOf(c.toolParams()))
	s := callState{server: c.via.lastServer(c.opts.Name), ended: true}
	switch {
	case answer.code == codeNoSuchDoubt && c.knownTool().Listed:
		return s, false
	case err != nil && ctx.Err() != nil:
		return s.endUnsent(delivery.Interrupted(ctx)), true
	case err != nil:
		return s.endUnsent(journalFailed(err)), true
	case answer.code == "":
		s.last = delivery.Report{Verdict: classify.Verdict{Class: classify.Success}, Result: textResult(answer.text)}
		s.state = s.state.After(resend.Answer{Class: classify.Success})
		return s, true
	}
	refusal := delivery.Report{Verdict: classify.Verdict{Class: classify.FixAndRetry, Code: answer.code}}
	if answer.code == codeNeedsPerson {
		refusal.Verdict.Class = classify.Stop
	}
	s.advice = answer.text
	return s.endUnsent(&refusal), true
}

// judgeFinding decides whether the model is believed, and if so settles the doubt.
func (c *call) judgeFinding(ctx context.Context, found modelsFinding) (reply, error) {
	doubt, err := c.ledger.DoubtIn(ctx, c.scope.run, found.ID)
	switch {
	case ledger.NamesOperation(found.ID):
		// An operation is a step of the program's, and outlives any conversation.
		return reply{codeNeedsPerson, textNeedsPerson}, nil
	case errors.Is(err, ledger.ErrNoDoubt):
		return reply{codeNoSuchDoubt, "No call in this conversation is in doubt under that id. Either it is settled already, or the id is not as you were given it."}, nil
	case err != nil:
		return reply{}, err
	case doubt.HasSucceeded():
		// A model that believes otherwise may repeat the call all the same.
		if found.Finding != findingDidNotRun {
			doubt.Hear(ctx)
		}
		return replyToKnown(Ran, found), nil
	case doubt.NeedsPerson, c.opts.needsPerson(doubt.Tool):
		return c.referToPerson(ctx, doubt, found)
	}

	switch found.Finding {
	case findingRan:
		return c.record(ctx, doubt, Ran, found)
	case findingDidNotRun:
		return c.judgeDidNotRun(ctx, doubt, found)
	case findingDifferent:
		passed, err := doubt.LetRewordingPass(ctx)
		if !passed {
			return reply{codeFindingRefused, "Only the very same call has been tried, so it is not a different one. Check whether it took effect, and report ran or did_not_run."}, err
		}
		return reply{text: "Recorded. Send the call that was held again, unchanged. The earlier call is still in doubt."}, err
	default:
		return reply{delivery.CodeInvalidArguments, "The finding must be ran, did_not_run or different_call."}, nil
	}
}

// judgeDidNotRun believes the model only if it has looked, and late enough for a lost write to
// have landed.
func (c *call) judgeDidNotRun(ctx context.Context, doubt ledger.Doubt, found modelsFinding) (reply, error) {
	if doubt.HasOpenJob() && doubt.Code != CodeJobLost {
		return reply{codeFindingRefused, "The server took the call, as a job that may still be running. Ask after the job, and report ran once it has ended."}, nil
	}
	settled := doubt.LastActive().Add(c.opts.SettleTime)
	if doubt.WasLookedFor(settled) {
		return c.record(ctx, doubt, DidNotRun, found)
	}
	// A model cannot wait by itself, and would otherwise look too early again and again.
	if !pause.Until(ctx, settled) {
		return reply{}, ctx.Err()
	}
	return reply{codeLookAgain, "A call can take effect late, so only a check made from now on counts. Look again with a tool that reads from the same server, then report what you find. " +
		"Only a tool that is marked read-only, or is named like list_…, get_… or search_…, counts, and an error such as \"not found\" does not. If there is no such tool, tell the user."}, nil
}

func (c *call) referToPerson(ctx context.Context, doubt ledger.Doubt, found modelsFinding) (reply, error) {
	if finding := c.askPerson(ctx, doubt.Tool, doubt.Server, doubt.LastActive()); finding != CannotTell {
		return c.record(ctx, doubt, finding, found)
	}
	return reply{codeNeedsPerson, textNeedsPerson}, nil
}

func (c *call) record(ctx context.Context, doubt ledger.Doubt, finding Finding, found modelsFinding) (reply, error) {
	err := c.ledger.Resolve(ctx, doubt.ID, finding.inLedger())
	if errors.Is(err, idempotency.ErrRunning) {
		return reply{codeLookAgain, "The call is still under way. Do not repeat it. Check again in a minute, then report what you find."}, nil
	}
	return replyToKnown(finding, found), err
}

// replyToKnown tells the model what has been recorded. That may not be what it said, and a success
// would then pass for agreement.
func replyToKnown(known Finding, found modelsFinding) reply {
	switch {
	case known == DidNotRun && found.Finding == findingRan:
		return reply{codeFindingRefused, "The user has checked, and the call did not run. You may now repeat it."}
	case known == DidNotRun:
		return reply{text: textDidNotRun}
	case found.Finding == findingDifferent:
		return reply{text: "The earlier call ran, so do not repeat that. You may now send the separate request again."}
	case found.Finding == findingDidNotRun:
		return reply{codeFindingRefused, "The call is known to have run. Go on from there, and do not repeat it."}
	default:
		return reply{text: textRan}
	}
}

func textResult(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}
