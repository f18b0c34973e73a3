// Package sqlstore keeps an [idempotency.Journal] in a database: SQLite for one
// machine, PostgreSQL for a fleet. Any number of processes may share either.
//
// Opening a store creates two tables, mcpretry_operations and mcpretry_schema,
// if they are missing.
package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/mcpretry/mcpretry/idempotency"
)

const selectEntries = `SELECT id, tool, digest, idempotency_key, state, started_us, revision,
	server, job_id, code, lease_end_us, leases, details_started_us FROM mcpretry_operations `

// A Store is an [idempotency.Store] in a database. It is safe for concurrent
// use. Get one from [OpenSQLite] or [OpenPostgres].
type Store struct {
	db *sql.DB
}

// Get implements [idempotency.Store].
func (s *Store) Get(ctx context.Context, id string) (idempotency.Entry, error) {
	entries, err := s.query(ctx, selectEntries+`WHERE id = $1`, id)
	if len(entries) == 0 {
		return idempotency.Entry{}, err
	}
	return entries[0], nil
}

// List implements [idempotency.Store].
func (s *Store) List(ctx context.Context, after string, limit int) ([]idempotency.Entry, error) {
	return s.query(ctx, selectEntries+`WHERE id > $1 ORDER BY id LIMIT $2`, after, max(0, limit))
}

// Swap implements [idempotency.Store]. Each case is one statement, so it is
// atomic at any isolation level.
func (s *Store) Swap(ctx context.Context, id, revision string, next *idempotency.Entry) (bool, error) {
	if next == nil {
		return s.changeOne(ctx, `DELETE FROM mcpretry_operations WHERE id = $1 AND revision = $2`, id, revision)
	}
	var leaseEnd int64
	if !next.LeaseEnd.IsZero() {
		leaseEnd = next.LeaseEnd.UnixMicro()
	}
	values := []any{
		id, next.Tool, next.Digest, next.Key, string(next.State), next.Started.UnixMicro(), next.Revision,
		next.Server, []byte(next.JobID), next.Code, leaseEnd, next.Leases,
	}
	if revision == "" {
		return s.changeOne(ctx, `
			INSERT INTO mcpretry_operations (id, tool, digest, idempotency_key, state, started_us, revision,
				server, job_id, code, lease_end_us, leases, details_started_us)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $6) ON CONFLICT (id) DO NOTHING`, values...)
	}
	return s.changeOne(ctx, `
		UPDATE mcpretry_operations
		SET tool = $2, digest = $3, idempotency_key = $4, state = $5, started_us = $6, revision = $7,
			server = $8, job_id = $9, code = $10, lease_end_us = $11, leases = $12, details_started_us = $6
		WHERE id = $1 AND revision = $13`, append(values, revision)...)
}

// Close closes the store's connections.
func (s *Store) Close() error {
	return s.db.Close()
}

func (s *Store) changeOne(ctx context.Context, statement string, args ...any) (changed bool, err error) {
	err = whileLocked(ctx, func() error {
		result, err := s.db.ExecContext(ctx, statement, args...)
		if err != nil {
			return err
		}
		rows, err := result.RowsAffected()
		changed = rows == 1
		return err
	})
	return changed, err
}

func (s *Store) query(ctx context.Context, statement string, args ...any) (entries []idempotency.Entry, err error) {
	err = whileLocked(ctx, func() error {
		rows, err := s.db.QueryContext(ctx, statement, args...)
		if err != nil {
			return err
		}
		entries, err = scanEntries(rows)
		return errors.Join(err, rows.Close())
	})
	return entries, err
}

func scanEntries(rows *sql.Rows) ([]idempotency.Entry, error) {
	var entries []idempotency.Entry
	for rows.Next() {
		var e idempotency.Entry
		var started, leaseEnd, detailsStarted int64
		var jobID []byte
		if err := rows.Scan(&e.ID, &e.Tool, &e.Digest, &e.Key, &e.State, &started, &e.Revision, &e.Server, &jobID, &e.Code, &leaseEnd, &e.Leases, &detailsStarted); err != nil {
			return nil, err
		}
		e.Started = time.UnixMicro(started)
		e.JobID = string(jobID)
		if leaseEnd != 0 {
			e.LeaseEnd = time.UnixMicro(leaseEnd)
		}
		if detailsStarted != started {
			e.Server, e.JobID, e.Code, e.LeaseEnd, e.Leases = "", "", "", time.Time{}, ""
		}
		entries = append(entries, e)
	}
	return entries, rows.Err()
}
