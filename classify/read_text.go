package classify

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/mcpretry/mcpretry/internal/wording"
)

const pythonWrapper = `Error executing tool [\w./-]+|(?:Internal error: )?Error calling tool '[^'\s]+'`

var (
	// wrapper matches the fixed words that a framework puts before an error.
	wrapper = regexp.MustCompile(`^(?:` + pythonWrapper +
		`|Tool '[^'\s]+' execution failed|Error|ERROR|McpError|ToolError|MCP error (-?\d{1,6})):\s*`)
	// maskedCrash matches a wrapper alone: a Python SDK hid an exception.
	maskedCrash = regexp.MustCompile(`^(?:` + pythonWrapper + `):?$`)
	// maskedError matches all that the C# SDK says of an exception, whether the tool
	// threw it or its arguments could not be bound.
	maskedError = regexp.MustCompile(`^An error occurred invoking '[^'\s]+'\.$`)

	statusPrefix  = regexp.MustCompile(`^HTTP(?: error)? ([45]\d\d)(?::|$| [A-Z][A-Za-z ]*(?::|$))`)
	colonPrefix   = regexp.MustCompile(`^([A-Za-z][\w.-]*)(?:\[(\S{1,256}?)\])?(?::\s|:?$)`)
	bracketPrefix = regexp.MustCompile(`^\[([A-Za-z][\w.-]*)\](?::?\s|$)`)
	// grpcPrefix matches a status as gRPC prints it in Go and in Node.
	grpcPrefix = regexp.MustCompile(`^(?:rpc error: code = (\w+) desc = |\d{1,2} ([A-Z_]{4,}): )`)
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

// readJSONText reads a text that is nothing but a JSON object. Any other text is
// an account of the failure.
func (t *table) readJSONText(text string, echo wording.Echo) evidence {
	rest, _ := unwrap(text)
	value := decodeContainer(rest)
	members := asMap(value)
	// Google's streaming APIs wrap their error in an array.
	if list, _ := value.([]any); len(list) == 1 {
		if only := asMap(list[0]); len(only) == 1 && asMap(only["error"]) != nil {
			members = only
		}
	}
	if members == nil {
		return evidence{accounts: []string{rest}}
	}
	if echo.Repeats(rest) {
		return evidence{}
	}
	e := t.readValue(members)
	e.relayed = members["jsonrpc"] != nil && members["error"] != nil
	return e
}

// readPrefix reads a code or a number at the very start of a text.
func (t *table) readPrefix(text string, echo wording.Echo) evidence {
	rest, rpc := unwrap(text)
	e, length := t.readStart(rest)
	if length > 0 && echo.Covers(rest, 0, length) {
		e = evidence{}
	}
	e.setNumber(rpc)
	e.relayed = rpc != 0
	return e
}

// readStart reads the start of an unwrapped text, and returns how much of the
// text the evidence rests on.
func (t *table) readStart(text string) (e evidence, length int) {
	head := clip(text, maxPatternBytes)
	if maskedCrash.MatchString(head) {
		return evidence{code: codeToolCrashed}, len(head)
	}
	if maskedError.MatchString(head) {
		return evidence{code: codeMaskedError}, len(head)
	}
	if match := statusPrefix.FindStringSubmatch(head); match != nil {
		e = t.readQuotedBody(head)
		e.status, _ = strconv.Atoi(match[1]) // three digits
		return e, len(strings.TrimSuffix(match[0], ":"))
	}
	if match := grpcPrefix.FindStringSubmatch(head); match != nil && wording.GRPCCode(match[1]+match[2]) != "" {
		e.code, e.message = match[1]+match[2], text[len(match[0]):]
		e.numberName = when(fold(e.code) == "unknown", wording.GRPCUnknown)
		return e, len(match[0])
	}
	if match := bracketPrefix.FindStringSubmatch(head); match != nil && t.isBracketCode(match[1]) {
		e.code, e.message, length = match[1], text[len(match[0]):], len(match[1])+len("[]")
	} else if match := colonPrefix.FindStringSubmatch(head); match != nil && t.isColonCode(match[1]) {
		e.code, e.field, e.message, length = match[1], match[2], text[len(match[0]):], len(match[1])
	}
	// "JANE_DOE: not found" has the form of a code too, and must not be logged.
	e.unvetted = e.code != "" && !t.knows(e.code)
	return e, length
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
	return isRealCode(name) && (t.knows(name) || strings.Contains(name, "_"))
}

// isColonCode tells a code from the other things that come before a colon: a
// field ("timeout: must be positive"), a file, an operation.
func (t *table) isColonCode(name string) bool {
	rule, known := t.find(name)
	switch {
	case !isRealCode(name):
		return false
	case name == strings.ToUpper(name):
		constant := strings.Contains(name, "_") && !strings.Contains(name, ".")
		return known || constant
	case !known:
		return false
	case name == "aborted":
		// This is all that Node says of a reply that was cut off. It is not gRPC's code.
		return false
	case rule.custom || rule.Class != RetrySameCall:
		return true
	}
	// What would cause a resend must not be a plain word, or the name of a setting.
	folded := fold(name)
	return !isWord(name) && !strings.HasSuffix(folded, "timeout") && !strings.HasSuffix(folded, "limit")
}
