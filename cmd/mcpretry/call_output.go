package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/untrusted"
)

const (
	maxShownError = 4096
	maxLastLines  = 10
)

// clean makes a server's text fit to show.
func (s *server) clean(text string) string {
	hidden := s.secrets.Hide(text)
	// A long text may have been cut already, in the middle of a secret. Hiding must not shorten it
	// so much that its end comes into view.
	if len(text) > 2*maxShownError {
		hidden = hidden[:len(hidden)/2] + "…"
	}
	return untrusted.Clean(hidden, maxShownError)
}

// cleanOutput is clean for a child's own output and for the cause of a failed connection.
func (s *server) cleanOutput(text string) string {
	return untrusted.Clean(s.hideInOutput(text), maxShownError)
}

func (s *server) hideInOutput(text string) string {
	return slices.Concat(s.secrets, s.arguments).Hide(text)
}

func printAttempt(w io.Writer, a client.Attempt, server *server) {
	// Even a code is the server's text.
	fmt.Fprintf(w, "attempt %d: %s", a.Outcome.Attempts, server.secrets.Hide(a.Outcome.Verdict.String()))
	if a.Again {
		fmt.Fprintf(w, "; waiting %v", a.Wait.Round(10*time.Millisecond))
	}
	fmt.Fprintln(w)
}

// printDiagnosis says what the attempts' lines did not: why the call ended, and
// why a server could not be reached.
func printDiagnosis(w io.Writer, outcome client.Outcome, server *server) {
	// No attempt's line tells of a job's end.
	isNews := outcome.Attempts == 0 || outcome.GaveUp != nil || outcome.Unknown || !outcome.Job().IsZero()
	if isNews && outcome.Err() != nil {
		fmt.Fprintln(w, server.secrets.Hide(outcome.Err().Error()))
	}
	printCause(w, outcome, server)
	// A child that hangs or refuses its handshake may have said why, as when it wants a sign-in.
	neverCameUp := outcome.Err() != nil && !server.cameUp.Load()
	if connectionFailed(outcome) || neverCameUp {
		printLastWords(w, server)
	}
}

// connectionFailed reports whether a failure has a cause that is not the server's answer.
func connectionFailed(outcome client.Outcome) bool {
	return outcome.Cause() != nil && outcome.RPCCode == 0 && outcome.Status == 0
}

func printCause(w io.Writer, outcome client.Outcome, server *server) {
	if !connectionFailed(outcome) {
		return
	}
	cause := outcome.Cause()
	if request, ok := errors.AsType[*url.Error](cause); ok {
		cause = request.Err
	}
	fmt.Fprintln(w, "cause:", server.cleanOutput(cause.Error()))
	if outcome.Code == client.CodeSignInRequired {
		fmt.Fprintln(w, `to sign in, run "mcpretry login" for the server`)
	}
}

func printLastWords(w io.Writer, server *server) {
	if log := server.log.Load().end(); log != "" {
		// A secret may have several lines, so it is hidden before any is dropped.
		lines := strings.Split(server.hideInOutput(log), "\n")
		last := strings.Join(lines[max(0, len(lines)-maxLastLines):], "\n  ")
		fmt.Fprintf(w, "the server's standard error ends:\n  %s\n", untrusted.Clean(last, maxShownError))
	}
}

// A callReport is what call prints beside the outcome's own fields.
type callReport struct {
	Message     string          `json:"message,omitzero"`
	Key         string          `json:"idempotency_key,omitzero"`
	KeyArgument string          `json:"key_argument,omitzero"`
	JobID       string          `json:"job_id,omitzero"`
	Job         string          `json:"job,omitzero"`
	Replayed    bool            `json:"replayed,omitzero"`
	Result      json.RawMessage `json:"result,omitzero"`
}

// printOutcome prints the result or the failure. Handle is that of a job that may go on, or "".
func printOutcome(w io.Writer, outcome client.Outcome, server *server, handle string, asJSON bool) error {
	report := callReport{Message: server.clean(outcome.Message()), JobID: outcome.JobID(), Job: handle, Replayed: outcome.Replayed()}
	if outcome.Unknown && outcome.Key != "" {
		// These are the one way to repeat the call safely.
		report.Key, report.KeyArgument = outcome.Key, cmp.Or(outcome.KeyArgument(), idempotency.KeyArgument)
	}
	if asJSON {
		return report.printJSON(w, outcome, server)
	}
	return report.printText(w, outcome, server)
}

func (r callReport) printJSON(w io.Writer, outcome client.Outcome, server *server) (err error) {
	if outcome.Result != nil {
		if r.Result, err = json.Marshal(outcome.Result); err != nil {
			return err
		}
		// A success is the data that was asked for, and stays exact.
		if outcome.Class != classify.Success {
			r.Result = server.secrets.HideJSON(r.Result)
		}
	}
	outcome.Code = server.secrets.Hide(outcome.Code)
	fields := map[string]json.RawMessage{}
	for _, part := range []any{outcome, r} {
		text, err := json.Marshal(part)
		if err = cmp.Or(err, json.Unmarshal(text, &fields)); err != nil {
			return err
		}
	}
	return printJSON(w, fields)
}

func (r callReport) printText(w io.Writer, outcome client.Outcome, server *server) error {
	lines := []string{r.Message}
	if outcome.Class == classify.Success {
		lines = resultLines(outcome.Result)
	}
	if outcome.Code == client.CodeBadResponse && outcome.Result != nil {
		// The reply broke the schema, and only its text can say what happened.
		lines = []string{server.clean(strings.Join(resultLines(outcome.Result), "\n"))}
	}
	for _, detail := range [][2]string{{"field", outcome.Field()}, {"suggestion", outcome.Suggestion()}} {
		if detail[1] != "" {
			lines = append(lines, detail[0]+": "+server.clean(detail[1]))
		}
	}
	if r.Key != "" {
		lines = append(lines, r.KeyArgument+": "+r.Key)
	}
	// A success prints only the server's own result, unless that would lose the job.
	showsID := strings.Contains(strings.Join(lines, "\n"), r.JobID)
	standsAlone := outcome.Class == classify.Success && showsID
	if r.Job != "" && !standsAlone {
		lines = append(lines, "job_id: "+strings.ReplaceAll(r.JobID, "\n", `\u000a`), "job: "+r.Job)
	}
	text := strings.Trim(strings.ReplaceAll(strings.Join(lines, "\n"), "\r\n", "\n"), "\n")
	if text == "" {
		return nil
	}
	_, err := fmt.Fprintln(w, escapeControls(text))
	return err
}

func resultLines(result *mcp.CallToolResult) []string {
	var lines []string
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			lines = append(lines, text.Text)
		} else {
			lines = append(lines, "[content that is not text: use --json]")
		}
	}
	if len(lines) == 0 && result.StructuredContent != nil {
		text, _ := json.Marshal(result.StructuredContent) // it was decoded from JSON
		lines = append(lines, string(text))
	}
	return lines
}
