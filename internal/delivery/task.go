package delivery

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/resend"
	"github.com/mcpretry/mcpretry/internal/rpc"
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
	tasksExtension = "io.modelcontextprotocol/tasks"
	carrierName    = "mcpretry/task-request"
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

// editsRequest reports whether [Attempt.editRequest] may have anything to do.
func (a *Attempt) editsRequest() bool { return a.plan.Tasks.Offer || a.plan.Tasks.Request != nil }

// editRequest returns what to send in place of the attempt's request. ServerAllows is whether
// the server said in its handshake that tool calls can be tasks.
func (a *Attempt) editRequest(m rpc.Message, serverAllows bool) rpc.Message {
	// A user's handler may make a request of its own under the same context.
	if !a.editsRequest() || m.Params.Get("name").Text() != a.response().Tool {
		return m
	}
	// Only from 2026-07-28 does each request name its protocol. The server then chooses.
	extension := rpc.VersionIn(m.Params) != ""
	if extension {
		capabilities := m.Params.Get("_meta", mcp.MetaKeyClientCapabilities)
		extensions := capabilities.Get("extensions")
		extensions = extensions.With(tasksExtension, cmp.Or(extensions.Get(tasksExtension), "{}"))
		m.Params = m.Params.WithMeta(mcp.MetaKeyClientCapabilities, capabilities.With("extensions", extensions))
	}
	switch {
	case a.plan.Tasks.Request != nil:
		m.Method, m.Params = a.taskRequest(m.Params, extension)
	case !extension && serverAllows && a.toolAllowsTask():
		m.Params = m.Params.With("task", "{}")
	}
	return m
}

// taskRequest returns the request that a carrier with these params stands for.
func (a *Attempt) taskRequest(carrier rpc.JSON, extension bool) (method string, params rpc.JSON) {
	request := a.plan.Tasks.Request
	method, responses := request.Method, request.Responses
	var fresh map[string]json.RawMessage
	if carrier.Get("inputResponses").Decode(&fresh) == nil && len(fresh) > 0 {
		// This is go-sdk's second round, with the answers to what the first one asked.
		method, responses = MethodUpdateTask, fresh
	}
	a.noteTask(func(reply *TaskReply) { reply.Extension, reply.Responses = extension, fresh })

	params = params.With("taskId", rpc.Encode(request.ID)).With("_meta", carrier.Get("_meta"))
	if method == MethodUpdateTask {
		params = params.With("inputResponses", rpc.Encode(responses))
	}
	return method, params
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

// editResult notes what go-sdk would drop from a result, and returns what go-sdk is to see.
func (a *Attempt) editResult(result rpc.JSON) rpc.JSON {
	switch {
	// Looking for the word first spares reading the many results that do not have it.
	case a.plan.Method == rpc.CallTool && strings.Contains(string(result), `"task"`):
		return a.keepHandle(result)
	case a.plan.Method == rpc.ListTools:
		a.keepTaskTools(result)
	case a.plan.Tasks.Request != nil && a.exchange().task != nil:
		return a.keepTaskResult(result)
	}
	return result
}

func (a *Attempt) keepHandle(result rpc.JSON) rpc.JSON {
	// An ordinary result may have any further members, but it also has content.
	couldBeOrdinary := result.Get("content") != "" && !a.plan.Tasks.Offer
	switch task := result.Get("task"); {
	case result.Get("resultType").Text() == "task":
		a.noteTask(func(reply *TaskReply) { reply.Body, reply.Extension = json.RawMessage(result), true })
	case task.Get("taskId") != "" && !couldBeOrdinary:
		a.noteTask(func(reply *TaskReply) { reply.Body = json.RawMessage(task) })
	default:
		return result
	}
	if result.Get("inputRequests") == "" {
		return result
	}
	// go-sdk would answer these by calling the tool a second time.
	return result.With("inputRequests", "")
}

func (a *Attempt) keepTaskTools(page rpc.JSON) {
	for _, tool := range page.Get("tools").Elements() {
		name, support := tool.Get("name").Text(), tool.Get("execution", "taskSupport").Text()
		if support == "optional" || support == "required" {
			a.plan.Wire.taskTools.Store(name, true)
		} else {
			a.plan.Wire.taskTools.Delete(name)
		}
	}
}

// toolAllowsTask reports whether the tool's listing allows a task, which protocol 2025-11-25 requires.
func (a *Attempt) toolAllowsTask() bool {
	_, ok := a.plan.Wire.taskTools.Load(a.response().Tool)
	return ok
}

// keepTaskResult gives go-sdk an empty prompt, or else the questions that are new.
func (a *Attempt) keepTaskResult(task rpc.JSON) rpc.JSON {
	const emptyPrompt = `{"messages":[]}`
	request := a.plan.Tasks.Request
	if a.exchange().task.Responses != nil {
		return emptyPrompt // this only acknowledges the answers
	}
	a.noteTask(func(reply *TaskReply) { reply.Body = json.RawMessage(task) })

	questions := task.Get("inputRequests")
	for key, isAnswered := range request.Answered {
		if isAnswered {
			questions = questions.With(key, "")
		}
	}
	if request.Method != MethodGetTask || task.Get("status").Text() != "input_required" || !questions.HasMembers() {
		return emptyPrompt
	}
	if questions.Decode(new(mcp.InputRequestMap)) != nil {
		a.noteTask(func(reply *TaskReply) { reply.Unanswerable = true })
		return emptyPrompt
	}
	return rpc.JSON(`{"resultType":"input_required"}`).With("inputRequests", questions)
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
func allowsTasks(hello rpc.JSON) bool {
	return hello.Get("capabilities", "tasks", "requests", "tools", "call").IsObject()
}
