package job

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/jsonvalue"
)

// Read reads the answer of the tool that starts a job, or of the one that reports on it.
func (d *Description) Read(answer *mcp.CallToolResult) Status {
	body := jsonvalue.OfResult(answer)
	status := Status{
		State:     textAt(body, d.State),
		Message:   textAt(body, d.Message),
		PollAfter: pollAfter(numberAt(body, d.PollAfter), time.Second),
	}
	if id := textAt(body, d.ID); len(id) <= MaxIDBytes {
		status.ID = id
	}
	if percent := numberAt(body, d.Percent); percent > 0 {
		status.Percent = min(percent, 100)
	}

	switch status.Phase = d.phaseOf(status.State); status.Phase {
	case Succeeded:
		status.Result = cmp.Or(resultOf(valueAt(body, d.Result), false), answer)
	case Failed, Rejected:
		status.Result = resultOf(d.envelope(valueAt(body, d.Error)), true)
	}
	return status
}

// Names reports whether an answer is about the job with this ID.
func (d *Description) Names(answer *mcp.CallToolResult, id string) bool {
	body := jsonvalue.OfResult(answer)
	return textAt(body, d.ID) == id || textAt(body, d.idArgument()) == id
}

func (d *Description) phaseOf(state string) Phase {
	isState := func(listed string) bool { return strings.EqualFold(listed, state) }
	hasFailed := slices.ContainsFunc(d.Failed, isState)
	switch {
	case state == "":
		return Unreadable
	case slices.ContainsFunc(d.Succeeded, isState):
		return Succeeded
	case hasFailed && isState("rejected"):
		return Rejected
	case hasFailed:
		return Failed
	case slices.ContainsFunc(d.Canceled, isState):
		return Canceled
	case slices.ContainsFunc(d.Blocked, isState):
		return Blocked
	default:
		return Running
	}
}

// envelope puts an error object where the rules look for one.
func (d *Description) envelope(failure any) any {
	object, ok := failure.(map[string]any)
	switch {
	case !ok:
		return failure
	case d.IsAdCP() && object["code"] != nil:
		return map[string]any{"adcp_error": object}
	default:
		return map[string]any{"error": object}
	}
}

// resultOf returns a tool result that holds value, or nil if there is no value.
func resultOf(value any, isError bool) *mcp.CallToolResult {
	switch value := value.(type) {
	case nil:
		return nil
	case string:
		return TextResult(value, isError)
	default:
		text, _ := json.Marshal(value) // it was decoded from JSON
		result := TextResult(string(text), isError)
		result.StructuredContent = value
		return result
	}
}

func (d *Description) idArgument() string { return cmp.Or(d.IDArgument, "job_id") }

// Carried picks from a call's arguments those that belong in [Handle.Carried].
func (d *Description) Carried(arguments any) string {
	if len(d.Carry) == 0 {
		return ""
	}
	carried := maps.Clone(jsonvalue.Object(arguments))
	maps.DeleteFunc(carried, func(name string, _ any) bool { return !slices.Contains(d.Carry, name) })
	if len(carried) == 0 {
		return ""
	}
	text, _ := json.Marshal(carried) // the call was sent, so they encode
	return string(text)
}

// Arguments returns the arguments with which one of the description's tools is asked about a job.
func (d *Description) Arguments(tool string, h Handle) map[string]any {
	arguments := map[string]any{}
	maps.Copy(arguments, jsonvalue.Decode([]byte(h.Carried)))
	if tool == d.StatusTool {
		maps.Copy(arguments, d.StatusArguments)
	}
	arguments[d.idArgument()] = h.ID
	if d.NumericID {
		arguments[d.idArgument()] = json.Number(h.ID)
	}
	return arguments
}

// valueAt returns the value at the first of the paths that has one, or nil.
func valueAt(body map[string]any, paths string) any {
	if paths == "" {
		return nil
	}
	for path := range strings.SplitSeq(paths, "|") {
		var value any = body
		for key := range strings.SplitSeq(path, ".") {
			value = member(value, key)
		}
		if value != nil && value != "" {
			return value
		}
	}
	return nil
}

func member(container any, key string) any {
	switch container := container.(type) {
	case map[string]any:
		return container[key]
	case []any:
		if i, err := strconv.Atoi(key); err == nil && 0 <= i && i < len(container) {
			return container[i]
		}
	}
	return nil
}

// textAt returns a string, a number or a boolean as text, and anything else as "".
func textAt(body map[string]any, paths string) string {
	switch value := valueAt(body, paths).(type) {
	case string:
		return value
	case nil, map[string]any, []any:
		return ""
	default:
		text, _ := json.Marshal(value) // it was decoded from JSON
		return string(text)
	}
}

func numberAt(body map[string]any, paths string) float64 {
	number, _ := strconv.ParseFloat(textAt(body, paths), 64) // what is no number is 0
	return number
}
