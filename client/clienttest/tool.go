package clienttest

import (
	"context"
	"encoding/json"
	"errors"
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
}

type toolState struct {
	script     []Step
	requests   []json.RawMessage
	executions int
	byKey      map[string]*execution
}

type execution struct {
	digest  string
	content map[string]any // nil while it runs
}

// AddTool adds a tool, or replaces the one of the same name.
func (s *Server) AddTool(tool Tool) {
	schema := map[string]any{"type": "object"}
	if tool.TakesKey {
		schema["properties"] = map[string]any{idempotency.KeyArgument: map[string]any{"type": "string"}}
	}
	s.mcp.AddTool(&mcp.Tool{
		Name:        tool.Name,
		InputSchema: schema,
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: tool.ReadOnly, IdempotentHint: tool.Idempotent},
	}, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return s.play(ctx, tool, req)
	})
}

func (s *Server) play(ctx context.Context, tool Tool, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	step, overHTTP := s.redeem(req.Extra)
	if !overHTTP {
		step = s.arrive(tool.Name, req.Params.Arguments)
	}
	scripted := step.result != nil || step.err != nil || step.hang || step.http != nil
	if !scripted || step.runFirst {
		if result := s.execute(tool, req.Params.Arguments); !scripted {
			return result, nil
		}
	}
	switch {
	case step.result != nil:
		return new(*step.result), nil // go-sdk writes to the result
	case step.err != nil:
		return nil, step.err
	case step.http != nil:
		return nil, errors.New("clienttest: this step needs HTTP")
	}
	select {
	case <-ctx.Done():
	case <-s.closing:
	}
	return nil, errors.New("clienttest: the call hung")
}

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
	switch {
	case earlier == nil:
	case earlier.digest != current.digest:
		return failure("IDEMPOTENCY_CONFLICT")
	case earlier.content == nil:
		return failure("IDEMPOTENCY_IN_FLIGHT")
	default:
		content := maps.Clone(earlier.content)
		content["replayed"] = true
		return success(content)
	}

	content := map[string]any{}
	if tool.Run == nil {
		content["job_id"] = fmt.Sprint("job_", number)
	} else {
		maps.Copy(content, tool.Run(arguments))
	}
	s.with(tool.Name, func(*toolState) { current.content = content })
	return success(content)
}

func success(content map[string]any) *mcp.CallToolResult {
	text, _ := json.Marshal(content) // go-sdk reports content that does not encode
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(text)}}, StructuredContent: content}
}

func keyOf(arguments json.RawMessage) string {
	args, _ := idempotency.Freeze(arguments) // what is no object has no key
	return args.Key(idempotency.KeyArgument)
}
