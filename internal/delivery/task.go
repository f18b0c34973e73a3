package delivery

import (
	"bytes"
	"encoding/json"
	"maps"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/resend"
)

// go-sdk knows nothing of MCP's tasks: it cannot ask for one, it drops a handle, and a
// session sends no method that it does not know. So the transports do that part. They
// take their orders from the attempt and leave what they find there, so nothing travels
// in a message, where a server could forge it.

// The methods that concern a task.
const (
	MethodGetTask    = "tasks/get"
	MethodTaskResult = "tasks/result"
	MethodUpdateTask = "tasks/update"
	MethodCancelTask = "tasks/cancel"
)

const (
	methodInitialize = "initialize"
	tasksExtension   = "io.modelcontextprotocol/tasks"
	carrierName      = "mcpretry/task-request"
)

// Carrier returns the request that a transport turns into [TaskPlan.Request]. Should no
// transport do so, the server is only asked for a prompt that it does not have, and
// learns nothing of the task. A prompt also passes through go-sdk's multi round-trip
// loop, which is the one way to put a task's questions to the user's handlers.
func Carrier() mcp.Params { return &mcp.GetPromptParams{Name: carrierName} }

// A TaskPlan is what a send has to do with tasks. The zero value is nothing.
type TaskPlan struct {
	// Offer lets the server answer a tool call with a task.
	Offer bool
	// ToolAllows means that the tool's listing allows a task, which protocol 2025-11-25
	// requires.
	ToolAllows bool
	// Request is what a [Carrier] stands for.
	Request *TaskRequest
}

// A TaskRequest is a request about one task.
type TaskRequest struct {
	Method, ID string
	// Answered holds the keys of the questions that are not to be asked again.
	Answered map[string]bool
	// Responses are the answers that tasks/update delivers.
	Responses map[string]json.RawMessage
}

// A TaskReply is what a transport saw of a task.
type TaskReply struct {
	// Body is the handle that a tool call got, or the result of a TaskRequest.
	Body json.RawMessage
	// Extension means that the server speaks the extension of 2026-07-28.
	Extension bool
	// Responses are the user's answers to the questions in Body. They were then sent with
	// tasks/update, and the report says how that went.
	Responses map[string]json.RawMessage
	// Unanswerable means that Body has a question that go-sdk cannot read.
	Unanswerable bool
}

// fields is a JSON object whose values are passed on as they are.
type fields = map[string]json.RawMessage

// An outgoing is a request as it is to go on the wire.
type outgoing struct {
	method string
	params json.RawMessage
	taskID string // set for a request about a task
}

// editsRequest reports whether [Attempt.editRequest] may have anything to do.
func (a *Attempt) editsRequest() bool { return a.plan.Tasks.Offer || a.plan.Tasks.Request != nil }

// editRequest returns what to send in place of the attempt's request, if anything.
// ServerAllows is whether the server said in its handshake that tool calls can be tasks.
func (a *Attempt) editRequest(params json.RawMessage, serverAllows bool) (_ outgoing, edited bool) {
	var members, meta fields
	if json.Unmarshal(params, &members) != nil || !a.isOwnRequest(members["name"]) {
		return outgoing{}, false
	}
	_ = json.Unmarshal(members["_meta"], &meta) // a request need not have one
	// Only from 2026-07-28 does each request name its protocol.
	extension := meta[mcp.MetaKeyProtocolVersion] != nil
	if extension {
		members["_meta"] = withMember(members["_meta"], encode(fields{}), mcp.MetaKeyClientCapabilities, "extensions", tasksExtension)
	}

	switch {
	case a.plan.Tasks.Request != nil:
		return a.taskRequest(members, extension), true
	case extension:
		// The server chooses.
	case serverAllows && a.plan.Tasks.ToolAllows:
		members["task"] = encode(fields{})
	default:
		return outgoing{}, false
	}
	return outgoing{method: a.plan.Method, params: encode(members)}, true
}

// isOwnRequest tells the attempt's request from one that a user's handler makes under
// the same context.
func (a *Attempt) isOwnRequest(encodedName json.RawMessage) bool {
	var name string
	return json.Unmarshal(encodedName, &name) == nil && name == a.response().Tool
}

// taskRequest returns the request that a carrier with these params stands for.
func (a *Attempt) taskRequest(carrier fields, extension bool) outgoing {
	request := a.plan.Tasks.Request
	method, responses := request.Method, request.Responses
	var fresh fields
	if json.Unmarshal(carrier["inputResponses"], &fresh) == nil && len(fresh) > 0 {
		// This is go-sdk's second round, with the answers to what the first one asked.
		method, responses = MethodUpdateTask, fresh
	}
	a.noteTask(func(reply *TaskReply) { reply.Extension, reply.Responses = extension, fresh })

	params := fields{"taskId": encode(request.ID)}
	if meta, ok := carrier["_meta"]; ok {
		params["_meta"] = meta
	}
	if method == MethodUpdateTask {
		params["inputResponses"] = encode(responses)
	}
	return outgoing{method: method, params: encode(params), taskID: request.ID}
}

// noteTask replaces the attempt's reply with a changed copy, since a report may hold the old one.
func (a *Attempt) noteTask(change func(*TaskReply)) {
	a.note(func(seen *exchange) {
		var reply TaskReply
		if seen.task != nil {
			reply = *seen.task
		}
		change(&reply)
		seen.task = &reply
	})
}

// readsResult reports whether a message may concern [Attempt.editResult]. It spares
// decoding the many that do not.
func (a *Attempt) readsResult(message []byte) bool {
	switch a.plan.Params.(type) {
	case *mcp.CallToolParams:
		return bytes.Contains(message, []byte(`"task"`))
	case *mcp.ListToolsParams:
		return bytes.Contains(message, []byte(`"taskSupport"`))
	default:
		return a.plan.Tasks.Request != nil && a.exchange().task != nil
	}
}

// editResult notes what go-sdk would drop from a result. It returns what go-sdk is to see
// in its place, or nil to leave it.
func (a *Attempt) editResult(result json.RawMessage) json.RawMessage {
	switch a.plan.Params.(type) {
	case *mcp.CallToolParams:
		return a.keepHandle(result)
	case *mcp.ListToolsParams:
		a.keepTaskTools(result)
		return nil
	default:
		return a.keepTaskResult(result)
	}
}

func (a *Attempt) keepHandle(result json.RawMessage) json.RawMessage {
	var members, nested fields
	if json.Unmarshal(result, &members) != nil {
		return nil
	}
	isNested := json.Unmarshal(members["task"], &nested) == nil && nested["taskId"] != nil
	// An ordinary result may have any further members, but it also has content.
	couldBeOrdinary := members["content"] != nil && !a.plan.Tasks.Offer
	switch {
	case string(members["resultType"]) == `"task"`:
		a.noteTask(func(reply *TaskReply) { reply.Body, reply.Extension = result, true })
	case isNested && !couldBeOrdinary:
		a.noteTask(func(reply *TaskReply) { reply.Body = members["task"] })
	default:
		return nil
	}
	if members["inputRequests"] == nil {
		return nil
	}
	// go-sdk would answer these by calling the tool a second time.
	delete(members, "inputRequests")
	return encode(members)
}

func (a *Attempt) keepTaskTools(result json.RawMessage) {
	var page struct {
		Tools []struct {
			Name      string
			Execution struct{ TaskSupport string }
		}
	}
	_ = json.Unmarshal(result, &page) // a member of another type allows no task, and the rest is still read
	allowed := map[string]bool{}
	for _, tool := range page.Tools {
		allowed[tool.Name] = tool.Execution.TaskSupport == "optional" || tool.Execution.TaskSupport == "required"
	}
	a.note(func(seen *exchange) { seen.taskTools = allowed })
}

// TaskTools returns, for a page of tools, which of them can run as a task.
func (a *Attempt) TaskTools() map[string]bool { return a.exchange().taskTools }

// keepTaskResult gives go-sdk an empty prompt, or else the questions that are new.
func (a *Attempt) keepTaskResult(result json.RawMessage) json.RawMessage {
	emptyPrompt := json.RawMessage(`{"messages":[]}`)
	request, reply := a.plan.Tasks.Request, a.exchange().task
	if reply.Responses != nil {
		return emptyPrompt // this only acknowledges the answers
	}
	a.noteTask(func(reply *TaskReply) { reply.Body = result })

	var task struct {
		Status        string
		InputRequests fields
	}
	_ = json.Unmarshal(result, &task) // what is no task has no questions
	maps.DeleteFunc(task.InputRequests, func(key string, _ json.RawMessage) bool { return request.Answered[key] })
	if request.Method != MethodGetTask || task.Status != "input_required" || len(task.InputRequests) == 0 {
		return emptyPrompt
	}
	questions := encode(task.InputRequests)
	if json.Unmarshal(questions, new(mcp.InputRequestMap)) != nil {
		a.noteTask(func(reply *TaskReply) { reply.Unanswerable = true })
		return emptyPrompt
	}
	return encode(fields{"resultType": encode("input_required"), "inputRequests": questions})
}

// readHandle reports a tool call that was answered with a task. That stands even if the
// session has given up on the call meanwhile.
func readHandle(returned Return, reply *TaskReply) Report {
	var result mcp.CallToolResult
	if decoded, ok := returned.Result.(*mcp.CallToolResult); ok {
		result = *decoded
	}
	if len(result.Content) == 0 {
		result.Content = []mcp.Content{&mcp.TextContent{Text: "The server has started a task for this call. Its result is not ready yet."}}
	}
	return Report{Verdict: classify.Verdict{Class: classify.Success}, Result: &result, Task: reply}
}

// Judge reports an answer to a tool call that came later, and by another way.
func Judge(rules *classify.Rules, response classify.Response) Report {
	report := judged(rules.Classify(response), resend.Refused)
	if response.Error != nil {
		report.Cause = response.Error
	} else {
		report.Result = response.Result
	}
	return report
}

// allowsTasks reports whether the result of initialize says that a tool call can be a task.
func allowsTasks(result json.RawMessage) bool {
	var hello struct {
		Capabilities struct {
			Tasks struct {
				Requests struct{ Tools struct{ Call *struct{} } }
			}
		}
	}
	_ = json.Unmarshal(result, &hello) // a member of another type declares nothing
	return hello.Capabilities.Tasks.Requests.Tools.Call != nil
}

// withMember returns object with value at path, unless it has one there.
func withMember(object, value json.RawMessage, path ...string) json.RawMessage {
	if len(path) == 0 && object != nil {
		return object
	}
	if len(path) == 0 {
		return value
	}
	var members fields
	if json.Unmarshal(object, &members) != nil || members == nil {
		members = fields{}
	}
	members[path[0]] = withMember(members[path[0]], value, path[1:]...)
	return encode(members)
}

// encode is for strings, and for values that were decoded from JSON, which cannot fail.
func encode(value any) json.RawMessage {
	text, _ := json.Marshal(value)
	return text
}
