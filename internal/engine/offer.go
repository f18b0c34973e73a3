package engine

import (
	"github.com/modelcontextprotocol/go-sdk/mcp"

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
	if tool == nil || !o.hidesKeyOf(tool.Name) {
		return tool
	}
	argument := o.override(tool.Name, toolcache.Declared(tool)).KeyArgument
	if argument == "" {
		return tool
	}
	hidden := *tool
	hidden.InputSchema = toolcache.WithoutKey(tool.InputSchema, argument)
	return &hidden
}
