package toolcache

import (
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/jsonvalue"
	"github.com/mcpretry/mcpretry/internal/toolname"
)

// KeyArguments returns the names under which tools declare a key.
func KeyArguments() []string { return []string{idempotency.KeyArgument, "idempotencyKey"} }

// Facts is what decides whether a call to a tool may be sent again.
type Facts struct {
	KeyArgument string // empty if the tool takes no key
	ReadOnly    bool
	Idempotent  bool
	// NamedAsRead means that the server says nothing of the tool, and its name plainly only reads.
	NamedAsRead bool
}

// Declared returns what a server says of its tool.
func Declared(tool *mcp.Tool) Facts {
	var facts Facts
	if hints := tool.Annotations; hints != nil {
		facts.ReadOnly, facts.Idempotent = hints.ReadOnlyHint, hints.IdempotentHint
	}
	properties := jsonvalue.Member(jsonvalue.Object(tool.InputSchema), "properties")
	for _, name := range KeyArguments() {
		// The schema false forbids a property rather than declaring it.
		if property, ok := properties[name]; ok && property != false {
			facts.KeyArgument = name
			break
		}
	}
	// A tool that takes a key has said that it writes.
	facts.NamedAsRead = tool.Annotations == nil && facts.KeyArgument == "" && toolname.PlainlyReads(tool.Name)
	return facts
}
