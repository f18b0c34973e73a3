package client

import (
	"encoding/json"
	"fmt"
	"log/slog"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/engine"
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

	rest engine.Rest
}

func outcomeOf(o engine.Outcome) Outcome {
	return Outcome{o.Verdict, o.Key, o.Attempts, o.Unknown, o.Result, o.GaveUp, o.Rest}
}

func (o *Outcome) inEngine() *engine.Outcome {
	return &engine.Outcome{Verdict: o.Verdict, Key: o.Key, Attempts: o.Attempts, Unknown: o.Unknown, Result: o.Result, GaveUp: o.GaveUp, Rest: o.rest}
}

// ForModel returns what to put in the conversation. A success is the server's result, with one more
// text item if it may be that of an earlier call. A failure is a result with IsError and one short
// text that says what went wrong, with any detail from the structured content, and what to do next.
//
// The server's words stand between <server_text> tags that they cannot close. They are capped, lose
// control and invisible characters, and have credentials masked.
func (o Outcome) ForModel() *mcp.CallToolResult { return o.inEngine().ForModel() }

// JobID returns the ID of the job that the call started or that its result is about, or "".
// For an operation it may come from the journal.
//
// The ID of a job that has a handle, as [Outcome.Job] returns, can hold any text, and that of
// an MCP task may be a secret. Any other is read from job_id, jobId or job.id, at the top or
// under data, in the structured content or in a text that is JSON, and is ignored if it is
// unsafe to log.
func (o Outcome) JobID() string { return o.inEngine().JobID() }

// Replayed reports whether the answer is that of an earlier send: the result says
// "replayed": true, the call is known to have finished earlier, or it has joined an equal call or
// gone under its key.
func (o Outcome) Replayed() bool { return o.inEngine().Replayed() }

// Advice returns what a model should do next, in the client's own words and with none of the
// server's. [Outcome.ForModel] ends with it. For a success it is empty, unless the result is that
// of an earlier call, or the server has lost its state.
func (o Outcome) Advice() string { return o.inEngine().Advice() }

// Server returns the server's name: [Options.Name], or else the one that it gives itself,
// cut to 64 bytes and fit to log. It is empty if neither is known.
func (o Outcome) Server() string { return o.inEngine().Server() }

// KeyArgument returns the name of the argument that carries [Outcome].Key, or "" if there is none.
func (o Outcome) KeyArgument() string { return o.inEngine().KeyArgument() }

// DoubtID returns the ID under which [Client.Resolve] settles the call's doubt, or "" if it has
// none. For a call that was held, the doubt is the earlier call's.
func (o Outcome) DoubtID() string { return o.inEngine().DoubtID() }

// Release is your word that a call in doubt may be made again, whether or not it ran. Its next
// repeat is a new intent. If the journal cannot be written within 5 seconds, the call stays held;
// [Client.Resolve] reports that.
func (o Outcome) Release() { o.inEngine().Release() }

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
func (o Outcome) Cause() error { return o.inEngine().Cause() }

// String returns one line, such as "retry-same-call wait_busy after 5 attempts".
func (o Outcome) String() string { return o.inEngine().String() }

// Format prints [Outcome.String] for every verb, so that none shows the fields.
func (o Outcome) Format(f fmt.State, verb rune) {
	if verb != 'q' {
		verb = 's'
	}
	fmt.Fprintf(f, fmt.FormatString(f, verb), o.String())
}

// LogValue implements [slog.LogValuer].
func (o Outcome) LogValue() slog.Value {
	return slog.GroupValue(append(engine.VerdictAttrs(o.Verdict), slog.Int("attempts", o.Attempts), slog.Bool("unknown", o.Unknown))...)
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
