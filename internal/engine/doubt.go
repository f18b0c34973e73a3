package engine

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

// A Finding is what someone has found out about a write in doubt.
type Finding uint8

// The findings, as package client documents them.
const (
	CannotTell Finding = iota
	Ran
	DidNotRun
)

// Doubts returns the entries of the open doubts with the engine's server, oldest first.
func (e *Engine) Doubts(ctx context.Context) ([]idempotency.Entry, error) {
	entries, err := e.ledger.Doubts(ctx, e.via.lastServer(e.opts.Name), e.source)
	if err != nil {
		return nil, e.errorOf(journalFailed(err))
	}
	return entries, nil
}

// HasDoubt reports whether id names a doubt of the context's run with the engine's server.
func (e *Engine) HasDoubt(ctx context.Context, id string) bool {
	doubt, err := e.ledger.DoubtIn(ctx, scopeOf(ctx).run, id)
	return err == nil && doubt.BelongsTo(e.opts.Name)
}

// Resolve settles a doubt by the program's finding.
func (e *Engine) Resolve(ctx context.Context, id string, finding Finding) error {
	if finding != Ran && finding != DidNotRun {
		return errors.New("mcpretry: only the findings Ran and DidNotRun settle a doubt")
	}
	err := e.ledger.Resolve(ctx, id, finding.inLedger())
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ledger.ErrNoDoubt), errors.Is(err, idempotency.ErrRunning):
		return fmt.Errorf("mcpretry: %w", err)
	default:
		return e.errorOf(journalFailed(err))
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
func (c *call) seekFinding(ctx context.Context, s callState) (_ callState, didNotRun bool) {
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

func (c *call) askProgram(ctx context.Context, s *callState) Finding {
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
func (e *core) askPerson(ctx context.Context, tool, server string, since time.Time) Finding {
	if e.opts.Elicit == nil {
		return CannotTell
	}
	question := fmt.Sprintf("A call to the tool %q of the server %q got no clear answer at %s, so it may have run. "+
		"It is not sent again until you have checked. Did it take effect?",
		PrintableName(tool), PrintableName(server), since.Local().Format("15:04 MST on 2 January"))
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
