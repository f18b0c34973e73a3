package proxy

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/internal/conn"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/engine"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

// maxRounds bounds the rounds of a call that the proxy continues in its host's place.
const maxRounds = 10

const cannotAsk = "The call is unfinished: the server needs input in a way that this host's protocol version does not have. " +
	"It may have done part of its work. Do not retry. Tell the user."

// callTool answers a tool call. B is nil if the name leads to no server.
func (l lineup) callTool(r *request, b *backend) rpc.Message {
	if r.tool == "" {
		return rpc.Failure(r.ID, jsonrpc.CodeInvalidParams, "tools/call needs the name of a tool")
	}
	outcome := l.do(r, b, r.Params)
	// A host of an earlier version would take a request for input for an empty success.
	for round := 1; delivery.AsksForInput(outcome.Result) && !r.isStateless() && b.isStateless(); round++ {
		if len(outcome.Result.InputRequests) > 0 || round == maxRounds {
			return r.toolResult(&mcp.CallToolResult{IsError: true}, cannotAsk)
		}
		outcome = l.do(r, b, r.Params.With("requestState", rpc.Encode(outcome.Result.RequestState)))
	}

	switch malformed, _ := errors.AsType[*rpc.Malformed](outcome.Cause()); {
	case r.forPerson != "":
		return r.askForInput()
	case delivery.AsksForInput(outcome.Result):
		return rpc.Success(r.ID, conn.Encode(outcome.Result))
	case outcome.Class == classify.Success:
		return r.toolResult(outcome.Result, outcome.Advice(), r.lossNotice())
	case malformed != nil && errors.Is(malformed.Reason, delivery.ErrResultType) && r.isStateless():
		return rpc.Success(r.ID, malformed.Content) // the host may have an extension that knows it
	default:
		return l.toolFailure(r, outcome)
	}
}

// do makes a call through the group if there is one, which routes it and knows its fallback.
func (l lineup) do(r *request, b *backend, params rpc.JSON) client.Outcome {
	ctx, cancel := b.withCallLimit(r)
	defer cancel()
	ctx = engine.OnSuccess(ctx, func(wasNotDelivered func()) { r.ifUndelivered = wasNotDelivered })
	view := conn.View(rpc.CallTool, params).(*mcp.CallToolParams)
	if l.group == nil {
		return b.client.Do(ctx, view)
	}
	// The client answers that tool itself, so it has no prefix.
	if view.Name != engine.ResolveToolName {
		view.Name = l.hiddenPrefix + view.Name
	}
	return l.group.Do(ctx, view)
}

// isStateless reports whether a call may have gone to a server of protocol 2026-07-28 or later.
func (b *backend) isStateless() bool {
	if b == nil {
		return false
	}
	s := b.session.Load()
	return s != nil && rpc.IsStateless(s.Version) || b.fallback.isStateless()
}

// toolResult answers with a result and at most one more item, which holds the texts.
func (r *request) toolResult(view *mcp.CallToolResult, texts ...string) rpc.Message {
	marked := *view
	if text := strings.TrimSpace(strings.Join(texts, "\n")); text != "" {
		marked.Content = append(slices.Clip(marked.Content), &mcp.TextContent{Text: text})
	}
	result := conn.Encode(&marked)
	if view.IsError {
		result = r.host.proxy.hide(result)
	}
	if conn.IsView(view) {
		return rpc.Success(r.ID, result)
	}
	return r.success(result)
}

// lossNotice returns what the result is to say of a server's lost state. A cancelled call gets
// no answer, and so leaves that to the next.
func (r *request) lossNotice() string {
	if r.isCancelled() {
		return ""
	}
	return r.loss.Load().tell()
}

// toolFailure answers a failed call with all that the server said, and advice for the model.
func (l lineup) toolFailure(r *request, outcome client.Outcome) rpc.Message {
	refusal, refused := errors.AsType[*rpc.Refusal](outcome.Cause())
	// What continues a call, and what makes it a task, is written by the host and not the model.
	wantsTask := !r.Params.Get("task").IsNull()
	// A host may answer such an error by sending the call again, so one in doubt is not shown.
	if refused && !outcome.Unknown && (rpc.Continues(r.Params) || wantsTask || isForHost(refusal.Wire.Code)) {
		return rpc.Message{ID: r.ID, Error: refusal.JSON}
	}

	var failure mcp.CallToolResult
	words, advice := "", adviceOf(outcome)
	switch {
	case outcome.Code == codeServerRestarted && !outcome.Unknown:
		advice = "The call was not sent."
	case wantsTask:
		advice = modelText(outcome)
	case outcome.Result != nil && !outcome.Result.NeedsInput():
		failure = *outcome.Result
	case refused:
		words = refusal.Wire.Message + "\n" + string(refusal.Wire.Data)
	default:
		advice = modelText(outcome)
	}
	if l.hiddenPrefix != "" {
		advice = strings.ReplaceAll(advice, l.hiddenPrefix, "")
	}
	if wantsTask {
		// The host would look for a task in a result.
		return rpc.Failure(r.ID, jsonrpc.CodeInternalError, strings.TrimSpace(advice+"\n"+r.lossNotice()))
	}
	failure.IsError = true
	return r.toolResult(&failure, strings.TrimSpace(words), advice, r.lossNotice())
}

// isForHost reports whether a JSON-RPC error is one that the protocol has the host act on.
func isForHost(code int64) bool {
	switch code {
	case jsonrpc.CodeMethodNotFound, mcp.CodeHeaderMismatch, mcp.CodeMissingRequiredClientCapabilities,
		mcp.CodeUnsupportedProtocolVersion, mcp.CodeURLElicitationRequired:
		return true
	default:
		return false
	}
}

// modelText returns what the model is to read of a failure that has no content of its own.
func modelText(failure client.Outcome) string {
	return failure.ForModel().Content[0].(*mcp.TextContent).Text
}

var serverText = regexp.MustCompile(`<server_text>[^<]*</server_text>\n`)

// adviceOf is modelText without the server's words. Unlike Outcome.Advice it has the code, and
// the nearest tools to one that does not exist.
func adviceOf(failure client.Outcome) string {
	return serverText.ReplaceAllString(modelText(failure), "")
}
