package classify

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/wording"
)

// A matcher is the user's description of a failure from a server that does not set isError.
// Every condition that is set must hold. A path is keys joined by dots.
type matcher struct {
	when      map[string]any // the string, bool or json.Number at each path
	has       []string       // paths that hold something
	only      []string       // the top-level keys allowed
	match     *regexp.Regexp // the text
	knownCode bool           // the text names a code or a status that has a rule
	source    string
}

func (t *table) matchUnflagged(result *mcp.CallToolResult) bool {
	if len(t.unflagged) == 0 {
		return false
	}
	var text string
	if texts := resultTexts(result); len(texts) > 0 {
		text = texts[0]
	}
	// Beside structured content the text is only a rendering. It may be a file
	// that was read, and that file may hold an error.
	members := asMap(result.StructuredContent)
	if !isStructured(result) && len(result.Content) == 1 && len(text) <= maxJSONBytes {
		members = decodeObject(text)
	}
	return slices.ContainsFunc(t.unflagged, func(m matcher) bool {
		if !m.matches(members, text) {
			return false
		}
		if m.knownCode {
			return isOnlyText(result, text) && t.namesKnownCode(text)
		}
		return true
	})
}

// isOnlyText reports whether a result holds nothing but a short text, which
// Python's SDK repeats as the structured content {"result": text}.
func isOnlyText(result *mcp.CallToolResult, text string) bool {
	if len(result.Content) != 1 || len(text) > maxPatternBytes {
		return false
	}
	members := asMap(result.StructuredContent)
	repeated := len(members) == 1 && asString(members["result"]) == text
	return repeated || !isStructured(result)
}

// namesKnownCode reports whether text, read as a failure, has a code or a status
// with a rule. A mere phrase is too weak a ground to overturn a success.
func (t *table) namesKnownCode(text string) bool {
	var f failure
	t.readTexts("the text", []string{text}, &f)
	if t.byName(&f).decided() || t.byNumber(&f).decided() {
		return true
	}
	return slices.ContainsFunc(t.gather(&f).guesses, func(g guess) bool { return g.kind >= wording.Name })
}

func isStructured(result *mcp.CallToolResult) bool {
	if raw, isRaw := result.StructuredContent.(json.RawMessage); isRaw {
		return len(raw) > 0 && string(raw) != "null"
	}
	return result.StructuredContent != nil
}

func (m matcher) matches(members map[string]any, text string) bool {
	for path, want := range m.when {
		if !sameScalar(valueAt(members, path), want) {
			return false
		}
	}
	for _, path := range m.has {
		if isBlank(valueAt(members, path)) {
			return false
		}
	}
	for key, value := range members {
		if m.only != nil && !slices.Contains(m.only, key) && !isBlank(plain(value)) {
			return false
		}
	}
	if m.match != nil && m.only != nil && text == "" {
		// The keys have fixed the shape, so the JSON can stand in for the missing text.
		text = string(encode(members))
	}
	return m.match == nil || m.match.MatchString(clip(text, maxPatternBytes))
}

func valueAt(members map[string]any, path string) any {
	var v any = members
	for key := range strings.SplitSeq(path, ".") {
		v = asMap(v)[key]
	}
	return plain(v)
}

func sameScalar(got, want any) bool {
	if _, numeric := want.(json.Number); numeric {
		a, ok := asNumber(got)
		b, _ := asNumber(want)
		return ok && a == b
	}
	return got == want
}

func isBlank(v any) bool {
	switch v := v.(type) {
	case []any:
		return len(v) == 0
	case map[string]any:
		return len(v) == 0
	}
	return v == nil || v == "" || v == false
}
