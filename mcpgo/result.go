package mcpgo

import (
	"encoding/json"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
)

// This file turns the server's JSON into results for the engine, and the engine's
// results back into JSON for mcp-go. The engine may see less than the server sent.
// mcp-go sees all of it.

// decodeToolResult leaves out the content that go-sdk does not know, which would
// otherwise fail a call whose tool has run.
func decodeToolResult(members object) (*sdk.CallToolResult, error) {
	result := new(sdk.CallToolResult)
	if json.Unmarshal(members.encode(), result) == nil {
		return result, nil
	}
	if err := json.Unmarshal(members.without("content").encode(), result); err != nil {
		return nil, err
	}
	var items []json.RawMessage
	if err := json.Unmarshal(members["content"], &items); err != nil {
		return nil, err
	}
	for _, item := range items {
		var single sdk.CallToolResult
		if json.Unmarshal(object{"content": encodeArray(item)}.encode(), &single) == nil {
			result.Content = append(result.Content, single.Content...)
		}
	}
	return result, nil
}

// decodeListing leaves nil in the place of a tool that go-sdk cannot read. The engine
// then knows nothing of that tool, and the others keep their positions.
func decodeListing(members object) (*sdk.ListToolsResult, error) {
	page := new(sdk.ListToolsResult)
	if err := json.Unmarshal(members.without("tools").encode(), page); err != nil {
		return nil, err
	}
	tools, err := arrayOf(members["tools"])
	if err != nil {
		return nil, err
	}
	page.Tools = make([]*sdk.Tool, len(tools))
	for i, tool := range tools {
		if json.Unmarshal(tool, &page.Tools[i]) != nil {
			page.Tools[i] = nil
		}
	}
	return page, nil
}

// decodeRound reads of a resource or a prompt only whether it asks for input, since
// neither has an error form.
func decodeRound[R any](members object) (*R, error) {
	result := new(R)
	return result, json.Unmarshal(members.without("contents", "messages").encode(), result)
}

// withReadableRound replaces the questions or the answers of a round with a stand-in, if
// go-sdk cannot read them. The engine needs to know only that there are some.
func withReadableRound(members object) object {
	readable := members.without() // a copy
	if raw := members["inputRequests"]; raw != nil && json.Unmarshal(raw, new(sdk.InputRequestMap)) != nil {
		readable["inputRequests"] = json.RawMessage(`{"unread":{"method":"roots/list","params":{}}}`)
	}
	if raw := members["inputResponses"]; raw != nil && json.Unmarshal(raw, new(sdk.InputResponseMap)) != nil {
		readable["inputResponses"] = json.RawMessage(`{"unread":{"roots":[]}}`)
	}
	return readable
}

// encodeResult returns the JSON of what the engine made of the request.
func (r *request) encodeResult(result sdk.Result) (json.RawMessage, error) {
	last := r.lastReply()
	// The engine puts a sentence in the place of a task's handle, which mcp-go must not lose.
	isHandle := r.outcome != nil && !r.outcome.Job().IsZero() && r.outcome.Code != client.CodeAlreadyDone
	if result == last.result || isHandle {
		return last.raw, nil
	}
	switch result := result.(type) {
	case *sdk.ListToolsResult:
		return withSchemasOf(result, last)
	case *sdk.CallToolResult:
		// Feedback for a model must carry nothing else of the server's, which is unmasked.
		isServersFailure := r.outcome != nil && r.outcome.Result == last.result
		if isServersFailure && !r.transport.adapter.opts.ForModel {
			return withMarksOf(result, last)
		}
	}
	return json.Marshal(result)
}

// withMarksOf returns the server's result with what the engine added to it: the flag,
// and any warning that the call may have run.
func withMarksOf(marked *sdk.CallToolResult, server reply) (json.RawMessage, error) {
	members, content, err := splitArray(server.raw, "content")
	if err != nil {
		return nil, err
	}
	for _, added := range marked.Content[len(server.result.(*sdk.CallToolResult).Content):] {
		item, err := json.Marshal(added)
		if err != nil {
			return nil, err
		}
		content = append(content, item)
	}
	members["content"], members["isError"] = encodeArray(content...), json.RawMessage("true")
	return members.encode(), nil
}

// withSchemasOf returns the server's listing with the schemas whose keys the engine has hidden.
func withSchemasOf(hidden *sdk.ListToolsResult, server reply) (json.RawMessage, error) {
	members, tools, err := splitArray(server.raw, "tools")
	if err != nil {
		return nil, err
	}
	for i, original := range server.result.(*sdk.ListToolsResult).Tools {
		if hidden.Tools[i] == original {
			continue
		}
		var tool object
		if err := json.Unmarshal(tools[i], &tool); err != nil {
			return nil, err
		}
		if tool["inputSchema"], err = json.Marshal(hidden.Tools[i].InputSchema); err != nil {
			return nil, err
		}
		tools[i] = tool.encode()
	}
	members["tools"] = encodeArray(tools...)
	return members.encode(), nil
}

// splitArray returns the members of an object, and the items of the one that is named.
func splitArray(raw json.RawMessage, name string) (members object, items []json.RawMessage, err error) {
	if err := json.Unmarshal(raw, &members); err != nil {
		return nil, nil, err
	}
	items, err = arrayOf(members[name])
	return members, items, err
}

// arrayOf returns the items of a member, which may be absent.
func arrayOf(member json.RawMessage) (items []json.RawMessage, err error) {
	if member != nil {
		err = json.Unmarshal(member, &items)
	}
	return items, err
}

func encodeArray(items ...json.RawMessage) json.RawMessage {
	encoded, _ := json.Marshal(append([]json.RawMessage{}, items...)) // every item is JSON already
	return encoded
}
