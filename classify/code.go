package classify

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/mcpretry/mcpretry/internal/redact"
	"github.com/mcpretry/mcpretry/internal/words"
)

// Codes that this package gives to failures that come without one.
const (
	codeToolCrashed    = "tool_crashed"
	codeMaskedError    = "masked_error"
	codeInputRequired  = "input_required"
	codeLoadShedding   = "load_shedding"
	codeEmptyResponse  = "empty_response"
	codeBadResponse    = "bad_response"
	codeInvalidOutput  = "invalid_output"
	codeUnknownOutcome = "outcome_unknown"
	codeRateLimited    = "rate_limited"
)

// numberInternalError is JSON-RPC's, as the table spells it.
const numberInternalError = "-32603"

var codeSyntax = regexp.MustCompile(`^-?[A-Za-z0-9]+(?:(?:[_.:/-]|__|::)[A-Za-z0-9]+)*$`)

// isCode reports whether text is safe to report, and so to log, as a code.
func isCode(text string) bool {
	if len(text) > maxCodeBytes || !codeSyntax.MatchString(text) {
		return false
	}
	// A built-in code is no secret, however oddly it is spelled.
	_, known := builtin()[tableKey(text)]
	return known || !redact.IsCredential(text)
}

// fold drops letter case and separators, so that wait_busy, WAIT-BUSY and
// WaitBusy are equal.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if words.IsSeparator(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// tableKey is the form in which a table holds a code. A number keeps its sign,
// and 429 is the same code as http_429.
func tableKey(code string) string {
	if n, err := strconv.ParseInt(code, 10, 64); err == nil {
		code = numberCode(n)
		if !isErrorStatus(n) {
			return code
		}
	}
	return fold(code)
}

func numberCode(n int64) string {
	if isErrorStatus(n) {
		return statusCode(int(n))
	}
	return strconv.FormatInt(n, 10)
}

func statusCode(status int) string { return "http_" + strconv.Itoa(status) }

func isErrorStatus(n int64) bool { return 400 <= n && n <= 599 }

func isRPCNumber(n int64) bool { return -32768 <= n && n <= -32000 }

// placeholders say only that there was an error, and so must not hide a real code beside them.
var placeholders = words.Set("error err exception failed failure fail toolerror mcperror aboutblank true false null none")

// isRealCode reports whether name is a code, and no placeholder.
func isRealCode(name string) bool { return isCode(name) && !placeholders[fold(name)] }
