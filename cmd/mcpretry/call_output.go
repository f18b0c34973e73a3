package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/internal/untrusted"
)

const maxShownError = 4096

// clean makes a server's or a transport's text fit to show.
func (s *server) clean(text string) string {
	return untrusted.Clean(s.withoutSecrets(text), maxShownError)
}

// cleanOutput is clean for a child's own output and for the cause of a failed connection.
func (s *server) cleanOutput(text string) string {
	for each := s; each != nil; each = each.fallback {
		text = each.config.HideWithArguments(text)
	}
	return untrusted.Clean(text, maxShownError)
}

func printAttempt(w io.Writer, a client.Attempt) {
	fmt.Fprintf(w, "attempt %d: %v", a.Outcome.Attempts, a.Outcome.Verdict)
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
		fmt.Fprintln(w, outcome.Err())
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
}

func printLastWords(w io.Writer, server *server) {
	const maxLines = 10
	if log := server.log.Load().end(); log != "" {
		lines := strings.Split(log, "\n")
		fmt.Fprintln(w, "the server's standard error ends:")
		fmt.Fprintln(w, " ", strings.ReplaceAll(server.cleanOutput(strings.Join(lines[max(0, len(lines)-maxLines):], "\n")), "\n", "\n  "))
	}
}

// printOutcome prints the result or the failure. Handle is that of a job that may go on, or "".
func printOutcome(w io.Writer, outcome client.Outcome, server *server, handle string, asJSON bool) error {
	message := server.clean(outcome.Message())
	var key, keyArgument string
	if outcome.Unknown && outcome.Key != "" {
		// These are the one way to repeat the call safely.
		key, keyArgument = outcome.Key, server.keyArgument(outcome.Key)
	}
	if asJSON {
		return printOutcomeJSON(w, outcome, map[string]any{
			"message": message, "idempotency_key": key, "key_argument": keyArgument,
			"job_id": outcome.JobID(), "job": handle, "replayed": outcome.Replayed(), "result": outcome.Result,
		})
	}

	lines := []string{message}
	if outcome.Class == classify.Success {
		lines = resultLines(outcome.Result)
	}
	for _, detail := range [][2]string{{"field", outcome.Field()}, {"suggestion", outcome.Suggestion()}} {
		if detail[1] != "" {
			lines = append(lines, detail[0]+": "+server.clean(detail[1]))
		}
	}
	if key != "" {
		lines = append(lines, keyArgument+": "+key)
	}
	// A success prints only the server's own result, unless that would lose the job.
	showsID := strings.Contains(strings.Join(lines, "\n"), outcome.JobID())
	standsAlone := outcome.Class == classify.Success && showsID
	if handle != "" && !standsAlone {
		lines = append(lines, "job_id: "+strings.ReplaceAll(outcome.JobID(), "\n", `\u000a`), "job: "+handle)
	}
	text := strings.Trim(strings.ReplaceAll(strings.Join(lines, "\n"), "\r\n", "\n"), "\n")
	if text == "" {
		return nil
	}
	_, err := fmt.Fprintln(w, escapeControls(text))
	return err
}

// printOutcomeJSON prints the outcome's own fields and those extras that are set.
func printOutcomeJSON(w io.Writer, outcome client.Outcome, extras map[string]any) error {
	fields := map[string]any{}
	own, err := json.Marshal(outcome)
	if err == nil {
		err = json.Unmarshal(own, &fields)
	}
	if err != nil {
		return err
	}
	for name, value := range extras {
		if value != "" && value != false && value != (*mcp.CallToolResult)(nil) {
			fields[name] = value
		}
	}
	return printJSON(w, fields)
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
