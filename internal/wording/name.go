package wording

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/mcpretry/mcpretry/internal/words"
)

const maxNameBytes = 64

var (
	// systemCode matches the codes that Node, Chromium and SQLite put in the
	// middle of a sentence: "connect ECONNREFUSED 127.0.0.1:80".
	systemCode = regexp.MustCompile(`^(?:(?:ERR|NS_ERROR|UND_ERR|SQLITE|ER|EAI)_[A-Z_]*|E[A-Z]{4,})$`)
	// compound matches a name that is made of several words.
	compound = regexp.MustCompile(`[_-]|[a-z][A-Z]|[A-Z][A-Z][a-z]`)

	rpcNumber    = newForms("error _", "code : _")
	sqlState     = newForms("sqlstate _", "sqlstate : _")
	afterCode    = newForms("code|occurred : _")
	afterANumber = newForms("^ # _")
)

// nameAt returns the name of an error at token i, or "" if the token is an
// ordinary word or stands where a name would be data.
func (ts tokens) nameAt(i int) string {
	raw := ts[i].raw
	// A class comes with its package: java.net.SocketTimeoutException.
	dot := strings.LastIndexAny(raw, ".:")
	name := raw[dot+1:]
	switch {
	case name == "", len(name) > maxNameBytes, ts[i].word == quoteMark:
		return ""
	case isCapitals(raw) && raw != "ERROR" && systemCode.MatchString(raw):
		return raw
	case strings.HasPrefix(raw, "-32"):
		return onlyIf(ts.is(i, rpcNumber), raw)
	case ts.is(i, sqlState):
		return "sqlstate_" + name
	case strings.HasSuffix(raw[:dot+1], "StatusCode."):
		return name // a member of an enumeration, as in HttpStatusCode.BadGateway
	case ts.is(i, afterCode):
		// gRPC for Go puts "desc" after the code.
		stands := ts.isBreak(i+1) || ts.word(i+1) == "desc"
		return onlyIf(stands && !startsWithDigit(name), name)
	case ts.is(i, afterANumber):
		// A name may follow its number: "1008 INSUFFICIENT_FUNDS: …".
		isCodeLike := isCapitals(name) || strings.Contains(name, "_")
		return onlyIf(ts.isBreak(i+1) && isCodeLike, name)
	case !ts.startsClause(i), strings.Contains(name, "/"), !compound.MatchString(name):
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

func isCapitals(word string) bool {
	return word != "" && strings.TrimLeft(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == ""
}

// GRPCUnknown is the code for gRPC's UNKNOWN, which is too common a word for a rule of its own.
const GRPCUnknown = "grpc_unknown"

var (
	grpcStatuses = words.Set(`cancelled canceled unknown invalidargument deadlineexceeded notfound alreadyexists permissiondenied
		resourceexhausted failedprecondition aborted outofrange unimplemented internal unavailable dataloss unauthenticated`)
	grpcForms = newForms(
		"code : _ desc",                                    // Go: code = Internal desc = …
		"statuscode : _ : detail",                          // .NET: StatusCode="Internal", Detail="…"
		"^ code : _ : message",                             // Rust: Status { code: Internal, message: "…" }
		"^ status : _ : message ** .? ** details|metadata", // Rust: status: Internal, message: "…", details: […]
		"-statusruntimeexception|-statusexception : _",     // Java: StatusRuntimeException: INTERNAL: …
	)
)

// GRPCCode returns the code for one of gRPC's statuses in any language's spelling, or "".
func GRPCCode(name string) string {
	key := strings.ReplaceAll(strings.ToLower(name), "_", "")
	if key == "unknown" {
		return GRPCUnknown
	}
	return onlyIf(grpcStatuses[key], name)
}

// grpcStatusAt returns the code for the gRPC status at token i, or "". Many of
// their names are everyday words, so one counts only in a form that a gRPC
// library prints.
func (ts tokens) grpcStatusAt(i int) string {
	raw := ts[i].raw
	nameStart := strings.LastIndexAny(raw, ".:") + 1
	switch qualifier := raw[:nameStart]; {
	case !isCapitals(raw[:1]):
		return ""
	case qualifier != "":
		// Python has StatusCode.INTERNAL, and Ruby GRPC::Internal.
		return onlyIf(strings.HasSuffix(qualifier, "StatusCode.") || qualifier == "GRPC::", GRPCCode(raw[nameStart:]))
	}
	fromNode := ts.is(i, afterANumber) && isCapitals(raw) && ts.isBreak(i+1) // 13 INTERNAL: …
	return onlyIf(fromNode || ts.is(i, grpcForms), GRPCCode(raw))
}

// ReadName reads a code that no rule knows as the words that it is made of, so
// that SOURCE_UNREACHABLE and SocketTimeoutException need no rule each.
func ReadName(name string) []Clue { return Read(strings.Join(words.Split(name), " "), nil).Clues }
