package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/ledger"
	"github.com/mcpretry/mcpretry/internal/resend"
)

// A Doubt is a write that may have run, and that no finding has settled yet.
type Doubt struct {
	// ID is what [Client.Resolve] takes, and what a model is told. It starts with "doubt_".
	ID string
	// Operation is the ID that [WithOperation] gave the write, or "".
	Operation string
	// Server and Tool are names that may have come from the server or a model, and are untrusted.
	Server, Tool string
	// Since is when the write was last sent.
	Since time.Time
}

// A Finding is what someone has found out about a write in doubt.
type Finding uint8

const (
	// CannotTell leaves the call in doubt. So does any value not listed here.
	CannotTell Finding = iota
	// Ran makes the call a success, with [CodeAlreadyDone] and no data.
	Ran
	// DidNotRun takes the doubt away, so that the call may be repeated. A call that only
	// an earlier doubt held back is sent at once.
	DidNotRun
)

// ErrNoDoubt means that an ID names no write in doubt: it is unknown, settled or expired.
var ErrNoDoubt = ledger.ErrNoDoubt

// Doubts returns the open doubts with the client's server, oldest first, whichever client of the
// journal has left them. A plain write's is listed for at least 24 hours, and an operation's until
// it is resolved. It sends nothing, so until the client has reached its server the list may also
// have those of other servers.
func (c *Client) Doubts(ctx context.Context) ([]Doubt, error) {
	entries, err := c.engine.ledger.Doubts(ctx, c.link.lastServer(c.name()), c.engine.source)
	if err != nil {
		return nil, errorOf(journalFailed(err))
	}
	doubts := make([]Doubt, len(entries))
	for i, entry := range entries {
		doubts[i] = Doubt{ID: ledger.DoubtID(entry.ID), Server: entry.Server, Tool: entry.Tool, Since: entry.LastActive()}
		if !ledger.IsPlain(entry.ID) {
			doubts[i].Operation = entry.ID
		}
	}
	return doubts, nil
}

// Resolve settles a doubt by the program's finding, which is always believed. After [Ran] an
// equal call is a new one, and an operation is done. After [DidNotRun] either may be sent again.
// A lost write can land late, so look for its effect only once [Options.SettleTime] has passed.
//
// The id may also be an operation's own. Resolve fails with [ErrNoDoubt], or with
// [idempotency.ErrRunning] while the write is under way.
func (c *Client) Resolve(ctx context.Context, id string, finding Finding) error {
	if finding != Ran && finding != DidNotRun {
		return errors.New("mcpretry: only the findings Ran and DidNotRun settle a doubt")
	}
	err := c.engine.ledger.Resolve(ctx, id, finding.inLedger())
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ErrNoDoubt), errors.Is(err, idempotency.ErrRunning):
		return fmt.Errorf("mcpretry: %w", err)
	default:
		return errorOf(journalFailed(err))
	}
}

func (f Finding) inLedger() ledger.Finding {
	if f == Ran {
		return ledger.Ran
	}
	return ledger.DidNotRun
}

// seekFinding lets the program, or a person, settle a write that would otherwise end in doubt. It
// also reports whether they found that the write did not run.
func (c *call) seekFinding(ctx context.Context, s standing) (_ standing, didNotRun bool) {
	switch {
	case !s.needsChecking():
		return s, false
	case ctx.Err() != nil, c.scope.inCheck:
		// The caller has no time left, or this is the check's own call.
		return s, false
	case !c.entry.IsOwn():
		// The doubt is about another call, or about a journal that is down.
		return s, false
	}

	finding := c.askProgram(ctx, &s)
	isHeld := s.isHeld() || s.last.Verdict.Code == CodeOperationInDoubt
	if finding == CannotTell && isHeld && c.opts.needsPerson(c.name) {
		finding = c.askPerson(ctx, c.name, s.server.Name(), c.entry.Since())
	}
	if finding == CannotTell {
		return s, false
	}
	err := c.entry.Resolve(ctx, finding.inLedger())
	switch {
	case finding == Ran:
		if s.state = s.state.Learn(resend.Done); err != nil {
			c.logNotRecorded(ctx, c.outcome(&s))
		}
	case err == nil:
		// After an error another worker may still be sending the write, so it may yet run.
		s.state, didNotRun = s.state.Clear(), true
	}
	return s, didNotRun
}

func (c *call) askProgram(ctx context.Context, s *standing) Finding {
	if c.opts.Check == nil {
		return CannotTell
	}
	// The check's own calls belong to neither the run nor the operation.
	checking := context.WithValue(ctx, scopeKey{}, &scope{inCheck: true})
	if finding := c.opts.Check(checking, c.toolParams(), c.outcome(s)); finding == Ran || finding == DidNotRun {
		return finding
	}
	return CannotTell
}

// askPerson puts a doubt to the user, if there is a way to.
func (e *engine) askPerson(ctx context.Context, tool, server string, since time.Time) Finding {
	if e.opts.Elicit == nil {
		return CannotTell
	}
	question := fmt.Sprintf("A call to the tool %q of the server %q got no clear answer at %s, so it may have run. "+
		"It is not sent again until you have checked. Did it take effect?",
		printableName(tool), printableName(server), since.Local().Format("15:04 MST on 2 January"))
	answer, err := e.opts.Elicit(ctx, &mcp.ElicitRequest{Params: &mcp.ElicitParams{
		Message: question,
		RequestedSchema: map[string]any{
			"type":       "object",
			"properties": map[string]any{"finding": map[string]any{"type": "string", "enum": []string{findingRan, findingDidNotRun}}},
			"required":   []string{"finding"},
		},
	}})
	if err != nil || answer == nil || answer.Action != "accept" {
		return CannotTell
	}
	switch word, _ := answer.Content["finding"].(string); word {
	case findingRan:
		return Ran
	case findingDidNotRun:
		return DidNotRun
	default:
		return CannotTell
	}
}
