package wording

import (
	"strings"
	"unicode"
)

const maxNameBytes = 64

// nameAt returns the name of an error at token i, or "" if the token is an
// ordinary word or stands where a name would be data.
func (ts tokens) nameAt(i int) string {
	raw := ts[i].raw
	// A class comes with its package: java.net.SocketTimeoutException.
	dot := strings.LastIndexAny(raw, ".:")
	name := raw[dot+1:]
	if name == "" || len(name) > maxNameBytes || ts[i].word == quoteMark {
		return ""
	}
	previous := ts.word(i - 1)
	switch {
	case isSystemCode(raw):
		return raw
	case strings.HasPrefix(raw, "-32"):
		return onlyIf(previous == "error" || ts.followsLabel(i, "code"), raw)
	case previous == "sqlstate", ts.followsLabel(i, "sqlstate"):
		return "sqlstate_" + name
	case strings.HasSuffix(raw[:dot+1], "StatusCode."):
		return name // a member of an enumeration, as in HttpStatusCode.BadGateway
	case ts.followsLabel(i, "code"), ts.followsLabel(i, "occurred"):
		// gRPC for Go puts "desc" after the code.
		stands := ts.isBreak(i+1) || ts.word(i+1) == "desc"
		return onlyIf(stands && !startsWithDigit(name), name)
	case startsWithDigit(previous) && ts.startsClause(i-1):
		// A name may follow its number: "1008 INSUFFICIENT_FUNDS: …".
		return onlyIf(ts.isBreak(i+1) && isCodeLike(name), name)
	case !ts.startsClause(i), !isCompound(name):
		return ""
	case isErrorName(strings.ToLower(name)):
		// Every generated client has an ApiError, whatever went wrong.
		return onlyIf(!strings.EqualFold(name, "ApiError"), name)
	case dot >= 0:
		// Anything else with a dot is a field or a method, unless it names a class.
		return onlyIf(unicode.IsUpper(rune(name[0])), name)
	}
	return onlyIf(ts.isBreak(i+1) && ts.followsFailure(i) && !dataLabels[ts.word(i-2)], name)
}

func onlyIf(condition bool, name string) string {
	if condition {
		return name
	}
	return ""
}

func (ts tokens) followsLabel(i int, label string) bool {
	return ts.word(i-1) == clauseMark && ts.word(i-2) == label
}

// isSystemCode recognises the codes that Node, Chromium and SQLite put in the
// middle of a sentence: "connect ECONNREFUSED 127.0.0.1:80".
func isSystemCode(word string) bool {
	if !isCapitals(word) {
		return false
	}
	for _, prefix := range []string{"ERR_", "NS_ERROR_", "UND_ERR_", "SQLITE_", "ER_", "EAI_"} {
		if strings.HasPrefix(word, prefix) {
			return true
		}
	}
	const shortestErrno = len("EPIPE")
	return word[0] == 'E' && len(word) >= shortestErrno && !strings.Contains(word, "_") && word != "ERROR"
}

func isCapitals(word string) bool {
	return word != "" && strings.TrimLeft(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == ""
}

func isCodeLike(word string) bool { return isCapitals(word) || strings.Contains(word, "_") }

// isCompound reports whether name is made of several words.
func isCompound(name string) bool {
	return !strings.Contains(name, "/") && strings.Contains(spaced(name), " ")
}

// spaced returns the words of an identifier: "API Timeout Error" for APITimeoutError.
func spaced(name string) string {
	isUpper := func(i int) bool { return 'A' <= name[i] && name[i] <= 'Z' }
	isLower := func(i int) bool { return i < len(name) && 'a' <= name[i] && name[i] <= 'z' }
	var words strings.Builder
	for i := range len(name) {
		if strings.IndexByte("_-.:/", name[i]) >= 0 {
			words.WriteByte(' ')
			continue
		}
		if i > 0 && isUpper(i) {
			endsAcronym := isUpper(i-1) && isLower(i+1)
			if isLower(i-1) || endsAcronym {
				words.WriteByte(' ')
			}
		}
		words.WriteByte(name[i])
	}
	return words.String()
}

// Words returns the words of an identifier in lower case.
func Words(name string) []string { return strings.Fields(strings.ToLower(spaced(name))) }

// ReadName reads a code that no rule knows as the words that it is made of, so
// that SOURCE_UNREACHABLE and SocketTimeoutException need no rule each.
func ReadName(name string) []Clue {
	return Read(spaced(name), nil).Clues
}
