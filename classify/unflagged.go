package classify

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/wording"
)

// isOnlyError reports whether a result that lacks isError is nothing but an
// error. Taking a success for a failure invites a repeat, so when unsure it is not.
func isOnlyError(response Response) bool {
	result, shape := response.Result, errorShape{response.Tool, response.Arguments}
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
	return len(texts) > 0 && !slices.ContainsFunc(texts, func(text string) bool { return !shape.fits(text, maxEnvelopeNest) })
}

// An errorShape tells an error from the result of one call.
type errorShape struct {
	tool      string
	arguments any
}

// echo is made only when it is needed, so that most successes allocate nothing for it.
func (s errorShape) echo() wording.Echo { return echoOf(s.arguments) }

func (s errorShape) fits(v any, nest int) bool {
	if raw, isRaw := v.(json.RawMessage); nest == 0 || isRaw && len(raw) > maxJSONBytes {
		return false
	}
	switch v := plain(v).(type) {
	case string:
		return s.fitsText(strings.TrimSpace(v), nest)
	case []any:
		// A longer list is more likely a listing of errors, and one in other words a row of a table.
		if len(v) != 1 {
			return false
		}
		item := asObject(v[0])
		hasErrors := item.has("error") || item.has("errors") && asText(item["errors"]) == ""
		hasCodedMessage := item.has("message") && item.has("code", "errorcode", "statuscode")
		isError := hasErrors || s.deniesSuccess(item) || hasCodedMessage
		return isError && s.fits(v[0], nest-1)
	case map[string]any:
		// Python's SDK wraps what a tool returns as "result", and AWS's servers as "response" or
		// as the content of another result.
		if len(v) == 1 && object(v).has("result", "response") {
			return s.fits(object(v).first("result", "response"), nest-1)
		}
		if items, _ := plain(v["content"]).([]any); len(v) == 1 && len(items) == 1 {
			return s.fits(asObject(items[0]).text("text"), nest)
		}
		// A database's error has a place for a hint, even if that is null.
		_, hasHint := v["hint"]
		return s.fitsEnvelope(asObject(v), hasHint) && !s.onlyRepeatsCall(v)
	}
	return false
}

func (s errorShape) fitsText(text string, nest int) bool {
	if len(text) > maxJSONBytes {
		return false
	}
	if len(text) <= maxPatternBytes || opensWithErrorField(text) {
		if value := decode(text); value != nil {
			return s.fits(value, nest-1) && !s.echo().Repeats(text)
		}
	}
	return wording.IsError(text, s.tool, s.echo())
}

// opensWithErrorField spares decoding most long successes.
func opensWithErrorField(text string) bool {
	_, rest, _ := strings.Cut(clip(text, maxCodeBytes), `"`)
	key, _, _ := strings.Cut(rest, `"`)
	return isErrorField(fold(key))
}

func (s errorShape) fitsEnvelope(o object, hasHint bool) bool {
	denies := s.deniesSuccess(o)
	isError := denies || s.statesError(o, hasHint) && !o.saysAccepted()
	// The errors of a check, or of a program's run, are the result that was asked for.
	isReport := o.has("valid", "isvalid", "passed", "exitcode", "returncode", "stdout")
	// A bare "code" is a program's only where the program's output stands beside it.
	hasOutputAndZeroCode := o.has("output") && asText(o["code"]) == "0"
	exitedWell := asText(o.first("rc", "exit", "exitstatus")) == "0" || hasOutputAndZeroCode
	if !isError || isReport || exitedWell && !denies || s.echo().Repeats(o.text("error", "message")) {
		return false
	}
	isExplained := o.first("error", "errors", "message", "code", "errorcode", "content", "output", "result") != nil || len(o.failedItems()) > 0
	if denies && isExplained {
		// So is the record of a failed job, which has an ID of its own.
		return !o.has("id") || s.echo().Repeats(asText(o["id"]))
	}
	// A job's state is "failed", while "error" is more often the state of the call itself.
	callsItselfError := o.state() == "error"
	// An error may name what the call was about, but so does the state of a failed job.
	mayNameSubject := callsItselfError || o.has("error") && o.state() != "failed"
	holdsData := slices.ContainsFunc(o.data(), func(v any) bool {
		text := asText(v)
		if text == "0" {
			return false // an error may count what it has not done
		}
		namesSubject := mayNameSubject && s.echo().Repeats(text)
		return !namesSubject
	})
	return !holdsData && (callsItselfError || !wording.TellsOfSuccess(o.text("message"), s.echo()))
}

// deniesSuccess reports whether o says that the call itself did not succeed,
// where a status of "failed" could be about something that the call touched.
func (s errorShape) deniesSuccess(o object) bool {
	if key := o.successFlag(false); key != "" {
		return asObject(s.arguments)[key] == nil
	}
	isFlagged := scalar(o["iserror"]) == true || scalar(o["error"]) == true || o.text("object") == "error"
	return isFlagged || o.has("error") && o.hasErrorStatus()
}

// statesError reports whether o holds an error, and not just the fields for one.
func (s errorShape) statesError(o object, hasHint bool) bool {
	if code := asText(o.first("errorcode", "errcode")); code != "" {
		return tellsOfError(code, 0)
	}
	if tellsOfError([]any{o["error"], o["errors"], o["errormessage"], o["errormessages"]}, maxEnvelopeNest+1) {
		return true
	}
	// With no field for an error, a name or a title is that of a record.
	isRecord := o.has("title", "url") || o.has("name") && !isExceptionName(o.text("name"))
	if failedStates[o.word("status", "type")] && !isRecord {
		isExplained := o.first("message", "msg", "detail", "details", "reason", "code") != nil
		return !s.echo().Repeats(o.text("status", "type")) && (isExplained || len(o) == 1)
	}
	// A code and a message may be a coupon's, unless something marks them as an error's.
	message := o.text("message", "detail", "msg", "errmsg")
	_, hasRule := builtin()[tableKey(clip(o.text("code"), maxCodeBytes))]
	namesCause := tellsOfError(asText(o["code"]), 0) && len(wording.Read(message, s.echo()).Clues) > 0
	isMarked := o.hasErrorStatus() || hasRule || namesCause || hasHint && o.holdsError()
	isProblem := o.hasErrorStatus() && o.has("title")
	return message != "" && isMarked || isProblem || !isRecord && wording.IsError(clip(message, maxPatternBytes), s.tool, s.echo())
}

// tellsOfError reports whether the value of a field for errors holds one. A number is a count or
// a measure.
func tellsOfError(v any, nest int) bool {
	within := func(v any) bool { return nest > 0 && tellsOfError(v, nest-1) }
	switch v := plain(v).(type) {
	case string:
		return v != "" && !noError.MatchString(fold(clip(v, maxCodeBytes)))
	case []any:
		return slices.ContainsFunc(firstItems(v), within)
	case map[string]any:
		o := asObject(v)
		code, _ := asInteger(o["code"])
		return !o.isWarning() && !o.saysAccepted() && (code != 0 || slices.ContainsFunc(slices.Collect(maps.Values(o)), within))
	}
	return false
}

// noError matches the folded values with which APIs leave a field for errors empty.
var noError = regexp.MustCompile(`^(?:0+|2\d\d|none|null|nil|false|na|ok|noerrors?|success|succeeded|successful)$`)

// onlyRepeatsCall reports whether all the strings and numbers in a result are the call's own.
func (s errorShape) onlyRepeatsCall(result any) bool {
	values, given := argumentValues(result), argumentValues(s.arguments)
	return len(values) > 0 && !slices.ContainsFunc(values, func(value string) bool {
		return !slices.ContainsFunc(given, func(argument string) bool { return strings.EqualFold(argument, value) })
	})
}
