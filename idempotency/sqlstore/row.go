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
	idempotency.Entry

	// These stand for the entry's fields of the same names. Zero is no time.
	started, leaseEnd, doubted, lifetime int64
	jobID                                []byte // not text, as the server may have put any bytes in it

	// detailsStarted is what started was when the columns of later versions were written. A worker
	// at version 1 that starts an operation afresh leaves those of the last try behind.
	detailsStarted int64
}

// A column is a name in mcpretry_operations, and a pointer to its field in a row.
type column struct {
	name  string
	field any
}

// columns returns the columns that the given version of the schema has.
func (r *row) columns(version int) []column {
	byVersion := [][]column{{
		{"id", &r.ID},
		{"tool", &r.Tool},
		{"digest", &r.Digest},
		{"idempotency_key", &r.Key},
		{"state", (*string)(&r.State)},
		{"started_us", &r.started},
		{"revision", &r.Revision},
	}, {
		{"server", &r.Server},
		{"job_id", &r.jobID},
		{"code", &r.Code},
		{"lease_end_us", &r.leaseEnd},
		{"leases", &r.Leases},
		{"details_started_us", &r.detailsStarted},
	}, {
		{"address", &r.Address},
		{"doubted_us", &r.doubted},
		{"lifetime_us", &r.lifetime},
		{"notes", &r.Notes},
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
	e.ID = id
	return &row{
		Entry: e, jobID: []byte(e.JobID), started: e.Started.UnixMicro(), detailsStarted: e.Started.UnixMicro(),
		leaseEnd: microsOf(e.LeaseEnd), doubted: microsOf(e.Doubted), lifetime: e.Lifetime.Microseconds(),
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
	e := r.Entry
	e.Started, e.LeaseEnd, e.Doubted = time.UnixMicro(r.started), timeOf(r.leaseEnd), timeOf(r.doubted)
	e.JobID, e.Lifetime = string(r.jobID), time.Duration(r.lifetime)*time.Microsecond
	if r.detailsStarted != r.started {
		return idempotency.Entry{ID: e.ID, Tool: e.Tool, Digest: e.Digest, Key: e.Key, State: e.State, Started: e.Started, Revision: e.Revision}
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
