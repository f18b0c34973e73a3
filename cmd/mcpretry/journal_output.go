package main

import (
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/ledger"
)

// An operator sees a pending entry as one of these.
const (
	shownRunning = "running"
	shownInDoubt = "crashed-or-in-doubt"
)

// rowsPerTable is how many rows are held in memory to be aligned together.
const rowsPerTable = 1000

// A shownOperation is what the command prints of an entry.
type shownOperation struct {
	ID       string    `json:"id"`
	DoubtID  string    `json:"doubt_id,omitzero"`
	State    string    `json:"state"`
	Started  time.Time `json:"started"`
	Server   string    `json:"server,omitzero"`
	Tool     string    `json:"tool"`
	Code     string    `json:"code,omitzero"`
	HasKey   bool      `json:"has_key"`
	HasJob   bool      `json:"has_job"`
	JobID    string    `json:"job_id,omitzero"`
	LeaseEnd time.Time `json:"lease_end,omitzero"`
}

// showOperation leaves the job ID out.
func showOperation(e idempotency.Entry) shownOperation {
	shown := shownOperation{
		ID: e.ID, State: string(e.State), Started: e.Started.UTC(), Server: e.Server, Tool: e.Tool, Code: e.Code,
		HasKey: e.Key != "", HasJob: e.JobID != "", LeaseEnd: e.LeaseEnd.UTC(),
	}
	switch {
	case e.State == idempotency.Refused:
		// It is over, whatever lease a crashed worker has left on it.
	case e.Running():
		shown.State = shownRunning
	case ledger.IsListed(e):
		shown.State, shown.DoubtID = shownInDoubt, ledger.DoubtID(e.ID)
	}
	return shown
}

// A journalOutput prints as text or as JSON.
type journalOutput struct {
	streams
	asJSON bool
}

func (o journalOutput) printResult(value any, text string) error {
	if o.asJSON {
		return printJSON(o.out, value)
	}
	_, err := fmt.Fprintln(o.out, text)
	return err
}

// printEntries prints the entries that are in a state, or all if that is empty.
func (o journalOutput) printEntries(entries iter.Seq2[idempotency.Entry, error], state string, jobIDs bool) error {
	table := tabwriter.NewWriter(o.out, 0, 0, 2, ' ', 0)
	rows := 0
	for entry, err := range entries {
		if err != nil {
			return errors.Join(err, table.Flush())
		}
		shown := showOperation(entry)
		// A plain call that has been settled is only waiting to be deleted.
		isLeftOver := ledger.IsPlain(entry.ID) && !ledger.IsListed(entry)
		if isLeftOver || state != "" && shown.State != state {
			continue
		}
		if jobIDs {
			shown.JobID = entry.JobID
		}
		if o.asJSON {
			err = printJSON(o.out, shown)
		} else {
			err = shown.printRow(table, rows)
		}
		if err != nil {
			return err
		}
		rows++
	}
	if rows == 0 && !o.asJSON {
		fmt.Fprintln(o.err, "no operations or doubts")
	}
	return table.Flush()
}

// printRow adds the operation to a table that has so many rows.
func (op shownOperation) printRow(table *tabwriter.Writer, rows int) error {
	if rows == 0 {
		fmt.Fprintln(table, "ID\tSTATE\tSTARTED\tSERVER\tTOOL\tCODE\tJOB\tDOUBT")
	}
	job := op.JobID
	if op.HasJob && job == "" {
		job = "yes"
	}
	doubt := op.DoubtID
	if doubt == op.ID {
		doubt = ""
	}
	cells := []string{op.ID, op.State, op.Started.Format(time.RFC3339), op.Server, op.Tool, op.Code, job, doubt}
	for i, cell := range cells {
		cells[i] = tableCell(cell)
	}
	fmt.Fprintln(table, strings.Join(cells, "\t")) // a failure to write shows when it is flushed
	if (rows+1)%rowsPerTable == 0 {
		return table.Flush()
	}
	return nil
}

// tableCell returns text as it is if it is one plain word, and else quoted as in
// Go, so that it can neither steer the terminal nor pass for other cells or rows.
func tableCell(text string) string {
	const empty = "-"
	quoted := strconv.Quote(text)
	isPlainWord := quoted == `"`+text+`"` && !strings.Contains(text, " ") && text != empty
	switch {
	case text == "":
		return empty
	case isPlainWord:
		return text
	default:
		return quoted
	}
}
