package delivery

import (
	"cmp"
	"errors"
	"reflect"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/resend"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

// inputState reports whether result is an input_required, and if so whether it asks
// for anything. One that asks for nothing is the server shedding load.
func inputState(result mcp.Result) (required, asks bool) {
	switch result := result.(type) {
	case *mcp.CallToolResult:
		if result == nil {
			return false, false
		}
		return result.NeedsInput(), len(result.InputRequests) > 0 || result.RequestState != ""
	case *mcp.ReadResourceResult:
		return result.NeedsInput(), len(result.InputRequests) > 0 || result.RequestState != ""
	case *mcp.GetPromptResult:
		return result.NeedsInput(), len(result.InputRequests) > 0 || result.RequestState != ""
	default:
		return false, false
	}
}

// AsksForInput reports whether result asks the caller to continue the call.
func AsksForInput(result mcp.Result) bool {
	required, asks := inputState(result)
	return required && asks
}

// The reasons for which a reply that is valid JSON-RPC can still be [rpc.Malformed].
var (
	ErrSchema     = errors.New("the reply does not follow MCP's schema")
	ErrResultType = errors.New("the reply's resultType is not one that MCP defines")
)

// malformedIn returns what is wrong with a reply that has arrived whole, or nil.
func malformedIn(returned Return, seen exchange) *rpc.Malformed {
	if returned.Err == nil {
		if !hasKnownType(returned.Result) {
			return &rpc.Malformed{Reason: ErrResultType, Content: seen.result}
		}
		return nil
	}
	if malformed, _ := errors.AsType[*rpc.Malformed](returned.Err); malformed != nil || seen.malformed != nil {
		return cmp.Or(malformed, seen.malformed)
	}
	if errors.Is(returned.Err, mcp.ErrConnectionClosed) && !returned.Alone {
		return nil // the cause may be another call's reply
	}
	reason := whyUndecodable(returned.Err)
	if reason == nil && seen.result != "" && isFromDecoding(returned.Err) {
		reason = ErrSchema
	}
	if reason == nil {
		return nil
	}
	return &rpc.Malformed{Reason: reason, Content: seen.result}
}

// hasKnownType reports whether a result's resultType is absent or one that MCP defines. go-sdk
// takes any other for complete, and keeps it where only reflection can read it.
func hasKnownType(result mcp.Result) bool {
	value := reflect.Indirect(reflect.ValueOf(result))
	if value.Kind() != reflect.Struct {
		return true
	}
	kind := value.FieldByName("resultType")
	return kind.Kind() != reflect.String || slices.Contains([]string{"", "complete", "input_required", "task"}, kind.String())
}

// readMalformed reports a reply that would be no better if it were fetched again. It does not
// say for sure that the tool worked, but whatever text it has may tell the caller.
func (a *Attempt) readMalformed(malformed *rpc.Malformed) Report {
	report := own(classify.Stop, CodeBadResponse, resend.MayHaveRun)
	report.Cause, report.Printable = malformed, true
	content := cmp.Or(malformed.Content.Get("content"), malformed.Content.Get("message"), malformed.Content)
	if texts := TextsIn(content); texts != nil && a.plan.Method == rpc.CallTool {
		report.Result = &mcp.CallToolResult{Content: texts}
	}
	return report
}

// TextsIn returns the texts in a result's content, in whatever form the server has put them.
func TextsIn(content rpc.JSON) (texts []mcp.Content) {
	for _, item := range append(content.Elements(), content) {
		if text := cmp.Or(item.Get("text"), item).Text(); text != "" {
			texts = append(texts, &mcp.TextContent{Text: text})
		}
	}
	return texts
}
