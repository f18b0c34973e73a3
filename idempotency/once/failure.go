package once

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/keypin"
)

// Busy returns the error of a handler that has done nothing, and asks for the same call again
// after wait. The key stays free.
func Busy(wait time.Duration) error {
	return &failure{code: "busy", cause: errors.New("nothing was done; repeat the same call later"), wait: wait, fate: notRun}
}

// NotRun returns the error of a handler that has done nothing, because of cause, and asks for a
// corrected call. The key stays free. The caller is shown the text of cause.
func NotRun(cause error) error {
	return &failure{code: "call_not_run", cause: cause, fate: notRun}
}

// MayHaveRun returns the error of a handler that cannot tell whether its work was done, as when
// its upstream has timed out. The key is left in doubt. The caller is shown the text of cause.
func MayHaveRun(cause error) error {
	return &failure{code: keypin.CodeInDoubt, cause: cause, fate: unknown}
}

// The middleware's own answers. They are values, so that no call can change another's.
var (
	missingKey = failure{code: "missing_idempotency_key", cause: errors.New(
		"this tool needs the argument idempotency_key: a new UUID for each action")}
	conflict = failure{code: "idempotency_key_reused", cause: errors.New(
		"this key was used with another tool, other arguments or other credentials, so this call was not run")}
	stillRunning = failure{code: "idempotency_in_progress", wait: time.Second, cause: errors.New(
		"the first call with this key is still running; repeat it with the same key")}
	storeFailed = failure{code: "idempotency_store_unavailable", wait: time.Second, cause: errors.New(
		"the key could not be looked up, so this call was not run; repeat it with the same key")}
)

// misdirected answers a call whose key is pinned to another store.
func misdirected(c *call) failure {
	if !c.isFirstSend || c.isLaterRound() {
		return failure{code: keypin.CodeInDoubt, cause: errors.New(
			"the call with this key may have run on another replica or before a restart, so it was not run again; check before you make a new one")}
	}
	// By the store's name, the client tells this from a refusal that a handler only passes on.
	return failure{code: keypin.CodeUnknown, cause: fmt.Errorf(
		"this key is for the store %.64s, which is another replica's or has gone, so this call was not run", c.pin)}
}

func inDoubt(id string) failure {
	return failure{code: keypin.CodeInDoubt, fate: unknown, cause: errors.New(
		"the call with this key may have run, and will not run again; check before you make a new one. The server's operator knows it as " + id)}
}

// A failure is an error with a code that clients know.
type failure struct {
	code  string
	cause error // may be nil
	wait  time.Duration
	fate  fate
}

func (f failure) Error() string {
	if f.cause == nil {
		return f.code
	}
	return f.cause.Error()
}

func (f failure) Unwrap() error { return f.cause }

// answer puts the failure in a result's text. Structured content would be checked against the
// tool's output schema by some clients.
func (f failure) answer() answer {
	body := map[string]any{"code": f.code, "message": f.Error()}
	if f.wait > 0 {
		body["retry_after"] = f.wait.Seconds()
	}
	text, _ := json.Marshal(map[string]any{"error": body}) // its types all encode
	result := textResult(string(text))
	result.SetError(f)
	return answer{result: result, fate: f.fate}
}

func textResult(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}
