package job

import (
	"encoding/json"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A Phase is what a job's state means for whoever waits for it.
type Phase uint8

// The phases. Unreadable is that of an answer with no state in it.
const (
	Unreadable Phase = iota
	Running
	Blocked
	Succeeded
	Failed
	Rejected // it failed before it began
	Canceled
)

// A Status is what a server says of a job.
type Status struct {
	Phase Phase
	ID    string // if the answer names it
	// State and Message are the server's own words.
	State, Message string
	Percent        float64
	// PollAfter is the time that the server wants between polls, or 0.
	PollAfter time.Duration

	// At most one of these is set, if the answer says how the job ended.
	Result *mcp.CallToolResult
	Error  *jsonrpc.Error
}

// ReadTask reads an MCP task of either revision.
func ReadTask(body json.RawMessage) Status {
	var task struct {
		TaskID, Status, StatusMessage string
		PollInterval, PollIntervalMs  float64
		Result, Error                 json.RawMessage
	}
	_ = json.Unmarshal(body, &task) // a member of the wrong type is left out, and the rest is read
	status := Status{
		State:     task.Status,
		Message:   task.StatusMessage,
		PollAfter: pollAfter(max(task.PollInterval, task.PollIntervalMs), time.Millisecond),
	}
	if len(task.TaskID) <= MaxIDBytes {
		status.ID = task.TaskID
	}
	switch task.Status {
	case "":
	case "input_required":
		status.Phase = Blocked
	case "completed":
		status.Phase, status.Result = Succeeded, ReadResult(task.Result)
	case "failed":
		status.Phase = Failed
		if json.Unmarshal(task.Error, &status.Error) != nil || status.Error == nil {
			status.Result, status.Error = ReadResult(task.Result), nil
		}
	case "cancelled":
		status.Phase = Canceled
	default:
		status.Phase = Running
	}
	return status
}

// ReadResult returns a tool's result, or nil if body is none.
func ReadResult(body json.RawMessage) *mcp.CallToolResult {
	var result *mcp.CallToolResult
	if json.Unmarshal(body, &result) != nil {
		return nil
	}
	return result
}

// TextResult returns a result of one text.
func TextResult(text string, isError bool) *mcp.CallToolResult {
	return &mcp.CallToolResult{IsError: isError, Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}
