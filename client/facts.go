package client

import (
	"maps"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/idempotency"
)

const camelKeyArgument = "idempotencyKey"

// toolFacts is what decides whether a call to a tool may be sent again.
type toolFacts struct {
	keyArgument string // empty if the tool takes no key
	readOnly    bool
	idempotent  bool
	listed      bool
}

func declaredFacts(tool *mcp.Tool) toolFacts {
	facts := toolFacts{listed: true}
	if hints := tool.Annotations; hints != nil {
		facts.readOnly, facts.idempotent = hints.ReadOnlyHint, hints.IdempotentHint
	}
	properties := member(asObject(tool.InputSchema), "properties")
	for _, name := range []string{idempotency.KeyArgument, camelKeyArgument} {
		// The schema false forbids a property rather than declaring it.
		if property, ok := properties[name]; ok && property != false {
			facts.keyArgument = name
			break
		}
	}
	return facts
}

// hideKeys returns a copy of page whose schemas lack the keys that the client
// fills in. go-sdk caches the original, so that must not change.
func (o *Options) hideKeys(page *mcp.ListToolsResult) *mcp.ListToolsResult {
	hidden := *page
	hidden.Tools = slices.Clone(page.Tools)
	for i, tool := range hidden.Tools {
		if tool == nil {
			continue
		}
		if name := o.override(tool.Name, declaredFacts(tool)).keyArgument; name != "" {
			hidden.Tools[i] = new(*tool)
			hidden.Tools[i].InputSchema = withoutProperty(asObject(tool.InputSchema), name)
		}
	}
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
