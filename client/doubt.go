package client

import (
	"context"
	"time"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/engine"
	"github.com/mcpretry/mcpretry/internal/ledger"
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
	CannotTell = Finding(engine.CannotTell)
	// Ran makes the call a success, with [CodeAlreadyDone] and no data.
	Ran = Finding(engine.Ran)
	// DidNotRun takes the doubt away, so that the call may be repeated. A call that only
	// an earlier doubt held back is sent at once.
	DidNotRun = Finding(engine.DidNotRun)
)

// ErrNoDoubt means that an ID names no write in doubt: it is unknown, settled or expired.
var ErrNoDoubt = ledger.ErrNoDoubt

// Doubts returns the open doubts with the client's server, oldest first, whichever client of the
// journal has left them. A plain write's is listed for at least 24 hours, and an operation's until
// it is resolved. It sends nothing, so until the client has reached its server the list may also
// have those of other servers.
func (c *Client) Doubts(ctx context.Context) ([]Doubt, error) {
	return doubtsOf(c.engine.Doubts(ctx))
}

func doubtsOf(entries []idempotency.Entry, err error) ([]Doubt, error) {
	if err != nil {
		return nil, err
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
	return c.engine.Resolve(ctx, id, engine.Finding(finding))
}
