package main

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/mcpretry/mcpretry/idempotency"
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
	case e.State == idempotency.Pending:
		shown.State = shownInDoubt
	}
	return shown
}

// A journalOutput prints as text or as JSON.
type journalOutput struct {
	streams
	asJSON bool

	table *tabwriter.Writer // nil before the first row
	rows  int
}

func (o *journalOutput) printResult(value any, text string) error {
	if o.asJSON {
		return o.printJSON(value)
	}
	_, err := fmt.Fprintln(o.out, text)
	return err
}

func (o *journalOutput) printJSON(value any) error {
	text, err := json.Marshal(value)
	if err == nil {
		_, err = fmt.Fprintln(o.out, escapeControls(string(text)))
	}
	return err
}

func (o *journalOutput) printOperation(op shownOperation) error {
	if o.asJSON {
		return o.printJSON(op)
	}
	if o.table == nil {
		o.table = tabwriter.NewWriter(o.out, 0, 0, 2, ' ', 0)
		fmt.Fprintln(o.table, "ID\tSTATE\tSTARTED\tSERVER\tTOOL\tCODE\tJOB")
	}
	job := op.JobID
	if op.HasJob && job == "" {
		job = "yes"
	}
	cells := []string{op.ID, op.State, op.Started.Format(time.RFC3339), op.Server, op.Tool, op.Code, job}
	for i, cell := range cells {
		cells[i] = tableCell(cell)
	}
	fmt.Fprintln(o.table, strings.Join(cells, "\t")) // a failure to write shows when it is flushed
	o.rows++
	if o.rows%rowsPerTable == 0 {
		return o.flushTable()
	}
	return nil
}

func (o *journalOutput) flushTable() error {
	if o.table == nil {
		return nil
	}
	return o.table.Flush()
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
