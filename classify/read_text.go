package classify

import (
	"regexp"
	"strconv"
	"strings"
)

const pythonWrapper = `Error executing tool [\w./-]+|(?:Internal error: )?Error calling tool '[^'\s]+'`

var (
	// wrapper matches the fixed words that a framework puts before an error.
	wrapper = regexp.MustCompile(`^(?:` + pythonWrapper +
		`|Tool '[^'\s]+' execution failed|Error|ERROR|McpError|ToolError|MCP error (-?\d{1,6})):\s*`)
	// maskedCrash matches a wrapper alone: a Python SDK hid an exception.
	maskedCrash = regexp.MustCompile(`^(?:` + pythonWrapper + `):?$`)

	statusPrefix  = regexp.MustCompile(`^HTTP(?: error)? ([45]\d\d)(?::|$| [A-Z][A-Za-z ]*(?::|$))`)
	colonPrefix   = regexp.MustCompile(`^([A-Za-z][\w.-]*)(?:\[(\S{1,256}?)\])?(?::\s|:?$)`)
	bracketPrefix = regexp.MustCompile(`^\[([A-Za-z][\w.-]*)\](?::?\s|$)`)
	// quotedName finds codes in a body printed as JSON or as a Python dict.
	quotedName = regexp.MustCompile(`["'](?:code|error_?[cC]ode|error|type|reason|status)["']:\s*["']([\w.-]+)["']`)
)

// unwrap strips the wrappers from text, and returns the JSON-RPC number that
// one of them gave.
func unwrap(text string) (rest string, rpc int64) {
	rest = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	for range maxEnvelopeNest {
		head := clip(rest, maxPatternBytes)
		match := wrapper.FindStringSubmatch(head)
		if match == nil || maskedCrash.MatchString(head) {
			break
		}
		if n, err := strconv.ParseInt(match[1], 10, 64); err == nil {
			rpc = n
		}
		rest = rest[len(match[0]):]
	}
	return rest, rpc
}

// readJSONText reads a text that is nothing but a JSON object.
func (t *table) readJSONText(text string) evidence {
	rest, _ := unwrap(text)
	// Google's streaming APIs wrap their error in an array.
	if list, ok := strings.CutPrefix(strings.TrimSpace(rest), "["); ok {
		if only := decodeObject(strings.TrimSuffix(list, "]")); len(only) == 1 && asMap(only["error"]) != nil {
			return t.readValue(only)
		}
	}
	return t.readValue(decodeObject(rest))
}

// readPrefix reads a code or a number at the very start of a text.
func (t *table) readPrefix(text string) evidence {
	var e evidence
	rest, rpc := unwrap(text)
	e.setNumber(rpc)
	head := clip(rest, maxPatternBytes)
	if maskedCrash.MatchString(head) {
		e.code = codeToolCrashed
	} else if match := statusPrefix.FindStringSubmatch(head); match != nil {
		e.status, _ = strconv.Atoi(match[1]) // three digits
		e.fill(t.readQuotedBody(head))
	} else if match := bracketPrefix.FindStringSubmatch(head); match != nil && t.isBracketCode(match[1]) {
		e.code, e.message = match[1], rest[len(match[0]):]
	} else if match := colonPrefix.FindStringSubmatch(head); match != nil && t.isColonCode(match[1]) {
		e.code, e.field, e.message = match[1], match[2], rest[len(match[0]):]
	}
	return e
}

// readQuotedBody reads what can make for caution in a body quoted after a
// status: a 429 may carry insufficient_quota.
func (t *table) readQuotedBody(text string) evidence {
	var e evidence
	for _, match := range quotedName.FindAllStringSubmatch(text, maxItems) {
		e.causes = append(e.causes, match[1])
	}
	if start := strings.IndexByte(text, '{'); start >= 0 {
		body := t.readValue(decodeObject(text[start:]))
		e.wait, e.noResend = body.wait, body.noResend
	}
	return e
}

func (t *table) isBracketCode(name string) bool {
	return isCode(name) && !isPlaceholder(name) && (t.knows(name) || strings.Contains(name, "_"))
}

// isColonCode tells a code from the other things that come before a colon: a
// field ("timeout: must be positive"), a file, an operation.
func (t *table) isColonCode(name string) bool {
	if !isCode(name) || isPlaceholder(name) {
		return false
	}
	rule, known := t.find(name)
	switch {
	case name == strings.ToUpper(name):
		return known || strings.Contains(name, "_") && !strings.Contains(name, ".")
	case !known:
		return false
	case rule.custom || rule.Class != RetrySameCall:
		return true
	}
	folded := fold(name)
	return !isWord(name) && !strings.HasSuffix(folded, "timeout") && !strings.HasSuffix(folded, "limit")
}
