package classify

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// ClassifyJSON returns the verdict on one JSON object: a JSON-RPC response, a
// bare tool result, or an A2A task in the spelling of A2A 0.3 or 1.0. The tool
// selects per-tool rules and may be empty.
//
// A task that is completed, working or submitted is a success. A failed or
// rejected one is judged by the error in its artifacts or its status message.
//
// It fails if data is none of those. The error quotes nothing from data.
func (r *Rules) ClassifyJSON(tool string, data []byte) (Verdict, error) {
	message, err := parseMessage(bytes.TrimPrefix(data, []byte("\ufeff")))
	if err != nil {
		return Verdict{}, err
	}
	switch {
	case isToolResult(message):
	case message["error"] != nil:
		return r.Classify(Response{Tool: tool, Error: parseRPCError(message["error"])}), nil
	case message["result"] != nil:
		if asMap(message["result"]) == nil {
			return Verdict{}, errors.New("classify: the result is not a JSON object")
		}
		message = asObject(message["result"])
	case taskIn(message) == nil:
		return Verdict{}, errors.New("classify: not a JSON-RPC response, a tool result or an A2A task")
	}
	if task := taskIn(message); task != nil && !isToolResult(message) {
		return r.classifyTask(tool, task), nil
	}
	if !slices.Contains([]string{"", "complete", "input_required", "task"}, message.text("resulttype")) {
		// The protocol has a client take a type that it does not know for invalid.
		var f failure
		f.add("resultType", evidence{code: codeBadResponse})
		return r.forTool(tool).judge(&f), nil
	}
	result, err := toolResult(message)
	if err != nil {
		return Verdict{}, err
	}
	return r.Classify(Response{Tool: tool, Result: result}), nil
}

// parseMessage does without the SDK's decoder, which would reject a whole result
// for one content type that it does not know. The folded keys of an object also
// admit the Python SDK's is_error and structured_content.
func parseMessage(data []byte) (object, error) {
	syntax, invalid := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(struct{})))
	// A payload that is too deep for encoding/json must not hide the code beside it.
	if invalid && !strings.Contains(syntax.Error(), "exceeded max depth") {
		return nil, fmt.Errorf("classify: invalid JSON near byte %d", syntax.Offset)
	}
	members := decodeObject(string(data))
	if members == nil {
		return nil, errors.New("classify: not a JSON object")
	}
	return asObject(members), nil
}

func isToolResult(o object) bool {
	return o.has("content", "structuredcontent", "iserror") || o.text("resulttype") != ""
}

func toolResult(o object) (*mcp.CallToolResult, error) {
	result := new(mcp.CallToolResult)
	if o.text("resulttype") == "input_required" {
		// Only decoding can set the result type.
		if err := result.UnmarshalJSON([]byte(`{"resultType":"input_required"}`)); err != nil {
			return nil, fmt.Errorf("classify: %w", err)
		}
		result.RequestState = o.text("requeststate")
		if len(asMap(o["inputrequests"])) > 0 {
			result.InputRequests = mcp.InputRequestMap{"": nil} // only their presence counts
		}
	}
	isError, isFlag := o["iserror"].(bool)
	if o["iserror"] != nil && !isFlag {
		return nil, errors.New("classify: isError is neither true nor false")
	}
	result.IsError = isError
	// A custom reader sees these, and so they are given types that it can know.
	_ = json.Unmarshal(asRaw(o["meta"]), &result.Meta) // what is no object holds nothing
	if structured := asRaw(o["structuredcontent"]); structured != nil {
		result.StructuredContent = structured
	}
	for _, item := range asList(o["content"]) {
		result.Content = append(result.Content, &mcp.TextContent{Text: asObject(item).text("text")})
	}
	return result, nil
}

// parseRPCError reads the error member of a response, however ill-formed.
func parseRPCError(v any) *jsonrpc.Error {
	o := asObject(v)
	if o == nil {
		return &jsonrpc.Error{Message: asString(v)}
	}
	number, isNumber := o["code"].(json.Number)
	code, _ := number.Int64() // a fraction is no code
	err := &jsonrpc.Error{Code: code, Message: o.text("message"), Data: asRaw(o["data"])}
	if o["code"] != nil && !isNumber && err.Data == nil {
		err.Data = asRaw(v) // its readers find a code that is a name
	}
	return err
}

// rpcErrorIn returns the JSON-RPC error that an HTTP body consists of, or nil.
func rpcErrorIn(body string) *jsonrpc.Error {
	members := decodeObject(body)
	if members["jsonrpc"] == nil || members["error"] == nil {
		return nil
	}
	return parseRPCError(members["error"])
}
