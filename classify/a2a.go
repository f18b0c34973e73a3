package classify

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A part is an A2A part or an MCP content item.
type part struct {
	Text string          `json:"text"`
	Data json.RawMessage `json:"data"`
}

// Decoding into an array drops the excess, which bounds the memory used.
type partList struct {
	Parts [maxItems]*part `json:"parts"`
}

type a2aTask struct {
	Status struct {
		State   string    `json:"state"`
		Message *partList `json:"message"`
	} `json:"status"`
	Artifacts [maxItems]*partList `json:"artifacts"`
}

// An a2aMessage is a task, bare or in one of A2A 1.0's stream wrappers.
type a2aMessage struct {
	a2aTask
	Task           *a2aTask  `json:"task"`
	StatusUpdate   *a2aTask  `json:"statusUpdate"`
	ArtifactUpdate *struct{} `json:"artifactUpdate"`
}

// task returns the task in m, or nil.
func (m *a2aMessage) task() *a2aTask {
	task := cmp.Or(m.Task, m.StatusUpdate, &m.a2aTask)
	if m.ArtifactUpdate != nil && task.Status.State == "" {
		task.Status.State = "working"
	}
	if task.Status.State == "" {
		return nil
	}
	return task
}

// contents returns the data and text parts, those of artifacts first.
func (task *a2aTask) contents() (data []json.RawMessage, texts []string) {
	for _, list := range append(task.Artifacts[:], task.Status.Message) {
		if list == nil {
			continue
		}
		for _, p := range list.Parts {
			switch {
			case p == nil:
			case present(p.Data):
				data = append(data, p.Data)
			case p.Text != "":
				texts = append(texts, p.Text)
			}
		}
	}
	return data, texts
}

func (r *Rules) classifyTask(tool string, task *a2aTask) Verdict {
	const place = "the task's state"
	f := failure{fallback: Stop}
	switch strings.TrimPrefix(fold(clip(task.Status.State, maxCodeBytes)), "taskstate") {
	case "completed", "working", "submitted":
		return Verdict{Class: Success}
	case "failed":
		f.fallback = FixAndRetry
	case "rejected":
	case "inputrequired":
		f.add(place, evidence{code: codeInputRequired})
	case "authrequired":
		f.add(place, evidence{code: "auth_required"})
	case "canceled", "cancelled":
		f.add(place, evidence{code: "canceled"})
	default:
		f.add(place, evidence{code: "unknown_task_state"})
	}
	t := r.forTool(tool)
	data, texts := task.contents()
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
