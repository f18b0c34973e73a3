package engine

import (
	"maps"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/jsonvalue"
	"github.com/mcpretry/mcpretry/internal/toolcache"
)

// offer returns a page of the server's tools as the caller is to see it. go-sdk caches the
// original, so that must not change.
func (o *Options) offer(page *mcp.ListToolsResult, s scope) *mcp.ListToolsResult {
	offered := *page
	offered.Tools = make([]*mcp.Tool, 0, len(page.Tools))
	for _, tool := range page.Tools {
		// A proxy lists that tool too, and model APIs refuse a name that comes twice.
		isListedTwice := tool != nil && tool.Name == ResolveToolName && o.offersResolve(s)
		if tool == nil || o.allows(tool.Name) && !isListedTwice {
			offered.Tools = append(offered.Tools, o.withHiddenKey(tool))
		}
	}
	if o.offersResolve(s) && page.NextCursor == "" {
		offered.Tools = append(offered.Tools, ResolveTool())
	}
	return &offered
}

// withHiddenKey returns the tool with a schema that lacks the key which the client fills in.
func (o *Options) withHiddenKey(tool *mcp.Tool) *mcp.Tool {
	if tool == nil || !o.HideKey {
		return tool
	}
	argument := o.override(tool.Name, toolcache.Declared(tool)).KeyArgument
	if argument == "" {
		return tool
	}
	hidden := *tool
	hidden.InputSchema = withoutProperty(jsonvalue.Object(tool.InputSchema), argument)
	return &hidden
}

func withoutProperty(schema map[string]any, name string) map[string]any {
	schema = maps.Clone(schema)
	if properties, ok := schema["properties"].(map[string]any); ok {
		properties = maps.Clone(properties)
		delete(properties, name)
		schema["properties"] = properties
	}
	switch required := schema["required"].(type) {
	case []any:
		schema["required"] = slices.DeleteFunc(slices.Clone(required), func(v any) bool { return v == name })
	case []string:
		schema["required"] = slices.DeleteFunc(slices.Clone(required), func(v string) bool { return v == name })
	}
	return schema
}
