package engine

import (
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/feedback"
	"github.com/mcpretry/mcpretry/internal/job"
	"github.com/mcpretry/mcpretry/internal/ledger"
)

// An Outcome is how a call ended. Its exported fields are those of client.Outcome, where they are
// documented. Unlike that it is not safe to print, and so never leaves this module.
type Outcome struct {
	classify.Verdict
	Key      string
	Attempts int
	Unknown  bool
	Result   *mcp.CallToolResult
	GaveUp   error
	Rest
}

// Rest is what an outcome's methods need besides its fields.
type Rest struct {
	server, keyArgument string
	details             *details // nil for a plain success
}

type details struct {
	// Given a verb that does not suit it, fmt follows one pointer to show the mistake. It
	// never follows a second.
	secrets   *secrets
	printable bool                // the cause is in this module's own words
	isRefusal bool                // the cause is the program's, in words for the model
	harmless  bool                // the call changes nothing, so doubt needs no action
	unproven  bool                // the call raises no doubt, but may have made part of its changes
	nearest   []string            // the tools closest to one that the server does not have
	aliases   feedback.Aliases    // the names under which a group lists the tools
	untouched bool                // on stated evidence, no send had an effect
	advice    string              // for the model, in place of what the class and the code suggest
	restart   string              // for the model, if a success comes from a new child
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

// Unsent returns the outcome of a request that was never sent.
func Unsent(failure *delivery.Report) Outcome {
	o := Outcome{Verdict: failure.Verdict, GaveUp: failure.GaveUp}
	o.details = &details{secrets: &secrets{cause: failure.Cause}, printable: failure.Printable}
	return o
}

// Server returns the name of the server, fit to log.
func (o *Outcome) Server() string { return PrintableName(o.server) }

// KeyArgument returns the argument that carries Key.
func (o *Outcome) KeyArgument() string { return o.keyArgument }

// DoubtID returns the ID of the call's doubt, or "".
func (o *Outcome) DoubtID() string { return o.more().secrets.doubt.DoubtID() }

// Release lets a call in doubt be made again.
func (o *Outcome) Release() {
	if o.DoubtID() != "" {
		o.details.secrets.doubt.Release()
	}
}

// Cause returns the error behind a failure, which is not safe to log.
func (o *Outcome) Cause() error {
	return o.more().secrets.cause
}

// String returns one line that is safe to log.
func (o *Outcome) String() string {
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

// Job returns the handle of the job that the call started, which is zero if it cannot be followed.
func (o *Outcome) Job() job.Handle { return o.more().secrets.job }

// VisibleCause returns the cause, unless a framework might take it as a reason to send a call in doubt again.
func (o *Outcome) VisibleCause() error {
	// The one printable cause that is go-sdk's is that of a closed session.
	isOurs := o.more().printable && o.Code != delivery.CodeSessionClosed
	if !o.Unknown || isOurs {
		return o.Cause()
	}
	if wire := delivery.WireError(o.Cause()); wire != nil && !invitesResend(wire.Code) {
		return wire
	}
	return nil
}

// invitesResend reports whether go-sdk takes a JSON-RPC number for a connection error, or
// answers it with a second call.
func invitesResend(number int64) bool { return -32020 <= number && number <= -32000 }

// needsChecking reports whether someone must find out if the call took effect.
func (o *Outcome) needsChecking() bool {
	return o.Unknown && !o.more().harmless
}

func (o *Outcome) showsKey(text string) bool { return feedback.ShowsKey(text, o.Key) }
