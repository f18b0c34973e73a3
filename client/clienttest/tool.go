package clienttest

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/idempotency"
)

// A Tool is a tool that a [Server] offers.
type Tool struct {
	// Name is the tool's name.
	Name string
	// TakesKey makes the tool declare idempotency_key and run once per key. A known
	// key gets the first result again with "replayed": true, or else
	// IDEMPOTENCY_IN_FLIGHT or IDEMPOTENCY_CONFLICT.
	TakesKey bool
	// ReadOnly and Idempotent set the tool's annotations.
	ReadOnly, Idempotent bool
	// Run does the tool's work and returns its structured content. Nil returns
	// a job_id that counts the executions.
	Run func(arguments json.RawMessage) map[string]any
	// Try takes the place of Run for a tool that can fail, before or after it has
	// done some work. An error becomes a tool error with that text. Content that
	// comes with it, such as {"error": {"code": "internal_error"}}, is its
	// structured content.
	Try func(arguments json.RawMessage) (map[string]any, error)
	// StoresFailures makes a keyed tool keep a failure of Try under its key, and
	// replay it like a success. Otherwise the key is free to run again.
	StoresFailures bool
}

type toolState struct {
	script     []Step
	requests   []json.RawMessage
	executions int
	byKey      map[string]*execution
}

type execution struct {
	digest  string
	done    bool
	content map[string]any
	err     error
}

// AddTool adds a tool, or replaces the one of the same name.
func (s *Server) AddTool(tool Tool) {
	schema := map[string]any{"type": "object"}
	if tool.TakesKey {
		schema["properties"] = map[string]any{idempotency.KeyArgument: map[string]any{"type": "string"}}
	}
	listed := &mcp.Tool{Name: tool.Name, InputSchema: schema}
	if tool.ReadOnly || tool.Idempotent {
		listed.Annotations = &mcp.ToolAnnotations{ReadOnlyHint: tool.ReadOnly, IdempotentHint: tool.Idempotent}
	}
	s.mcp.AddTool(listed, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return s.play(ctx, tool, req)
	})
}

// execute runs a tool, unless it knows the call's key.
func (s *Server) execute(tool Tool, arguments json.RawMessage) *mcp.CallToolResult {
	args, _ := idempotency.Freeze(arguments) // what is no object has no key
	key := args.Key(idempotency.KeyArgument)
	current := &execution{digest: args.Digest(tool.Name, idempotency.KeyArgument)}

	var earlier *execution
	var number int
	s.with(tool.Name, func(t *toolState) {
		if tool.TakesKey && key != "" {
			if known := t.byKey[key]; known != nil {
				earlier = new(*known)
				return
			}
			t.byKey[key] = current
		}
		t.executions++
		number = t.executions
	})
	if earlier != nil {
		return earlier.replay(current.digest)
	}

	content, err := tool.run(arguments, number)
	s.with(tool.Name, func(t *toolState) {
		current.done, current.content, current.err = true, maps.Clone(content), err
		if err != nil && !tool.StoresFailures {
			delete(t.byKey, key)
		}
	})
	return answer(maps.Clone(content), err)
}

func (t Tool) run(arguments json.RawMessage, number int) (map[string]any, error) {
	switch {
	case t.Try != nil:
		return t.Try(arguments)
	case t.Run != nil:
		return t.Run(arguments), nil
	default:
		return map[string]any{"job_id": fmt.Sprint("job_", number)}, nil
	}
}

// replay answers a later call with the same key, whose arguments have the digest.
func (e *execution) replay(digest string) *mcp.CallToolResult {
	switch {
	case e.digest != digest:
		return failure("IDEMPOTENCY_CONFLICT")
	case !e.done:
		return failure("IDEMPOTENCY_IN_FLIGHT")
	}
	content := map[string]any{}
	maps.Copy(content, e.content)
	content["replayed"] = true
	return answer(content, e.err)
}

// answer turns what a tool returned into what the client is sent.
func answer(content map[string]any, err error) *mcp.CallToolResult {
	if err == nil {
		structured := map[string]any{}
		maps.Copy(structured, content)
		text, _ := json.Marshal(structured) // go-sdk reports content that does not encode
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(text)}}, StructuredContent: structured}
	}
	result := &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: err.Error()}}}
	if content != nil {
		result.StructuredContent = content
	}
	return result
}

func keyOf(arguments json.RawMessage) string {
	args, _ := idempotency.Freeze(arguments) // what is no object has no key
	return args.Key(idempotency.KeyArgument)
}
