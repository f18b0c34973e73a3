package clienttest

import (
	"net/http"
	"strconv"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A Step is what happens to one call. The zero Step lets it succeed. Any other
// answers in the tool's place, so the tool does not run; see [AfterRunning].
type Step struct {
	runFirst bool
	result   *mcp.CallToolResult
	err      *jsonrpc.Error
	hang     bool
	http     http.Handler
}

// Fail answers with a tool error that has the given code.
func Fail(code string) Step {
	return Reply(failure(code))
}

// Reply answers with the given result.
func Reply(result *mcp.CallToolResult) Step {
	return Step{result: result}
}

// Reject answers with a JSON-RPC error.
func Reject(err *jsonrpc.Error) Step {
	return Step{err: err}
}

// Status answers with an HTTP status. A positive retryAfter is sent as
// Retry-After, rounded up to seconds.
func Status(status int, retryAfter time.Duration) Step {
	return Handle(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if retryAfter > 0 {
			w.Header().Set("Retry-After", strconv.Itoa(int((retryAfter-1)/time.Second+1)))
		}
		w.WriteHeader(status)
	}))
}

// Handle lets handler answer the HTTP request.
func Handle(handler http.Handler) Step {
	return Step{http: handler}
}

// Hang never answers.
func Hang() Step {
	return Step{hang: true}
}

// LoseReply runs the tool, then drops the connection.
func LoseReply() Step {
	return AfterRunning(Handle(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		panic(http.ErrAbortHandler)
	})))
}

// AfterRunning runs the tool, then lets step answer in its place.
func AfterRunning(step Step) Step {
	step.runFirst = true
	return step
}

func failure(code string) *mcp.CallToolResult {
	return &mcp.CallToolResult{
		IsError:           true,
		Content:           []mcp.Content{&mcp.TextContent{Text: "The tool refused the call."}},
		StructuredContent: map[string]any{"error": map[string]any{"code": code}},
	}
}
