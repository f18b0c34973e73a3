package classify

import (
	"encoding/json"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/wording"
)

// isOnlyError reports whether a result that lacks isError is nothing but an
// error. Taking a success for a failure invites a repeat, so when unsure it is not.
func isOnlyError(result *mcp.CallToolResult, arguments any) bool {
	shape := errorShape{arguments: arguments, echo: echoOf(arguments)}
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
	echo      *wording.Echo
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
		return s.fitsEnvelope(asObject(v))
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
	return isShort && wording.IsError(text, s.echo)
}

// opensWithErrorField spares decoding most long successes.
func opensWithErrorField(text string) bool {
	_, rest, _ := strings.Cut(clip(text, maxCodeBytes), `"`)
	key, _, _ := strings.Cut(rest, `"`)
	return isErrorField(fold(key))
}

func (s errorShape) fitsEnvelope(o object) bool {
	denies := s.deniesSuccess(o)
	if !denies && !s.statesError(o) || saysSucceeded(o) && !denies {
		return false
	}
	if s.repeats(o.text("error", "message")) {
		return false
	}
	// The record of a failed job or of a program's run is the result that was asked for.
	isRecord := o["id"] != nil && !s.repeats(asString(o["id"])) || o["exitcode"] != nil || o["stdout"] != nil
	if denies && o.first("error", "errors", "message", "code", "errorcode") != nil {
		return !isRecord
	}
	// An error may name what the call was about, but so does the state of a failed job.
	mayNameSubject := o["error"] != nil && o.state() != "failed"
	for key, value := range o {
		namesSubject := mayNameSubject && s.repeats(asString(value))
		if !isErrorField(key) && !isEmpty(value) && !namesSubject {
			return false
		}
	}
	return true
}

// deniesSuccess reports whether o says that the call itself did not succeed,
// where a status of "failed" could be about something that the call touched.
func (s errorShape) deniesSuccess(o object) bool {
	for _, key := range []string{"ok", "success", "successful", "succeeded"} {
		if scalar(o[key]) == false {
			return asObject(s.arguments)[key] == nil
		}
	}
	return scalar(o["iserror"]) == true || scalar(o["error"]) == true || o.text("object") == "error"
}

// statesError reports whether o holds an error, and not just the fields for one.
func (s errorShape) statesError(o object) bool {
	switch err := plain(o.first("error", "errormessage", "errorcode")).(type) {
	case string:
		return err != "0" && !isPlaceholder(err) && !goodStates[fold(clip(err, maxCodeBytes))]
	case map[string]any:
		inner := asObject(err)
		return holdsError(inner) || inner.text("message", "type") != "" && !goodStates[fold(inner.text("message"))]
	}
	for _, item := range asList(o.first("errors", "errormessages")) {
		if !isBlank(plain(item)) && !isWarning(asObject(item)) {
			return true
		}
	}
	if state := o.text("status", "type"); state != "" && failedStates[fold(clip(state, maxCodeBytes))] {
		isExplained := o.first("message", "msg", "detail", "details", "reason", "code") != nil
		return !s.repeats(state) && (isExplained || len(o) == 1)
	}
	message := o.text("message", "detail", "title", "msg")
	if message == "" {
		return false
	}
	status, _ := asInteger(o.first("statuscode", "status", "code"))
	_, hasRule := builtin()[tableKey(clip(o.text("code"), maxCodeBytes))]
	return isErrorStatus(status) || hasRule || wording.IsError(clip(message, maxPatternBytes), s.echo)
}

var failedStates = setOf("error failed failure fail")

// repeats reports whether text is one of the call's arguments.
func (s errorShape) repeats(text string) bool {
	return text != "" && s.echo.Covers(text, 0, min(len(text), maxPatternBytes))
}

// errorFields are the keys that come with an error, apart from those that say
// so themselves. None of them holds what a call made.
var errorFields = setOf(`ok success successful succeeded status statuscode statustext httpstatus object type code
	name title message messages msg detail details description reason cause category kind severity instance field fields
	param hint hints help suggestion suggestions solution troubleshooting nextsteps documentationurl docsurl moreinfo
	connecturl needed provided warning warnings stack stacktrace traceback exception meta metadata responsemetadata
	extensions context requestid traceid correlationid timestamp tool toolname operation action method endpoint path`)

func isErrorField(key string) bool {
	return errorFields[key] || strings.Contains(key, "error") || strings.Contains(key, "retry")
}

// isEmpty reports whether v holds nothing, like the data of a GraphQL mutation that failed.
func isEmpty(v any) bool {
	members := asMap(v)
	for _, member := range members {
		if member != nil {
			return false
		}
	}
	return members != nil || isBlank(plain(v))
}
