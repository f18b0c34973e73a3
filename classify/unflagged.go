package classify

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/wording"
)

// isOnlyError reports whether a result that lacks isError is nothing but an
// error. Taking a success for a failure invites a repeat, so when unsure it is not.
func isOnlyError(result *mcp.CallToolResult, arguments any) bool {
	shape := errorShape{arguments: arguments}
	for _, content := range result.Content {
		if text, _ := content.(*mcp.TextContent); text == nil {
			return false
		}
	}
	// Beside structured content the text is only a rendering.
	if isStructured(result) {
		return shape.fits(result.StructuredContent, maxEnvelopeNest)
	}
	texts := resultTexts(result)
	for _, text := range texts {
		if !shape.fits(text, maxEnvelopeNest) {
			return false
		}
	}
	return len(texts) > 0
}

// An errorShape tells an error from the result of one call.
type errorShape struct {
	arguments any
}

func (s errorShape) fits(v any, nest int) bool {
	if raw, isRaw := v.(json.RawMessage); nest == 0 || isRaw && len(raw) > maxJSONBytes {
		return false
	}
	switch v := plain(v).(type) {
	case string:
		return s.fitsText(strings.TrimSpace(v), nest)
	case []any:
		// A longer list is more likely a listing of errors.
		return len(v) == 1 && asMap(v[0]) != nil && s.fits(v[0], nest-1)
	case map[string]any:
		// Python's SDK wraps what a tool returns as "result", and AWS's server as "response".
		if len(v) == 1 && (v["result"] != nil || v["response"] != nil) {
			return s.fits(asObject(v).first("result", "response"), nest-1)
		}
		// A database's error has a place for a hint, even if that is null.
		_, hasHint := v["hint"]
		return s.fitsEnvelope(asObject(v), hasHint)
	}
	return false
}

func (s errorShape) fitsText(text string, nest int) bool {
	isShort := len(text) <= maxPatternBytes
	if len(text) > maxJSONBytes || !isShort && !opensWithErrorField(text) {
		return false
	}
	if value := decode(text); value != nil {
		return s.fits(value, nest-1) && !s.repeats(text)
	}
	return isShort && wording.IsError(text, echoOf(s.arguments))
}

// opensWithErrorField spares decoding most long successes.
func opensWithErrorField(text string) bool {
	_, rest, _ := strings.Cut(clip(text, maxCodeBytes), `"`)
	key, _, _ := strings.Cut(rest, `"`)
	return isErrorField(fold(key))
}

func (s errorShape) fitsEnvelope(o object, hasHint bool) bool {
	denies := s.deniesSuccess(o)
	isError := denies || s.statesError(o, hasHint) && !o.saysSucceeded()
	isValidation := o["valid"] != nil // whose errors are what was asked for
	if !isError || isValidation || s.repeats(o.text("error", "message")) {
		return false
	}
	if denies && o.first("error", "errors", "message", "code", "errorcode") != nil {
		// The record of a failed job or of a program's run is the result that was asked for.
		hasOwnID := o["id"] != nil && !s.repeats(asString(o["id"]))
		return !hasOwnID && o["exitcode"] == nil && o["stdout"] == nil
	}
	// An error may name what the call was about, but so does the state of a failed job.
	mayNameSubject := o["error"] != nil && o.state() != "failed"
	return !slices.ContainsFunc(o.data(), func(value any) bool { return !mayNameSubject || !s.repeats(asString(value)) })
}

// deniesSuccess reports whether o says that the call itself did not succeed,
// where a status of "failed" could be about something that the call touched.
func (s errorShape) deniesSuccess(o object) bool {
	if key := o.successFlag(false); key != "" {
		return asObject(s.arguments)[key] == nil
	}
	isFlagged := scalar(o["iserror"]) == true || scalar(o["error"]) == true || o.text("object") == "error"
	return isFlagged || o["error"] != nil && o.hasErrorStatus()
}

// statesError reports whether o holds an error, and not just the fields for one.
func (s errorShape) statesError(o object, hasHint bool) bool {
	switch err := plain(o.first("error", "errormessage", "errorcode")).(type) {
	case string:
		return err != "0" && !isPlaceholder(err) && !goodStates[fold(err)]
	case map[string]any:
		inner := asObject(err)
		return inner.holdsError() || inner.word("message", "type") != "" && !goodStates[inner.word("message")]
	}
	for _, item := range asList(o.first("errors", "errormessages")) {
		if !isBlank(plain(item)) && !asObject(item).isWarning() {
			return true
		}
	}
	if failedStates[o.word("status", "type")] {
		isExplained := o.first("message", "msg", "detail", "details", "reason", "code") != nil
		return !s.repeats(o.text("status", "type")) && (isExplained || len(o) == 1)
	}
	// A code and a message may be a coupon's, unless something marks them as an error's.
	message := o.text("message", "detail", "msg", "errmsg")
	_, hasRule := builtin()[tableKey(clip(o.text("code"), maxCodeBytes))]
	isMarked := o.hasErrorStatus() || hasRule || hasHint && o.holdsError()
	isProblem := o.hasErrorStatus() && o["title"] != nil
	return message != "" && isMarked || isProblem || wording.IsError(clip(message, maxPatternBytes), echoOf(s.arguments))
}

// repeats reports whether text is one of the call's arguments.
func (s errorShape) repeats(text string) bool {
	return text != "" && echoOf(s.arguments).Covers(text, 0, min(len(text), maxPatternBytes))
}
