package classify

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A matcher recognises a failure from a server that does not set isError.
// Every condition that is set must hold. A path is keys joined by dots.
type matcher struct {
	when   map[string]any // the string, bool or json.Number at each path
	has    []string       // paths that hold something
	only   []string       // the top-level keys allowed
	match  *regexp.Regexp // the text
	source string
}

func (t *table) isUnflagged(result *mcp.CallToolResult) bool {
	return len(t.unflagged) > 0 && t.matchUnflagged(result)
}

func (t *table) matchUnflagged(result *mcp.CallToolResult) bool {
	var text string
	if texts := resultTexts(result); len(texts) > 0 {
		text = texts[0]
	}
	// Beside structured content the text is only a rendering. It may be a file
	// that was read, and that file may hold an error.
	members := asMap(result.StructuredContent)
	if !isStructured(result) && len(result.Content) == 1 && len(text) <= maxUnflaggedBytes {
		members = decodeObject(text)
	}
	return slices.ContainsFunc(t.unflagged, func(m matcher) bool { return m.matches(members, text) })
}

func isStructured(result *mcp.CallToolResult) bool {
	raw, isRaw := result.StructuredContent.(json.RawMessage)
	return result.StructuredContent != nil && (!isRaw || present(raw))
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
