package classify

import (
	"encoding/json"
	"math"
	"time"

	"github.com/mcpretry/mcpretry/internal/jsonvalue"
)

// An AdCPError is the adcp_error envelope of the Ad Context Protocol. Apart
// from Code it is the server's own text: untrusted, and not safe to log.
//
// An envelope over 4,096 bytes or with a bad code is discarded whole, and one
// without isError is no error. An unknown code with no recovery is [Stop].
type AdCPError struct {
	Code    string
	Message string
	// Recovery is as the server sent it: "transient", "correctable",
	// "terminal", some other word, or empty.
	Recovery   string
	Field      string
	Suggestion string
	// RetryAfter is rounded up to whole seconds and held between a second and
	// an hour. It is 0 if the server gave none.
	RetryAfter time.Duration
	// Details holds numbers as [json.Number].
	Details map[string]any
}

// readAdCP reads the value of an adcp_error. As AdCP requires, it discards
// the whole of one that is too large or has a bad code.
func readAdCP(v any) evidence {
	if v == nil {
		return evidence{}
	}
	// This is a copy, which the caller may keep. Measuring it rather than v makes
	// the size independent of the server's spacing and escapes.
	fields := jsonvalue.Decode(encode(v))
	if len(encode(fields)) > maxAdCPBytes {
		return evidence{}
	}
	adcp := &AdCPError{
		Code:       asString(fields["code"]),
		Message:    asString(fields["message"]),
		Recovery:   asString(fields["recovery"]),
		Field:      asString(fields["field"]),
		Suggestion: asString(fields["suggestion"]),
		Details:    asMap(fields["details"]),
	}
	if !isCode(adcp.Code) {
		return evidence{}
	}
	number, _ := fields["retry_after"].(json.Number)
	if seconds, err := number.Float64(); err == nil {
		adcp.RetryAfter = time.Duration(min(max(math.Ceil(seconds), 1), 3600)) * time.Second
	}
	return evidence{
		code:        adcp.Code,
		hint:        recoveryClass(fields["recovery"]),
		wait:        adcp.RetryAfter,
		serverWords: serverWords{message: adcp.Message, field: adcp.Field, suggestion: adcp.Suggestion, adcp: adcp},
	}
}

// blamesResponse reports whether an adcp_error is about the seller's own reply.
// AdCP's TypeScript SDK calls that correctable, although the handler has run and
// a corrected call would run it again. Such errors are often over the size
// limit, so this holds even for an envelope that is otherwise discarded.
func blamesResponse(v any) bool {
	return asString(asMap(asMap(v)["details"])["side"]) == "response"
}

func recoveryClass(recovery any) Class {
	switch recovery {
	case nil:
		return 0
	case "transient":
		return RetrySameCall
	case "correctable":
		return FixAndRetry
	}
	return Stop
}
