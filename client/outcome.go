package client

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/job"
	"github.com/mcpretry/mcpretry/internal/ledger"
)

// An Outcome is how a call ended. Printing it, logging it or encoding it as JSON shows no
// key, no payload and no text from the server. There is one exception: package fmt cannot
// call the methods of a value in an unexported field, and there it prints Key. Keep a
// pointer in such a field.
type Outcome struct {
	// Verdict is that of the last attempt, except that Class is stop where a resend or a
	// repair would be unsafe, and MayHaveRun equals Unknown. After giving up, its Wait is how
	// long to stay away.
	//
	// Where the server gave no Code, the client gives one of its own, such as
	// [CodeConnectionLost].
	classify.Verdict

	// Key is the idempotency key that the call carries. It is empty if the tool takes none. It
	// is a secret for as long as the server remembers it.
	Key string
	// Attempts is how many times the call was handed to a session.
	Attempts int
	// Unknown means that the call did not succeed as far as anyone saw, but may have run. Send
	// it again only under the same Key.
	Unknown bool
	// Result is the last attempt's result, or nil if that brought none.
	Result *mcp.CallToolResult
	// GaveUp is why the client stopped trying before it had a final answer: the context's
	// error, [ErrClosed], or one of package retry's errors.
	GaveUp error

	server, keyArgument string
	details             *details // nil for a plain success
}

type details struct {
	// Given a verb that does not suit it, fmt follows one pointer to show the mistake. It
	// never follows a second.
	secrets   *secrets
	printable bool                // the cause is in this module's own words
	harmless  bool                // the call changes nothing, so doubt needs no action
	unproven  bool                // the call raises no doubt, but may have made part of its changes
	nearest   []string            // the tools closest to one that the server does not have
	aliases   aliases             // the names under which a group lists the tools
	untouched bool                // on stated evidence, no send had an effect
	advice    string              // for the model, in place of what the class and the code suggest
	redact    func(string) string // may be nil
}

type secrets struct {
	cause error
	jobID string // as the journal keeps it
	job   job.Handle
	doubt *ledger.Entry // nil unless the call is in doubt
}

func (o *Outcome) more() details {
	if o.details == nil {
		return details{secrets: new(secrets)}
	}
	return *o.details
}

// errorOf returns the error for a request that was never sent.
func errorOf(failure *delivery.Report) error { return &Error{outcomeOf(failure)} }

func outcomeOf(failure *delivery.Report) Outcome {
	return Outcome{
		Verdict: failure.Verdict,
		GaveUp:  failure.GaveUp,
		details: &details{secrets: &secrets{cause: failure.Cause}, printable: failure.Printable},
	}
}

// Server returns the server's name: [Options.Name], or else the one that it gives itself,
// cut to 64 bytes and fit to log. It is empty if neither is known.
func (o Outcome) Server() string { return printableName(o.server) }

// KeyArgument returns the name of the argument that carries [Outcome].Key, or "" if there is none.
func (o Outcome) KeyArgument() string { return o.keyArgument }

// DoubtID returns the ID under which [Client.Resolve] settles the call's doubt, or "" if it has
// none. For a call that was held, the doubt is the earlier call's.
func (o Outcome) DoubtID() string { return o.more().secrets.doubt.DoubtID() }

// Release is your word that a call in doubt may be made again, whether or not it ran. Its next
// repeat is a new intent. If the journal cannot be written within 5 seconds, the call stays held;
// [Client.Resolve] reports that.
func (o Outcome) Release() {
	if o.DoubtID() != "" {
		o.details.secrets.doubt.Release()
	}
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
	return o.more().secrets.cause
}

// needsChecking reports whether someone must find out if the call took effect.
func (o *Outcome) needsChecking() bool {
	return o.Unknown && !o.more().harmless
}

// showsKey reports whether text gives the key away. A very short key of the
// caller's is in many texts by chance.
func (o *Outcome) showsKey(text string) bool {
	if len(o.Key) >= keyPrefixLength {
		return strings.Contains(text, o.Key)
	}
	return o.Key != "" && text == o.Key
}

// String returns one line, such as "retry-same-call wait_busy after 5 attempts".
func (o Outcome) String() string {
	var line strings.Builder
	line.WriteString(o.Verdict.String())
	if o.Attempts > 1 {
		fmt.Fprintf(&line, " after %d attempts", o.Attempts)
	}
	if o.more().printable {
		fmt.Fprintf(&line, ": %v", o.Cause())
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
