package upstream

import (
	"encoding/json"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/mcpretry/mcpretry/internal/jsonvalue"
	"github.com/mcpretry/mcpretry/internal/proxy/wire"
)

// A view is a message under go-sdk's types, for the client to decide by. It leaves out what
// decides nothing, so that no part which go-sdk does not know can make it fail.

// CallView returns the view of a tool call's params.
func CallView(params wire.Object) *mcp.CallToolParams {
	view := &mcp.CallToolParams{Name: params.String("name"), RequestState: params.String("requestState")}
	if arguments := params.Get("arguments"); !wire.IsNull(arguments) {
		view.Arguments = arguments
	}
	if token := params.Object("_meta").Get("progressToken"); token != nil {
		view.Meta = mcp.Meta{"progressToken": token}
	}
	if len(params.Object("inputResponses")) > 0 {
		view.InputResponses = mcp.InputResponseMap{"": nil}
	}
	return view
}

func toolResultView(result wire.Object, err error) (*mcp.CallToolResult, error) {
	if err != nil {
		return nil, err
	}
	view := new(mcp.CallToolResult)
	if result.String("resultType") == "input_required" {
		// Only decoding can set the type, and this text decodes.
		_ = view.UnmarshalJSON([]byte(`{"resultType":"input_required"}`))
		view.RequestState = result.String("requestState")
		if len(result.Object("inputRequests")) > 0 {
			view.InputRequests = mcp.InputRequestMap{"": nil}
		}
	}
	view.IsError = result.IsTrue("isError")
	if meta := result.Get("_meta"); meta != nil {
		view.Meta = jsonvalue.Decode(meta)
	}
	if structured := result.Get("structuredContent"); structured != nil {
		view.StructuredContent = structured
		if object := jsonvalue.Decode(structured); object != nil {
			view.StructuredContent = object
		}
	}
	// The texts may be long, and a query reads each of them once.
	for _, item := range gjson.ParseBytes(result.Get("content")).ForEach {
		if item.Get("type").Str == "text" {
			view.Content = append(view.Content, &mcp.TextContent{Text: item.Get("text").Str})
		}
	}
	return view, nil
}

// toolView keeps of a tool's schema only the names of its arguments.
func toolView(tool wire.Object) *mcp.Tool {
	schema, hints := tool.Object("inputSchema"), tool.Object("annotations")
	properties, required := map[string]any{}, []string{}
	for _, property := range schema.Object("properties") {
		properties[property.Name] = string(property.Value) != "false"
	}
	for _, name := range wire.Elements(schema.Get("required")) {
		required = append(required, wire.String(name))
	}
	return &mcp.Tool{
		Name:        tool.String("name"),
		InputSchema: map[string]any{"properties": properties, "required": required},
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: hints.IsTrue("readOnlyHint"), IdempotentHint: hints.IsTrue("idempotentHint")},
	}
}

// Tools returns the tools on a page as the server wrote them, less the arguments that the
// client has hidden in its view of that page.
func Tools(page wire.Object, view *mcp.ListToolsResult) []json.RawMessage {
	tools := wire.Elements(page.Get("tools"))
	for i, shown := range view.Tools[:min(len(tools), len(view.Tools))] {
		tools[i] = withoutHidden(tools[i], jsonvalue.Object(shown.InputSchema))
	}
	return tools
}

func withoutHidden(text json.RawMessage, shown map[string]any) json.RawMessage {
	tool := wire.ParseObject(text)
	schema := tool.Object("inputSchema")
	shownProperties := jsonvalue.Member(shown, "properties")
	shownRequired, _ := shown["required"].([]string)
	properties, required := schema.Object("properties"), wire.Elements(schema.Get("required"))

	keptProperties := slices.DeleteFunc(slices.Clone(properties), func(property wire.Member) bool {
		return shownProperties[property.Name] == nil
	})
	hidesProperty, hidesRequired := len(keptProperties) < len(properties), len(shownRequired) < len(required)
	if hidesProperty {
		schema = schema.With("properties", keptProperties.JSON())
	}
	if hidesRequired {
		schema = schema.With("required", wire.JSON(shownRequired))
	}
	if !hidesProperty && !hidesRequired {
		return text
	}
	return tool.With("inputSchema", schema.JSON()).JSON()
}
