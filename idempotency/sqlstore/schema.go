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
	// It is empty if beginning the transaction does that.
	lock string
	// byteOrder is the collation that sorts text by its bytes.
	byteOrder string
	// bytes is the type of a column that holds any bytes.
	bytes string
}

// migrations lists the statement that leads from each schema version to the
// next. A released statement never changes; a new version appends one.
func (d dialect) migrations() []string {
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
		// Workers at version 1 may still have the database open. The defaults keep
		// their statements working.
		`
		ALTER TABLE mcpretry_operations ADD COLUMN server             TEXT NOT NULL DEFAULT '';
		ALTER TABLE mcpretry_operations ADD COLUMN job_id             ` + d.bytes + `;
		ALTER TABLE mcpretry_operations ADD COLUMN code               TEXT NOT NULL DEFAULT '';
		ALTER TABLE mcpretry_operations ADD COLUMN lease_end_us       BIGINT NOT NULL DEFAULT 0;
		ALTER TABLE mcpretry_operations ADD COLUMN leases             TEXT NOT NULL DEFAULT '';
		ALTER TABLE mcpretry_operations ADD COLUMN details_started_us BIGINT NOT NULL DEFAULT 0`,
	}
}

// open brings db to the current schema. It closes db if it fails.
func (d dialect) open(ctx context.Context, db *sql.DB) (*Store, error) {
	// Looking first lets a role that may not create tables use existing ones.
	if version, err := schemaVersion(ctx, db); err == nil && version == len(d.migrations()) {
		return &Store{db}, nil
	}
	if err := whileLocked(ctx, func() error { return d.migrate(ctx, db) }); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &Store{db}, nil
}

func (d dialect) migrate(ctx context.Context, db *sql.DB) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after Commit

	if _, err := tx.ExecContext(ctx, d.lock+`CREATE TABLE IF NOT EXISTS mcpretry_schema (version INTEGER NOT NULL PRIMARY KEY)`); err != nil {
		return err
	}
	version, err := schemaVersion(ctx, tx)
	if err != nil {
		return err
	}
	migrations := d.migrations()
	if version < 0 || version > len(migrations) {
		return fmt.Errorf("it has schema version %d and this mcpretry knows up to %d: upgrade mcpretry", version, len(migrations))
	}
	for ; version < len(migrations); version++ {
		if _, err := tx.ExecContext(ctx, migrations[version]); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `INSERT INTO mcpretry_schema (version) VALUES ($1)`, version+1); err != nil {
			return err
		}
	}
	return tx.Commit()
}

type rowQuerier interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

func schemaVersion(ctx context.Context, db rowQuerier) (version int, err error) {
	err = db.QueryRowContext(ctx, `SELECT COALESCE(MAX(version), 0) FROM mcpretry_schema`).Scan(&version)
	return version, err
}
