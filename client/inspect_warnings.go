package client

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/engine"
	"github.com/mcpretry/mcpretry/internal/jsonvalue"
	"github.com/mcpretry/mcpretry/internal/toolcache"
	"github.com/mcpretry/mcpretry/internal/toolname"
	"github.com/mcpretry/mcpretry/internal/untrusted"
)

var (
	// These match an argument's name with its words run together.
	plainKeyName = regexp.MustCompile(`idempoten|dedup|^client(request)?token$|^clientrequestid$`)
	vagueKeyName = regexp.MustCompile(`^x?request(id|key|token)$|^nonce$`)
	keyPurpose   = regexp.MustCompile(`(?i)idempoten(cy|ce|t) (key|token)|for (idempoten|dedup)|(prevents?|avoids?) duplicate`)
)

// warningsAbout points out where a tool's names disagree with what is believed of it. It
// leaves alone whatever the user has ruled on.
func warningsAbout(tool *mcp.Tool, facts toolcache.Facts, own engine.Tool) []ToolWarning {
	var warnings []ToolWarning
	warn := func(fix Tool, format string, args ...any) {
		warnings = append(warnings, ToolWarning{fmt.Sprintf(format, args...), fix})
	}
	verb, words := toolname.MainVerb(tool.Name), toolname.Words(tool.Name)
	kind := toolname.VerbOf(verb)
	// In charge_list or run_get, what looks like a verb is the thing that is read.
	endsInReading := len(words) > 0 && namesWhatIsRead(words[len(words)-1])
	hint := orEmpty(tool.Annotations).DestructiveHint
	isDestructive := hint != nil && *hint
	looksLikeRead := kind == toolname.Reads && !isDestructive
	hasRuled := own.ReadOnly != nil || own.Idempotent != nil

	switch {
	case hasRuled, facts.KeyArgument != "":
	case looksLikeRead && !facts.ReadOnly && !facts.Idempotent:
		warn(Tool{ReadOnly: new(true)}, "Its name suggests a read, but nothing marks it as one. If it changes nothing, say so.")
	case facts.ReadOnly && kind >= toolname.Changes && !endsInReading:
		warn(Tool{ReadOnly: new(false)}, "It is marked read-only, but %q suggests a change. If it makes one, a resend makes it twice.", verb)
	case facts.Idempotent && !facts.ReadOnly && kind >= toolname.Adds:
		warn(Tool{Idempotent: new(false)}, "It is marked idempotent, but %q suggests that each call adds something. If so, a resend adds it twice.", verb)
	}

	if facts.ReadOnly || looksLikeRead {
		return warnings
	}
	if argument := likelyKeyArgument(tool); argument != "" && facts.KeyArgument == "" && own.TakesKey == nil {
		warn(Tool{KeyArgument: argument}, "Its argument %s looks like an idempotency key. If the server runs a call once for each value, say so.", argument)
	}
	if own.Paid == nil && slices.ContainsFunc(words, suggestsMoney) {
		warn(Tool{Paid: new(true)}, "Its name suggests that it moves money. If so, let an error that no rule explains count as a call that may have run.")
	}
	return warnings
}

func namesWhatIsRead(word string) bool {
	return toolname.VerbOf(word) == toolname.Reads || word == "status" || word == "history"
}

func suggestsMoney(word string) bool {
	return toolname.VerbOf(word) == toolname.Pays || word == "payment" || word == "payout"
}

// likelyKeyArgument returns an argument that could carry a key, or "".
func likelyKeyArgument(tool *mcp.Tool) string {
	properties := jsonvalue.Member(jsonvalue.Object(tool.InputSchema), "properties")
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		schema := jsonvalue.Member(properties, name)
		description, _ := schema["description"].(string)
		kind, _ := schema["type"].(string)
		switch joined := strings.Join(toolname.Words(name), ""); {
		case kind != "" && kind != "string", !untrusted.IsIdentifier(name):
			// A key is a string, and a name that is not safe to show is not suggested.
		case plainKeyName.MatchString(joined), keyPurpose.MatchString(description):
			return name
		case vagueKeyName.MatchString(joined) && !slices.Contains(toolname.Words(tool.Name), "request"):
			// For a tool such as approve_request, request_id says which one.
			return name
		}
	}
	return ""
}
