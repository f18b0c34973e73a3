package proxy

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/internal/proxy/upstream"
	"github.com/mcpretry/mcpretry/internal/proxy/wire"
)

// toolFailure answers a failed tool call in the form that the model is to read. Result is the
// server's own, if it gave one.
func toolFailure(r *request, server *Server, outcome client.Outcome, result json.RawMessage) wire.Message {
	refusal, refused := errors.AsType[upstream.Refusal](outcome.Cause())
	// What continues a call, and what makes it a task, is written by the host and not the model.
	isContinuation := r.params.Get("requestState") != nil || r.params.Get("inputResponses") != nil
	wantsTask := !wire.IsNull(r.params.Get("task"))
	concernsHost := isContinuation || wantsTask || isForHost(refusal.Code())

	switch {
	case refused && concernsHost && !outcome.Unknown:
		// A host may answer such an error by sending the call again, so one in doubt is not shown.
		return wire.Message{ID: r.ID, Error: refusal.JSON}
	case wantsTask:
		// The host would look for a task in a result.
		return wire.Failure(r.ID, jsonrpc.CodeInternalError, server.modelText(outcome))
	}
	content := []mcp.Content{&mcp.TextContent{Text: server.modelText(outcome)}}
	forModel := wire.ParseObject(wire.JSON(&mcp.CallToolResult{IsError: true, Content: content}))
	if meta := wire.ParseObject(result).Get("_meta"); meta != nil {
		forModel = forModel.With("_meta", meta) // it is for the host, as a sign-in challenge is
	}
	return r.success(forModel)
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

// requestFailure answers any other failed request: with the server's own error if it gave one.
func requestFailure(r *request, server *Server, outcome client.Outcome, cause error) wire.Message {
	if refusal, refused := errors.AsType[upstream.Refusal](cause); refused {
		return wire.Message{ID: r.ID, Error: refusal.JSON}
	}
	return wire.Failure(r.ID, jsonrpc.CodeInternalError, server.modelText(outcome))
}

// serverText matches the server's own words in a text for the model, in which "<" is escaped.
var serverText = regexp.MustCompile(`<server_text>([^<]*)</server_text>`)

// modelText returns what the model is to read of a failure. Only the server's words are searched
// for secrets, since a configured value may be an ordinary word that the advice uses too.
func (s *Server) modelText(failure client.Outcome) string {
	text := failure.ForModel().Content[0].(*mcp.TextContent).Text
	found := serverText.FindStringSubmatchIndex(text)
	if found == nil || s.Hide == nil {
		return text
	}
	start, end := found[2], found[3]
	words := s.Hide(strings.ReplaceAll(text[start:end], "&lt;", "<"))
	return text[:start] + strings.ReplaceAll(words, "<", "&lt;") + text[end:]
}
