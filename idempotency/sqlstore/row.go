package sqlstore

import (
	"database/sql"
	"time"

	"github.com/mcpretry/mcpretry/idempotency"
)

// A row is an entry as mcpretry_operations holds it. Times are microseconds since
// 1970.
type row struct {
	id, tool, digest, key, state, revision string
	started                                int64

	// The details, which schema version 2 added.
	server, code, leases string
	jobID                []byte // not text, as the server may have put any bytes in it
	leaseEnd             int64  // zero for none
	// detailsStarted is what started was when the details were written. A worker at
	// version 1 that starts an operation afresh leaves the last try's details behind.
	detailsStarted int64
}

// A column is a name in mcpretry_operations, and a pointer to its field in a row.
type column struct {
	name  string
	field any
}

// columns returns the columns that the given version of the schema has.
func (r *row) columns(version int) []column {
	columns := []column{
		{"id", &r.id},
		{"tool", &r.tool},
		{"digest", &r.digest},
		{"idempotency_key", &r.key},
		{"state", &r.state},
		{"started_us", &r.started},
		{"revision", &r.revision},
	}
	if version == 1 {
		return columns
	}
	return append(columns, []column{
		{"server", &r.server},
		{"job_id", &r.jobID},
		{"code", &r.code},
		{"lease_end_us", &r.leaseEnd},
		{"leases", &r.leases},
		{"details_started_us", &r.detailsStarted},
	}...)
}

// fields returns pointers to the row's fields, to scan into or to pass as arguments.
func (r *row) fields(version int) []any {
	var fields []any
	for _, c := range r.columns(version) {
		fields = append(fields, c.field)
	}
	return fields
}

func newRow(id string, e idempotency.Entry) *row {
	r := &row{
		id: id, tool: e.Tool, digest: e.Digest, key: e.Key, state: string(e.State), revision: e.Revision, started: e.Started.UnixMicro(),
		server: e.Server, code: e.Code, leases: e.Leases, jobID: []byte(e.JobID), detailsStarted: e.Started.UnixMicro(),
	}
	if !e.LeaseEnd.IsZero() {
		r.leaseEnd = e.LeaseEnd.UnixMicro()
	}
	return r
}

func (r *row) entry() idempotency.Entry {
	e := idempotency.Entry{
		ID: r.id, Tool: r.tool, Digest: r.digest, Key: r.key,
		State: idempotency.State(r.state), Started: time.UnixMicro(r.started), Revision: r.revision,
	}
	if r.detailsStarted != r.started {
		return e
	}
	e.Server, e.JobID, e.Code, e.Leases = r.server, string(r.jobID), r.code, r.leases
	if r.leaseEnd != 0 {
		e.LeaseEnd = time.UnixMicro(r.leaseEnd)
	}
	return e
}

func scanEntries(rows *sql.Rows, version int) ([]idempotency.Entry, error) {
	var entries []idempotency.Entry
	var r row
	fields := r.fields(version)
	for rows.Next() {
		if err := rows.Scan(fields...); err != nil {
			return nil, err
		}
		entries = append(entries, r.entry())
	}
	return entries, rows.Err()
}
