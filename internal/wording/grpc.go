package wording

import (
	"slices"
	"strings"
)

// grpcStatuses are gRPC's status codes, in lower case and with no separators.
var grpcStatuses = Set(`cancelled canceled unknown invalidargument deadlineexceeded notfound alreadyexists permissiondenied
	resourceexhausted failedprecondition aborted outofrange unimplemented internal unavailable dataloss unauthenticated`)

// grpcStatusAt returns the code for the gRPC status at token i, or "". Many of
// their names are everyday words, so one counts only in a form that a gRPC
// library prints.
func (ts tokens) grpcStatusAt(i int) string {
	raw := ts[i].raw
	if raw[0] < 'A' || raw[0] > 'Z' {
		return ""
	}
	nameStart := strings.LastIndexAny(raw, ".:") + 1
	qualifier, name := raw[:nameStart], raw[nameStart:]
	key := strings.ReplaceAll(strings.ToLower(name), "_", "")
	switch {
	case !grpcStatuses[key], !ts.isGRPCForm(i, qualifier):
		return ""
	case key == "unknown":
		// The word is too common for a rule of its own.
		return "grpc_unknown"
	}
	return name
}

// isGRPCForm reports whether the words around token i are those of a gRPC library.
func (ts tokens) isGRPCForm(i int, qualifier string) bool {
	var label string
	if ts.word(i-1) == clauseMark {
		label = ts.word(i - 2)
	}
	switch {
	case qualifier != "":
		// Python has StatusCode.INTERNAL, and Ruby GRPC::Internal.
		return strings.HasSuffix(qualifier, "StatusCode.") || qualifier == "GRPC::"
	case label == "code" && ts.word(i+1) == "desc":
		return true // Go: code = Internal desc = …
	case label == "statuscode":
		return ts.word(i+2) == "detail" // .NET: StatusCode="Internal", Detail="…"
	case label == "code":
		return ts.startsClause(i-2) && ts.word(i+2) == "message" // Rust: Status { code: Internal, message: "…" }
	case label == "status":
		// Rust: status: Internal, message: "…", details: […]
		hasDetails := slices.ContainsFunc(ts[i:], func(t token) bool { return t.word == "details" || t.word == "metadata" })
		return ts.startsClause(i-2) && ts.word(i+2) == "message" && hasDetails
	case strings.HasSuffix(label, "statusruntimeexception"), strings.HasSuffix(label, "statusexception"):
		return true // Java: StatusRuntimeException: INTERNAL: …
	}
	// Node: 13 INTERNAL: …
	numbered := startsWithDigit(ts.word(i-1)) && ts.startsClause(i-1)
	return numbered && isCapitals(ts[i].raw) && ts.isBreak(i+1)
}
