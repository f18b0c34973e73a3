package classify

import "github.com/mcpretry/mcpretry/internal/wording"

// grpcNames are gRPC's status codes by number. UNKNOWN is too common a word for
// a rule, so the table has it under another name.
var grpcNames = map[int64]string{
	1: "CANCELLED", 2: wording.GRPCUnknown, 3: "INVALID_ARGUMENT", 4: "DEADLINE_EXCEEDED", 5: "NOT_FOUND",
	6: "ALREADY_EXISTS", 7: "PERMISSION_DENIED", 8: "RESOURCE_EXHAUSTED", 9: "FAILED_PRECONDITION", 10: "ABORTED",
	11: "OUT_OF_RANGE", 12: "UNIMPLEMENTED", 13: "INTERNAL", 14: "UNAVAILABLE", 15: "DATA_LOSS", 16: "UNAUTHENTICATED",
}

// readNumberName reads a numeric code whose envelope shows whose number it is.
// By itself a 14 or a 40001 could be anyone's.
func readNumberName(o object, e *evidence) {
	if state := o.text("sqlstate", "pgcode"); isSQLState(state) {
		e.numberName = "sqlstate_" + state
		return
	}
	for _, key := range []string{"grpcstatus", "grpccode", "grpcstatuscode"} {
		if n, ok := asInteger(o[key]); ok && grpcNames[n] != "" {
			e.number, e.numberName = n, grpcNames[n]
			return
		}
	}
	code := o.text("code", "errorcode")
	switch {
	case isSQLState(code):
		// Database drivers give the state as a string, and other APIs their number as a number.
		e.numberName = "sqlstate_" + code
	case isGRPCStatus(o, e.number):
		e.numberName = grpcNames[e.number]
	case o.text("status") == "UNKNOWN" && o["code"] != nil, code == "UNKNOWN" && o["details"] != nil:
		e.numberName = wording.GRPCUnknown
	}
}

func isSQLState(code string) bool {
	const length = 5
	// The class of a state is two digits, or XX for an internal error.
	return len(code) == length && (isDigits(code[:2]) || code[:2] == "XX")
}

// isGRPCStatus reports whether o is a google.rpc.Status or the error of a gRPC
// client, with the given number as its code.
func isGRPCStatus(o object, number int64) bool {
	_, listsDetails := plain(o["details"]).([]any)
	fromNode := o.text("details") != "" && o["metadata"] != nil
	return grpcNames[number] != "" && (listsDetails || fromNode)
}
