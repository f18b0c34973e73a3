package client

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/jsonvalue"
	"github.com/mcpretry/mcpretry/internal/untrusted"
)

// The verbs in tools' names, by what they suggest.
const (
	readingVerbs = "get list read search find fetch retrieve describe show view lookup count inspect"
	// Each call with one of these makes one more of something.
	addingVerbs = "append insert send submit publish increment"
	payingVerbs = "pay charge purchase buy refund transfer withdraw"
	// A repeat of one of these may well be harmless, as with create_directory.
	changingVerbs = "create add update edit set write put patch replace delete remove drop clear move rename upload mark cancel execute run"
)

var (
	nameWord = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)
	// These match an argument's name with its words run together.
	plainKeyName = regexp.MustCompile(`idempoten|dedup|^client(request)?token$|^clientrequestid$`)
	vagueKeyName = regexp.MustCompile(`^x?request(id|key|token)$|^nonce$`)
	keyPurpose   = regexp.MustCompile(`(?i)idempoten(cy|ce|t) (key|token)|for (idempoten|dedup)|(prevents?|avoids?) duplicate`)
)

func wordsOf(name string) []string {
	return strings.Fields(strings.ToLower(strings.Join(nameWord.FindAllString(name, -1), " ")))
}

func isAmong(word string, lists ...string) bool {
	return slices.ContainsFunc(lists, func(list string) bool { return slices.Contains(strings.Fields(list), word) })
}

// verbOf returns the first verb in a tool's name, since a later one is mostly a noun, as in
// get_charge. In a name such as get_or_create, the verb that changes something counts.
func verbOf(name string) string {
	var verb, previous string
	for _, word := range wordsOf(name) {
		writes := isAmong(word, addingVerbs, payingVerbs, changingVerbs)
		switch {
		case writes && isAmong(previous, "or and then"):
			return word
		case verb != "":
		case writes, isAmong(word, readingVerbs):
			verb = word
		}
		previous = word
	}
	return verb
}

// warningsAbout points out where a tool's names disagree with what is believed of it. It
// leaves alone whatever the user has ruled on.
func warningsAbout(tool *mcp.Tool, facts toolFacts, own Tool) []ToolWarning {
	var warnings []ToolWarning
	warn := func(fix Tool, format string, args ...any) {
		warnings = append(warnings, ToolWarning{fmt.Sprintf(format, args...), fix})
	}
	verb, words := verbOf(tool.Name), wordsOf(tool.Name)
	// In charge_list or run_get, what looks like a verb is the thing that is read.
	endsInReading := len(words) > 0 && isAmong(words[len(words)-1], readingVerbs+" status history")
	hint := orEmpty(tool.Annotations).DestructiveHint
	isDestructive := hint != nil && *hint
	looksLikeRead := isAmong(verb, readingVerbs) && !isDestructive
	hasRuled := own.ReadOnly != nil || own.Idempotent != nil

	switch {
	case hasRuled, facts.KeyArgument != "":
	case looksLikeRead && !facts.ReadOnly && !facts.Idempotent:
		warn(Tool{ReadOnly: new(true)}, "Its name suggests a read, but it does not count as one. If it changes nothing, say so.")
	case facts.ReadOnly && isAmong(verb, addingVerbs, payingVerbs, changingVerbs) && !endsInReading:
		warn(Tool{ReadOnly: new(false)}, "It is marked read-only, but %q suggests a change. If it makes one, a resend makes it twice.", verb)
	case facts.Idempotent && !facts.ReadOnly && isAmong(verb, addingVerbs, payingVerbs):
		warn(Tool{Idempotent: new(false)}, "It is marked idempotent, but %q suggests that each call adds something. If so, a resend adds it twice.", verb)
	}

	if facts.ReadOnly || looksLikeRead {
		return warnings
	}
	if argument := likelyKeyArgument(tool); argument != "" && facts.KeyArgument == "" && own.TakesKey == nil {
		warn(Tool{KeyArgument: argument}, "Its argument %s looks like an idempotency key. If the server runs a call once for each value, say so.", argument)
	}
	if own.Paid == nil && slices.ContainsFunc(words, func(word string) bool { return isAmong(word, payingVerbs+" payment payout") }) {
		warn(Tool{Paid: new(true)}, "Its name suggests that it moves money. If so, let an error that no rule explains count as a call that may have run.")
	}
	return warnings
}

// likelyKeyArgument returns an argument that could carry a key, or "".
func likelyKeyArgument(tool *mcp.Tool) string {
	properties := jsonvalue.Member(jsonvalue.Object(tool.InputSchema), "properties")
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		schema := jsonvalue.Member(properties, name)
		description, _ := schema["description"].(string)
		kind, _ := schema["type"].(string)
		switch joined := strings.Join(wordsOf(name), ""); {
		case kind != "" && kind != "string", !untrusted.IsIdentifier(name):
			// A key is a string, and a name that is not safe to show is not suggested.
		case plainKeyName.MatchString(joined), keyPurpose.MatchString(description):
			return name
		case vagueKeyName.MatchString(joined) && !slices.Contains(wordsOf(tool.Name), "request"):
			// For a tool such as approve_request, request_id says which one.
			return name
		}
	}
	return ""
}
