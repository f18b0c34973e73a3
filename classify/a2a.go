package classify

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// taskIn returns the A2A task that a message is, or holds in one of A2A 1.0's
// stream wrappers. It returns nil if there is none.
func taskIn(message object) object {
	for _, task := range []object{asObject(message["task"]), asObject(message["statusupdate"]), message} {
		if taskState(task) != "" {
			return task
		}
	}
	if message["artifactupdate"] != nil {
		return object{"status": map[string]any{"state": "working"}}
	}
	return nil
}

func taskState(task object) string { return asObject(task["status"]).text("state") }

// taskContents returns the data and text parts, those of artifacts first.
func taskContents(task object) (data []json.RawMessage, texts []string) {
	for _, holder := range slices.Concat(asList(task["artifacts"]), asList(asObject(task["status"])["message"])) {
		for _, item := range asList(asObject(holder)["parts"]) {
			if part := asObject(item); part["data"] != nil {
				data = append(data, asRaw(part["data"]))
			} else if text := part.text("text"); text != "" {
				texts = append(texts, text)
			}
		}
	}
	return data, texts
}

// taskCodes holds the code for each state of a task that has one.
var taskCodes = map[string]string{
	"inputrequired": codeInputRequired, "authrequired": "auth_required", "canceled": "canceled", "cancelled": "canceled",
}

func (r *Rules) classifyTask(tool string, task object) Verdict {
	f := failure{fallback: Stop}
	switch state := strings.TrimPrefix(fold(clip(taskState(task), maxCodeBytes)), "taskstate"); state {
	case "completed", "working", "submitted":
		return Verdict{Class: Success}
	case "failed":
		f.fallback = FixAndRetry
	case "rejected":
	default:
		f.add("the task's state", evidence{code: cmp.Or(taskCodes[state], "unknown_task_state")})
	}
	t := r.forTool(tool)
	data, texts := taskContents(task)
	t.readDataParts(tool, data, &f)
	t.readTexts("a text part", firstItems(texts), &f)
	return t.judge(&f)
}

// readDataParts prefers an AdCP error to all else, since the other parts of a
// failed task may be partial results. Custom readers see each part as the
// structured content of a failed result.
func (t *table) readDataParts(tool string, parts []json.RawMessage, f *failure) {
	const place = "a data part"
	var others []evidence
	for _, raw := range firstItems(parts) {
		f.parts = append(f.parts, raw)
		t.runReaders(Response{Tool: tool, Result: &mcp.CallToolResult{IsError: true, StructuredContent: raw}}, f)
		if e := t.readValue(raw); e.adcp != nil {
			f.add(place, e)
		} else {
			others = append(others, e)
		}
	}
	for _, e := range others {
		f.add(place, e)
	}
}
