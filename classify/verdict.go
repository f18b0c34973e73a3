package classify

import (
	"log/slog"
	"strconv"
	"time"
)

// A Verdict is what a response means for its caller.
//
// It is safe to log, print or encode, alone or within another value: the
// server's own words are reachable only through its methods.
type Verdict struct {
	Class Class
	// Code is the error code in the server's spelling or, if it was inferred, in
	// the table's. It may be empty. It has at most 64 letters, digits and "_-.:/",
	// is never shaped like a credential, and shows none of Response.Arguments unless
	// the table has that very code. Any other secret made of ordinary words, in a
	// field for codes, cannot be told from a code.
	Code string
	// RPCCode is the JSON-RPC error number, or 0.
	RPCCode int64
	// Status is the HTTP status of the endpoint or, failing that, one that the
	// error reports. It is 0 if there is neither.
	Status int
	// Wait is the longer of the server's wait and the rule's, at most a year.
	Wait time.Duration
	// MayHaveRun marks a fault rather than a refusal: the call may have had its
	// effect, so only an idempotent call can be sent again.
	MayHaveRun bool
	// InFlight means that an earlier send under the same key is still running.
	// A resend is safe, but the outcome is in doubt. MayHaveRun and Throttle
	// are then false.
	InFlight bool
	// Throttle means that the server is short of capacity, so other calls to it
	// should slow down too.
	Throttle bool
	// Inferred means that the deciding code was read out of the failure's
	// wording, or out of a result that lacks isError, or came with more than a
	// refusal holds. None of these shows how far the tool got, so it is no ground
	// to resend a call that is not safe to repeat, even if MayHaveRun is false.
	Inferred bool

	detail *detail
}

type detail struct {
	place  string // where the code was found
	rule   string // the name of the rule that decided
	reason string // what decided the class
	// Given a verb that does not suit it, fmt follows one pointer to show the
	// mistake. It never follows a second.
	serverWords *serverWords
}

// serverWords is the untrusted text of a failure.
type serverWords struct {
	message, field, suggestion string
	adcp                       *AdCPError
}

func (v Verdict) words() serverWords {
	if v.detail == nil {
		return serverWords{}
	}
	return *v.detail.serverWords
}

// Message returns the server's account of the failure: the message in its
// error envelope or else the start of its text, at most 16 KiB. It is
// untrusted and may hold secrets.
func (v Verdict) Message() string { return v.words().message }

// Field returns the argument that the server blames, if any. It is untrusted.
func (v Verdict) Field() string { return v.words().field }

// Suggestion returns the server's advice, if any. It is untrusted.
func (v Verdict) Suggestion() string { return v.words().suggestion }

// AdCP returns the adcp_error that the verdict came from, or nil if it did not
// come from a valid one. Copies of a verdict share it.
func (v Verdict) AdCP() *AdCPError { return v.words().adcp }

// Rule returns the name of the rule that decided the class: a code as the
// table spells it, a family such as "*_not_found", the file and line of a
// pattern, "server_hint" or "server_wait". It is empty for a success, and for a
// failure that nothing explains, which has the default class of its kind.
// It holds nothing from the payload.
func (v Verdict) Rule() string {
	if v.detail == nil {
		return ""
	}
	return v.detail.rule
}

// Explain says where the code was found and which rule decided. It holds
// nothing from the payload. It is meant for people, and its wording may change.
func (v Verdict) Explain() string {
	switch {
	case v.detail == nil && v.Class == Success:
		return "not flagged as an error"
	case v.detail == nil:
		return ""
	case v.detail.place == "":
		return "no code found; " + v.detail.reason
	}
	return "found in " + v.detail.place + "; " + v.detail.reason
}

// String returns the class, the code and the JSON-RPC number.
func (v Verdict) String() string {
	text := v.Class.String()
	if v.Code != "" {
		text += " " + v.Code
	}
	if v.RPCCode != 0 {
		text += " (JSON-RPC " + strconv.FormatInt(v.RPCCode, 10) + ")"
	}
	return text
}

// LogValue returns a group of class and, when they are set, code and rpc_code.
func (v Verdict) LogValue() slog.Value {
	attrs := []slog.Attr{slog.String("class", v.Class.String())}
	if v.Code != "" {
		attrs = append(attrs, slog.String("code", v.Code))
	}
	if v.RPCCode != 0 {
		attrs = append(attrs, slog.Int64("rpc_code", v.RPCCode))
	}
	return slog.GroupValue(attrs...)
}
