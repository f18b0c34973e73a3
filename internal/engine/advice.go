package engine

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/feedback"
)

// This file says what a model should do next. Every way forward that it names must work.

const (
	ifMeantAgain   = "Call again only if it is to be done a second time."
	noteJoined     = "Note: the same call was still under way, so this is its result, and the work was done once. " + ifMeantAgain
	noteEarlierKey = "Note: this repeated an earlier call whose outcome was unclear, so the result may be that call's, and the work was done once. " + ifMeantAgain

	noteEarlierFailure = "This is the answer to the same call as you made it earlier, which was not run again. That may have changed something before it failed. " +
		"If you have checked, and have removed the cause, call once more, and it will run anew."
)

// ForModel returns what to put in the conversation.
func (o *Outcome) ForModel() *mcp.CallToolResult {
	if o.Class == classify.Success {
		return withAdvice(o.Result, o.Advice())
	}
	more := o.more()
	failure := feedback.Failure{
		Verdict: o.Verdict, Result: o.Result, Cause: o.Cause(), Printable: more.printable || more.isRefusal,
		Key: o.Key, Nearest: more.nearest, Aliases: more.aliases, Advice: o.Advice(), Redact: more.redact,
	}
	result := textResult(failure.Text())
	result.IsError = true
	return result
}

// withAdvice returns result, or a copy of it that ends with the advice if there is any.
func withAdvice(result *mcp.CallToolResult, advice string) *mcp.CallToolResult {
	if advice == "" || result == nil {
		return result
	}
	advised := *result
	advised.Content = append(slices.Clip(result.Content), &mcp.TextContent{Text: advice})
	return &advised
}

// Advice returns what a model should do next, with none of the server's words.
func (o *Outcome) Advice() string {
	if advice := o.more().advice; advice != "" || o.Class == classify.Success {
		return strings.TrimSpace(advice + "\n" + o.more().restart)
	}
	return o.nextStep() + o.caution()
}

// adviceOnDoubt says how a write that may have run can be settled.
func (c *call) adviceOnDoubt(s *callState, o *Outcome) string {
	const untilChecked = "Do not repeat it or send a changed version until you have checked whether it took effect"
	id := c.entry.DoubtID()
	if id == "" {
		return "This call may have run. " + untilChecked + "; if you cannot check, tell the user."
	}

	lines := []string{fmt.Sprintf("This call may have run (%s). %s.", id, untilChecked)}
	isRewording := !c.entry.IsOwn()
	switch {
	case isRewording:
		lines[0] = fmt.Sprintf("The earlier call may have run (%s). %s.", id, untilChecked)
	case o.Class == classify.RetrySameCall && s.state.IsSafeToSend():
		return fmt.Sprintf("This call may have run (%s). Do not send a changed version. The very same call cannot run twice, "+
			"so wait %d s and repeat it unchanged, or tell the user.", id, wholeSeconds(o.Wait))
	}

	if s.job != nil && !s.job.hasEnded && c.wait != nil && !isRewording {
		return fmt.Sprintf("This call may have run (%s): it has started a job, whose end is not known yet. Do not send a changed version. "+
			"The very same call starts no second job, so repeat it unchanged later for the result, or tell the user.", id)
	}

	canReport, needsPerson := c.opts.offersResolve(c.scope), c.opts.needsPerson(c.name)
	switch {
	case needsPerson && canReport && c.opts.Elicit != nil && !c.scope.inOperation:
		lines = append(lines, "Only the user can settle this. Call "+ResolveToolName+" with that id and what you find, and they will be asked.")
	case needsPerson, c.scope.inOperation:
		lines = append(lines, "Only a person can settle this. Tell the user what you find, and give them that id.")
	case !canReport:
		lines = append(lines, "If it did not, or you cannot check, tell the user. The same call can be sent again after 10 minutes.")
	default:
		lines = append(lines, "Check with a tool that reads. Then call "+ResolveToolName+" with that id and the finding ran or did_not_run.")
		if isRewording {
			lines = append(lines, "If this call is a separate request, and not the earlier one in other words, give the finding different_call and send it again.")
		}
		lines = append(lines, "If you cannot, or do not have that tool, tell the user and give them the id.")
	}
	return strings.Join(lines, "\n")
}

// noteOnSuccess tells of a result that may not come from this call's own work.
func (c *call) noteOnSuccess() string {
	if c.entry == nil || !c.entry.InheritsKey || c.scope.inOperation || c.isContinuation() {
		return ""
	}
	return noteEarlierKey
}

func wholeSeconds(wait time.Duration) int { return int((max(wait, time.Second)-1)/time.Second + 1) }

func (o *Outcome) nextStep() string {
	switch {
	case o.Code == delivery.CodeSignInRequired && feedback.AsksForConsent(o.Cause()):
		return "The user must sign in to this server. Show them the link, and do not open it yourself. " +
			"If their browser is on another machine, they must run `mcpretry login` on this one. When they have signed in, repeat the call unchanged."
	case o.Code == delivery.CodeSignInRequired:
		return "The user must sign in to this server. Tell them, and do not retry until they have."
	case feedback.AsksForConsent(o.Cause()):
		return "The user must open the link and give consent. Show it to them, and do not open it yourself. Afterwards repeat the call unchanged."
	case o.Code == delivery.CodeResultTooLarge:
		return "The result was too large to receive. Ask for less: narrow the request, or fetch it in parts."
	case o.more().isRefusal:
		return "It was not sent. Do not repeat it or work around the refusal. Tell the user."
	case o.Code == CodeJournalFailed, o.Code == CodeToolNotAllowed:
		return "It was not sent. Do not retry. Tell the user."
	case o.Code == CodeRepeatedCall:
		return "It was not sent. Do not repeat it: try something different, or tell the user. If you mend the cause by other means, it can be sent again in a minute."
	case o.Code == delivery.CodeInputRequired:
		return "The server needs more input. Ask the user for it."
	case o.Class == classify.FixAndRetry && o.Field() != "":
		return "Fix that field and call again. Do not repeat the call unchanged."
	case o.Class == classify.FixAndRetry:
		return "Fix the call and try again. Do not repeat it unchanged."
	case o.Class == classify.RetrySameCall:
		return fmt.Sprintf("This is temporary. Wait %d s before you repeat the call unchanged, or tell the user.", wholeSeconds(o.Wait))
	default:
		return "Do not retry. Tell the user."
	}
}

// caution warns of a write that failed without saying that it changed nothing.
func (o *Outcome) caution() string {
	switch {
	case !o.more().unproven:
		return ""
	case o.Class == classify.RetrySameCall:
		return " If the tool makes several changes, check first whether it made some."
	default:
		return " It may have changed something before it failed."
	}
}
