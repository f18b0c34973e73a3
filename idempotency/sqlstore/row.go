package sqlstore

import (
	"database/sql"
	"slices"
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

	// Schema version 3 added these.
	address, notes    string
	doubted, lifetime int64 // zero for none
}

// A column is a name in mcpretry_operations, and a pointer to its field in a row.
type column struct {
	name  string
	field any
}

// columns returns the columns that the given version of the schema has.
func (r *row) columns(version int) []column {
	byVersion := [][]column{{
		{"id", &r.id},
		{"tool", &r.tool},
		{"digest", &r.digest},
		{"idempotency_key", &r.key},
		{"state", &r.state},
		{"started_us", &r.started},
		{"revision", &r.revision},
	}, {
		{"server", &r.server},
		{"job_id", &r.jobID},
		{"code", &r.code},
		{"lease_end_us", &r.leaseEnd},
		{"leases", &r.leases},
		{"details_started_us", &r.detailsStarted},
	}, {
		{"address", &r.address},
		{"doubted_us", &r.doubted},
		{"lifetime_us", &r.lifetime},
		{"notes", &r.notes},
	}}
	return slices.Concat(byVersion[:version]...)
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
	return &row{
		id: id, tool: e.Tool, digest: e.Digest, key: e.Key, state: string(e.State), revision: e.Revision, started: e.Started.UnixMicro(),
		server: e.Server, code: e.Code, leases: e.Leases, jobID: []byte(e.JobID), leaseEnd: microsOf(e.LeaseEnd), detailsStarted: e.Started.UnixMicro(),
		address: e.Address, notes: e.Notes, doubted: microsOf(e.Doubted), lifetime: e.Lifetime.Microseconds(),
	}
}

func microsOf(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

func timeOf(micros int64) time.Time {
	if micros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros)
}

func (r *row) entry() idempotency.Entry {
	e := idempotency.Entry{
		ID: r.id, Tool: r.tool, Digest: r.digest, Key: r.key,
		State: idempotency.State(r.state), Started: time.UnixMicro(r.started), Revision: r.revision,
	}
	if r.detailsStarted != r.started {
		return e
	}
	e.Server, e.Address, e.JobID, e.Code = r.server, r.address, string(r.jobID), r.code
	e.Leases, e.LeaseEnd, e.Doubted = r.leases, timeOf(r.leaseEnd), timeOf(r.doubted)
	e.Lifetime, e.Notes = time.Duration(r.lifetime)*time.Microsecond, r.notes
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
