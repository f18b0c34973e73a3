package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// A dialect is what differs between the databases.
type dialect struct {
	// lock is a statement that makes other openers wait for this transaction.
	// It need do nothing if beginning the transaction does that.
	lock string
	// isolation is a level at which a transaction sees what was committed while
	// it waited for that lock.
	isolation sql.IsolationLevel
	// hasSchema is a query that says whether mcpretry_schema exists.
	hasSchema string
	// byteOrder is the collation that sorts text by its bytes.
	byteOrder string
	// bytes is the type of a column that holds any bytes.
	bytes string
	// driverOptions come before the arguments of every statement.
	driverOptions []any
	// isBusy reports whether a statement failed, with no effect, only because of
	// another process.
	isBusy func(error) bool
	// prepare, if set, readies a database that may be changed.
	prepare func(context.Context, *sql.DB) error
}

// A mode says what opening a database may do to it.
type mode int

const (
	createOrMigrate mode = iota
	useExisting
)

// migrations lists the statement that leads from each schema version to the
// next. A released statement never changes; a new version appends one.
func (d *dialect) migrations() []string {
	return []string{`
		CREATE TABLE mcpretry_operations (
			id              TEXT COLLATE ` + d.byteOrder + ` NOT NULL PRIMARY KEY,
			tool            TEXT NOT NULL,
			digest          TEXT NOT NULL,
			idempotency_key TEXT NOT NULL,
			state           TEXT NOT NULL,
			started_us      BIGINT NOT NULL,
			revision        TEXT NOT NULL
		)`,
		// Workers at an earlier version may still have the database open. The defaults keep
		// their statements working.
		`
		ALTER TABLE mcpretry_operations ADD COLUMN server             TEXT NOT NULL DEFAULT '';
		ALTER TABLE mcpretry_operations ADD COLUMN job_id             ` + d.bytes + `;
		ALTER TABLE mcpretry_operations ADD COLUMN code               TEXT NOT NULL DEFAULT '';
		ALTER TABLE mcpretry_operations ADD COLUMN lease_end_us       BIGINT NOT NULL DEFAULT 0;
		ALTER TABLE mcpretry_operations ADD COLUMN leases             TEXT NOT NULL DEFAULT '';
		ALTER TABLE mcpretry_operations ADD COLUMN details_started_us BIGINT NOT NULL DEFAULT 0`,
		`
		ALTER TABLE mcpretry_operations ADD COLUMN address     TEXT NOT NULL DEFAULT '';
		ALTER TABLE mcpretry_operations ADD COLUMN doubted_us  BIGINT NOT NULL DEFAULT 0;
		ALTER TABLE mcpretry_operations ADD COLUMN lifetime_us BIGINT NOT NULL DEFAULT 0;
		ALTER TABLE mcpretry_operations ADD COLUMN notes       TEXT NOT NULL DEFAULT ''`,
	}
}

// open makes the store ready for use. It closes the store if it fails.
func (s *Store) open(ctx context.Context, mode mode) error {
	s.patience = defaultPatience
	err := s.whileBusy(ctx, func(ctx context.Context) (err error) {
		s.version, err = s.prepareSchema(ctx, mode)
		return err
	})
	if err != nil {
		return errors.Join(err, s.Close())
	}
	s.writeStatements()
	return nil
}

// prepareSchema migrates the tables if it may, and returns their version.
func (s *Store) prepareSchema(ctx context.Context, mode mode) (int, error) {
	if mode == createOrMigrate && s.dialect.prepare != nil {
		if err := s.dialect.prepare(ctx, s.db); err != nil {
			return 0, err
		}
	}
	// Looking first lets a role that may not create tables use existing ones.
	version, err := s.storedVersion(ctx, s.db)
	latest := len(s.dialect.migrations())
	switch {
	case err != nil:
		return 0, err
	case mode == useExisting && version == 0:
		return 0, errors.New("the database holds no mcpretry journal")
	case mode == useExisting || version == latest:
		return version, nil
	}
	err = s.migrate(ctx)
	if version > 0 && isForbidden(err) {
		// An upgrade of mcpretry must not lock out a role that could use the tables.
		return version, nil
	}
	return latest, err
}

func (s *Store) migrate(ctx context.Context) error {
	tx, err := s.db.BeginTx(ctx, &sql.TxOptions{Isolation: s.dialect.isolation})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after Commit

	if _, err := tx.ExecContext(ctx, s.dialect.lock); err != nil {
		return err
	}
	version, err := s.storedVersion(ctx, tx)
	if err != nil {
		return err
	}
	// In PostgreSQL, IF NOT EXISTS looks only in the first schema of the search path. For a journal
	// further along it would make a second table, which would hide every entry.
	if version == 0 {
		if _, err := tx.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS mcpretry_schema (version INTEGER NOT NULL PRIMARY KEY)`); err != nil {
			return err
		}
	}
	for _, migration := range s.dialect.migrations()[version:] {
		if _, err := tx.ExecContext(ctx, migration); err != nil {
			return err
		}
		version++
		if _, err := tx.ExecContext(ctx, `INSERT INTO mcpretry_schema (version) VALUES ($1)`, s.arguments(version)...); err != nil {
			return err
		}
	}
	return tx.Commit()
}

type rowQuerier interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// storedVersion returns the version of the tables, or zero if there are none. A
// version that this package does not know is an error.
func (s *Store) storedVersion(ctx context.Context, db rowQuerier) (int, error) {
	var exists bool
	if err := db.QueryRowContext(ctx, s.dialect.hasSchema, s.arguments()...).Scan(&exists); err != nil || !exists {
		return 0, err
	}
	var version int
	if err := db.QueryRowContext(ctx, `SELECT COALESCE(MAX(version), 0) FROM mcpretry_schema`, s.arguments()...).Scan(&version); err != nil {
		return 0, err
	}
	if latest := len(s.dialect.migrations()); version < 0 || version > latest {
		return 0, fmt.Errorf("it has schema version %d and this mcpretry knows up to %d: upgrade mcpretry", version, latest)
	}
	return version, nil
}
