// Package sqlstore keeps an [idempotency.Journal] in a database: SQLite for one
// machine, PostgreSQL for a fleet. Any number of processes may share either.
//
// A journal is two tables, mcpretry_operations and mcpretry_schema. [OpenSQLite],
// [OpenPostgres] and [OpenPostgresDB] create them, or migrate them to the current
// schema. [OpenExistingSQLite] and [OpenExistingPostgres] do neither.
//
// A migration only adds columns, in one transaction, so older workers that have the
// database open go on working. They cannot open it again. On PostgreSQL it steps
// aside for workers while a backup or a long transaction holds the table.
//
// Every use of the database ends with its context, or else after 30 seconds.
package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpretry/mcpretry/idempotency"
)

// A Store is an [idempotency.Store] in a database. It is safe for concurrent
// use. Get one from [OpenSQLite] or [OpenPostgres].
type Store struct {
	db       *sql.DB
	borrowed bool // db is the caller's to close
	dialect  *dialect
	patience time.Duration // bounds each use of db

	version                    int // of the schema
	selectAll, insert, replace string
}

// writeStatements writes them for the store's version of the schema.
func (s *Store) writeStatements() {
	var names, places []string
	for i, c := range new(row).columns(s.version) {
		names = append(names, c.name)
		places = append(places, fmt.Sprint("$", i+1))
	}
	columns, values := strings.Join(names, ", "), strings.Join(places, ", ")
	// The first column is the ID, which an update leaves alone.
	otherColumns, otherValues := strings.Join(names[1:], ", "), strings.Join(places[1:], ", ")

	s.selectAll = fmt.Sprintf(`SELECT %s FROM mcpretry_operations `, columns)
	s.insert = fmt.Sprintf(`INSERT INTO mcpretry_operations (%s) VALUES (%s) ON CONFLICT (id) DO NOTHING`, columns, values)
	s.replace = fmt.Sprintf(`UPDATE mcpretry_operations SET (%s) = (%s) WHERE id = $1 AND revision = $%d`, otherColumns, otherValues, len(names)+1)
}

// SchemaVersion returns the version of the schema that the store uses, which is
// the one that the tables had once it was opened. At an earlier version than the
// latest, it keeps only the fields of an entry that there were then.
func (s *Store) SchemaVersion() int {
	return s.version
}

// Get implements [idempotency.Store].
func (s *Store) Get(ctx context.Context, id string) (idempotency.Entry, error) {
	entries, err := s.query(ctx, s.selectAll+`WHERE id = $1`, id)
	if err != nil || len(entries) == 0 {
		return idempotency.Entry{}, err
	}
	return entries[0], nil
}

// List implements [idempotency.Store].
func (s *Store) List(ctx context.Context, after string, limit int) ([]idempotency.Entry, error) {
	return s.query(ctx, s.selectAll+`WHERE id > $1 ORDER BY id LIMIT $2`, after, max(0, limit))
}

// Swap implements [idempotency.Store]. Each case is one statement, so it is
// atomic at any isolation level.
func (s *Store) Swap(ctx context.Context, id, revision string, next *idempotency.Entry) (bool, error) {
	if next == nil {
		return s.changeOne(ctx, `DELETE FROM mcpretry_operations WHERE id = $1 AND revision = $2`, id, revision)
	}
	values := newRow(id, *next).fields(s.version)
	if revision == "" {
		return s.changeOne(ctx, s.insert, values...)
	}
	return s.changeOne(ctx, s.replace, append(values, revision)...)
}

// Close closes the store's connections. It leaves a database that was given to
// [OpenPostgresDB] open.
func (s *Store) Close() error {
	if s.borrowed {
		return nil
	}
	return s.db.Close()
}

func (s *Store) changeOne(ctx context.Context, statement string, args ...any) (changed bool, err error) {
	err = s.whileBusy(ctx, func(ctx context.Context) error {
		result, err := s.db.ExecContext(ctx, statement, s.arguments(args...)...)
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
	err = s.whileBusy(ctx, func(ctx context.Context) error {
		rows, err := s.db.QueryContext(ctx, statement, s.arguments(args...)...)
		if err != nil {
			return err
		}
		entries, err = scanEntries(rows, s.version)
		return errors.Join(err, rows.Close())
	})
	return entries, err
}

// arguments returns what the driver is to be given with a statement.
func (s *Store) arguments(args ...any) []any {
	return slices.Concat(s.dialect.driverOptions, args)
}
