package classify

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// ClassifyJSON returns the verdict on one JSON object: a JSON-RPC response, a
// bare tool result, or an A2A task in the spelling of A2A 0.3 or 1.0. The tool
// selects per-tool rules and may be empty.
//
// It fails if data is none of those. The error quotes nothing from data.
func (r *Rules) ClassifyJSON(tool string, data []byte) (Verdict, error) {
	m, err := parseMessage(prune(bytes.TrimPrefix(data, []byte("\ufeff"))))
	if err != nil {
		return Verdict{}, err
	}
	switch {
	case m.isToolResult():
	case present(m.Error):
		return r.Classify(Response{Tool: tool, Error: parseRPCError(m.Error)}), nil
	case present(m.Result):
		if m, err = parseMessage(m.Result); err != nil {
			return Verdict{}, errors.New("classify: the result is not a JSON object")
		}
	case m.task() == nil:
		return Verdict{}, errors.New("classify: not a JSON-RPC response, a tool result or an A2A task")
	}
	if task := m.task(); task != nil && !m.isToolResult() {
		return r.classifyTask(tool, task), nil
	}
	result, err := m.toolResult()
	if err != nil {
		return Verdict{}, err
	}
	return r.Classify(Response{Tool: tool, Result: result}), nil
}

// A message is any of the objects that ClassifyJSON accepts. The SDK's own
// decoder would reject a whole result for one content type that it does not
// know, and would decode all of a large one.
type message struct {
	Result json.RawMessage `json:"result"`
	Error  json.RawMessage `json:"error"`

	Content           json.RawMessage `json:"content"`
	StructuredContent json.RawMessage `json:"structuredContent"`
	IsError           json.RawMessage `json:"isError"`
	Meta              json.RawMessage `json:"_meta"`
	ResultType        string          `json:"resultType"`
	InputRequests     json.RawMessage `json:"inputRequests"`
	RequestState      string          `json:"requestState"`

	// The Python SDK's names, as its results are often saved.
	PythonStructuredContent json.RawMessage `json:"structured_content"`
	PythonIsError           json.RawMessage `json:"is_error"`

	a2aMessage
}

func parseMessage(data []byte) (*message, error) {
	m := new(message)
	// A member of the wrong type is skipped, and is no reason to give up.
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, m)); ok {
		return nil, fmt.Errorf("classify: invalid JSON near byte %d", syntax.Offset)
	}
	if !bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
		return nil, errors.New("classify: not a JSON object")
	}
	if !present(m.IsError) {
		m.IsError = m.PythonIsError
	}
	if !present(m.StructuredContent) {
		m.StructuredContent = m.PythonStructuredContent
	}
	return m, nil
}

func present(raw json.RawMessage) bool { return len(raw) > 0 && string(raw) != "null" }

func (m *message) isToolResult() bool {
	return present(m.Content) || present(m.StructuredContent) || present(m.IsError) || m.ResultType != ""
}

func (m *message) toolResult() (*mcp.CallToolResult, error) {
	result := &mcp.CallToolResult{Meta: asMap(m.Meta)}
	if m.ResultType == "input_required" {
		// Only decoding can set the result type.
		if err := result.UnmarshalJSON([]byte(`{"resultType":"input_required"}`)); err != nil {
			return nil, fmt.Errorf("classify: %w", err)
		}
		result.RequestState = m.RequestState
		if len(asMap(m.InputRequests)) > 0 {
			result.InputRequests = mcp.InputRequestMap{"": nil} // only their presence counts
		}
	}
	if present(m.IsError) && json.Unmarshal(m.IsError, &result.IsError) != nil {
		return nil, errors.New("classify: isError is neither true nor false")
	}
	if present(m.StructuredContent) {
		result.StructuredContent = m.StructuredContent
	}
	var items [maxItems]*part
	_ = json.Unmarshal(m.Content, &items) // what is not a list of items has no text
	for _, item := range items {
		if item != nil {
			result.Content = append(result.Content, &mcp.TextContent{Text: item.Text})
		}
	}
	return result, nil
}

// parseRPCError reads the error member of a response, however ill-formed.
func parseRPCError(raw json.RawMessage) *jsonrpc.Error {
	err := new(jsonrpc.Error)
	if json.Unmarshal(raw, &err.Message) != nil && json.Unmarshal(raw, err) != nil && !present(err.Data) {
		err.Data = raw // most likely the code is a string
	}
	return err
}

// rpcErrorIn returns the JSON-RPC error that an HTTP body consists of, or nil.
func rpcErrorIn(body string) *jsonrpc.Error {
	members := decodeObject(body)
	if members["jsonrpc"] == nil || members["error"] == nil {
		return nil
	}
	return parseRPCError(encode(members["error"]))
}
