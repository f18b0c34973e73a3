package client

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
)

// An Outcome is how a call ended. Printing it, logging it or encoding it as JSON
// shows no key, no payload and no text from the server.
type Outcome struct {
	// Verdict is that of the last attempt, except that Class is stop where a
	// resend or a repair would be unsafe, and MayHaveRun equals Unknown. After
	// giving up, its Wait is how long to stay away.
	//
	// Where the server gave no Code, the client gives one of its own, such as
	// connection_lost, repeated_call or already_done. These are stable, and are
	// listed in docs/retries.md.
	classify.Verdict

	// Key is the idempotency key that every attempt carried. It is empty if the
	// tool takes none. It is a secret for as long as the server remembers it.
	Key string
	// Attempts is how many times the call was handed to a session.
	Attempts int
	// Unknown means that the call did not succeed as far as anyone saw, but may
	// have run. Send it again only under the same Key.
	Unknown bool
	// Result is the last attempt's result, or nil if that brought none.
	Result *mcp.CallToolResult
	// GaveUp is why the client stopped trying before it had a final answer: the
	// context's error, [ErrClosed], or one of package retry's errors.
	GaveUp error

	cause    *cause
	harmless bool      // the call changes nothing, so doubt needs no action
	tool     string    // with list, for naming the nearest tools
	list     *toolList // nil if no listing was tried
}

// A cause is the Go error behind an outcome.
type cause struct {
	err       error
	printable bool
}

// Err returns nil for a success and an [*Error] otherwise.
func (o Outcome) Err() error {
	if o.Class == classify.Success {
		return nil
	}
	return &Error{o}
}

// Cause returns the error behind a failure that brought no result, such as
// go-sdk's, for debugging. Unlike [Outcome.Err] it can hold URLs, session IDs and
// the server's text.
func (o Outcome) Cause() error {
	if o.cause == nil {
		return nil
	}
	return o.cause.err
}

// needsChecking reports whether someone must find out if the call took effect.
func (o *Outcome) needsChecking() bool {
	return o.Unknown && !o.harmless
}

// showsKey reports whether text gives the key away. A very short key of the
// caller's is in many texts by chance.
func (o *Outcome) showsKey(text string) bool {
	return len(o.Key) >= keyPrefixLength && strings.Contains(text, o.Key) || o.Key != "" && text == o.Key
}

// String returns one line, such as "retry-same-call wait_busy after 5 attempts".
func (o Outcome) String() string {
	var line strings.Builder
	line.WriteString(o.Verdict.String())
	if o.Attempts > 1 {
		fmt.Fprintf(&line, " after %d attempts", o.Attempts)
	}
	if o.cause != nil && o.cause.printable {
		fmt.Fprintf(&line, ": %v", o.cause.err)
	}
	if o.GaveUp != nil {
		fmt.Fprintf(&line, "; gave up: %v", o.GaveUp)
	}
	if o.Unknown {
		line.WriteString("; the call may have run")
	}
	return line.String()
}

// Format prints [Outcome.String] for every verb, so that none shows the fields.
func (o Outcome) Format(f fmt.State, verb rune) {
	if verb != 'q' {
		verb = 's'
	}
	fmt.Fprintf(f, fmt.FormatString(f, verb), o.String())
}

// LogValue implements [slog.LogValuer].
func (o Outcome) LogValue() slog.Value {
	return slog.GroupValue(append(verdictAttrs(o.Verdict), slog.Int("attempts", o.Attempts), slog.Bool("unknown", o.Unknown))...)
}

// MarshalJSON encodes what is safe to store: class, code, rpc_code,
// retry_after_s, attempts, unknown and gave_up.
func (o Outcome) MarshalJSON() ([]byte, error) {
	safe := struct {
		Class    string  `json:"class"`
		Code     string  `json:"code"`
		RPCCode  int64   `json:"rpc_code,omitempty"`
		Wait     float64 `json:"retry_after_s,omitempty"`
		Attempts int     `json:"attempts"`
		Unknown  bool    `json:"unknown"`
		GaveUp   string  `json:"gave_up,omitempty"`
	}{o.Class.String(), o.Code, o.RPCCode, o.Wait.Seconds(), o.Attempts, o.Unknown, ""}
	if o.GaveUp != nil {
		safe.GaveUp = o.GaveUp.Error()
	}
	return json.Marshal(safe)
}
