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

	// A step that has a next one only reports progress.
	next               *Step
	interval, duration time.Duration

	// stream, if set, is muted to give the answering back to ServeHTTP.
	stream *progressWriter
}

// answers reports whether the step answers in the tool's place.
func (s Step) answers() bool {
	return s.result != nil || s.err != nil || s.actsOnHTTP()
}

// actsOnHTTP reports whether the step is best played on the HTTP request itself.
func (s Step) actsOnHTTP() bool {
	return s.http != nil || s.hang
}

// last returns the step that follows all progress.
func (s Step) last() Step {
	for s.next != nil {
		s = *s.next
	}
	return s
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

// Progress takes the given time, then lets step answer, or the tool if step is
// zero. Meanwhile it reports progress at each interval, if the interval is
// positive and the call has a progress token. A call that is cancelled, or that a
// restart or an outage cuts off, goes no further.
//
// The first report sends the HTTP status, so a [Status] after it only ends the
// reply. With [Options.JSONResponse] a reply has no room for reports.
func Progress(interval, duration time.Duration, step Step) Step {
	return Step{next: &step, interval: interval, duration: duration}
}

func failure(code string) *mcp.CallToolResult {
	return &mcp.CallToolResult{
		IsError:           true,
		Content:           []mcp.Content{&mcp.TextContent{Text: "The tool refused the call."}},
		StructuredContent: map[string]any{"error": map[string]any{"code": code}},
	}
}
