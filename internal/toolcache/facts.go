package toolcache

import (
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/jsonvalue"
	"github.com/mcpretry/mcpretry/internal/keypin"
	"github.com/mcpretry/mcpretry/internal/toolname"
)

// KeyArguments returns the names under which tools declare a key.
func KeyArguments() []string { return []string{idempotency.KeyArgument, "idempotencyKey"} }

// Facts is what decides whether a call to a tool may be sent again.
type Facts struct {
	KeyArgument string // empty if the tool takes no key
	// KeyHolder, if set, names the object that the key is in. The key cannot stand there alone, so
	// only a call that has the object can take one.
	KeyHolder string
	// KeyStore is what to pin keys to, if the server has them only in memory; see package keypin.
	KeyStore   string
	ReadOnly   bool
	Idempotent bool
	// NamedAsRead means that the server says nothing of the tool, and its name plainly only reads.
	NamedAsRead bool
	// NamedAsReport is the same for a name that only says that the tool tells how something is doing.
	NamedAsReport bool
	// OnlyAdds means that the server says that the tool destroys nothing.
	OnlyAdds bool
	// HasOutputSchema means that hosts refuse a success which lacks structured content.
	HasOutputSchema bool
}

// Declared returns what a server says of its tool.
func Declared(tool *mcp.Tool) Facts {
	facts := Facts{HasOutputSchema: tool.OutputSchema != nil}
	if hints := tool.Annotations; hints != nil {
		facts.ReadOnly, facts.Idempotent = hints.ReadOnlyHint, hints.IdempotentHint
		facts.OnlyAdds = hints.DestructiveHint != nil && !*hints.DestructiveHint
	}
	schema := jsonvalue.Object(tool.InputSchema)
	facts.KeyArgument, facts.KeyHolder = findKey(schema)
	description, _ := jsonvalue.Member(jsonvalue.Member(schema, "properties"), facts.KeyArgument)["description"].(string)
	facts.KeyStore = keypin.StoreOf(tool.Meta, description)
	// A tool that takes a key has said that it writes.
	if tool.Annotations == nil && facts.KeyArgument == "" {
		facts.NamedAsRead, facts.NamedAsReport = toolname.PlainlyReads(tool.Name), toolname.Reports(tool.Name)
	}
	return facts
}

// Agreed returns the facts that both sides hold, which is the stricter word on each.
func Agreed(a, b Facts) Facts {
	both := a
	both.ReadOnly = a.ReadOnly && b.ReadOnly
	both.Idempotent = a.Idempotent && b.Idempotent
	both.NamedAsRead = a.NamedAsRead && b.NamedAsRead
	both.NamedAsReport = a.NamedAsReport && b.NamedAsReport
	both.OnlyAdds = a.OnlyAdds && b.OnlyAdds
	if a.KeyArgument != b.KeyArgument {
		both.KeyArgument, both.KeyHolder = "", ""
	}
	return both
}
