package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

const postgresConnections = 8

// PostgreSQL's error codes.
const (
	serializationFailure  = "40001"
	deadlockDetected      = "40P01"
	lockNotAvailable      = "55P03"
	insufficientPrivilege = "42501"
	readOnlyTransaction   = "25006"
)

// OpenPostgres opens the journal in a PostgreSQL database, over at most 8
// connections. The connection string is a URL or keyword=value pairs, completed
// from the PG* environment variables. It uses the first journal on the search_path,
// and if there is none creates one in the path's first schema. For a journal of its
// own, give a program a path with no other journal on it.
//
// The store keeps nothing in a session, so it works behind PgBouncer in
// transaction mode, and it works at any default isolation level. A role that may
// not alter an older journal's tables uses them as they are; see
// [Store.SchemaVersion].
func OpenPostgres(ctx context.Context, connString string) (*Store, error) {
	return connectPostgres(ctx, connString, createOrMigrate)
}

// OpenExistingPostgres is like [OpenPostgres], but creates and migrates nothing.
// It fails if the database holds no journal, and uses an older one at its own
// version, so that older programs can still open it.
func OpenExistingPostgres(ctx context.Context, connString string) (*Store, error) {
	return connectPostgres(ctx, connString, useExisting)
}

// OpenPostgresDB is like [OpenPostgres] for a pool of the caller's own. It changes
// none of db's settings, and [Store.Close] leaves db open.
//
// Behind PgBouncer in transaction mode, pgx's driver works as it is. Any other, or
// a wrapper around it, must be set not to prepare statements.
func OpenPostgresDB(ctx context.Context, db *sql.DB) (*Store, error) {
	if db == nil {
		return nil, errors.New("opening the PostgreSQL journal: the database is nil")
	}
	return openPostgres(ctx, &Store{db: db, borrowed: true}, createOrMigrate)
}

func connectPostgres(ctx context.Context, connString string, mode mode) (*Store, error) {
	config, err := pgx.ParseConfig(connString)
	if err != nil {
		// pgx's error quotes the string, and cannot always find the password in it.
		return nil, errors.New("opening the PostgreSQL journal: the connection string is not a valid URL or list of keyword=value pairs, or names a file that cannot be read")
	}
	db := stdlib.OpenDB(*config)
	db.SetMaxOpenConns(postgresConnections)
	db.SetMaxIdleConns(postgresConnections)
	return openPostgres(ctx, &Store{db: db}, mode)
}

func openPostgres(ctx context.Context, store *Store, mode mode) (*Store, error) {
	store.dialect = &dialect{
		// Every worker queues behind a migration that waits for the table, as it
		// would during a backup. So it soon steps aside, and tries again.
		lock:      `SET LOCAL lock_timeout = '500ms'; SELECT pg_advisory_xact_lock(hashtext('mcpretry_schema'))`,
		isolation: sql.LevelReadCommitted,
		// The cache behind to_regclass would miss a table that was made while we waited for the lock.
		hasSchema: `SELECT EXISTS (SELECT FROM pg_tables WHERE tablename = 'mcpretry_schema' AND schemaname = ANY (current_schemas(false)))`,
		byteOrder: `"C"`,
		bytes:     "BYTEA",
		isBusy:    isPostgresBusy,
	}
	if _, isPgx := store.db.Driver().(*stdlib.Driver); isPgx {
		// By default pgx prepares each statement in the session, which a pooler may
		// have swapped for another by the time that it runs.
		store.dialect.driverOptions = []any{pgx.QueryExecModeExec}
	}
	if err := store.open(ctx, mode); err != nil {
		return nil, fmt.Errorf("opening the PostgreSQL journal: %w", err)
	}
	return store, nil
}

// isPostgresBusy covers the loser of a race for a row. Above read committed it
// gets an error, where it would otherwise just have changed nothing.
func isPostgresBusy(err error) bool {
	code := errorCode(err)
	return code == serializationFailure || code == deadlockDetected || code == lockNotAvailable
}

// isForbidden reports whether PostgreSQL would not let this session change a table.
func isForbidden(err error) bool {
	code := errorCode(err)
	return code == insufficientPrivilege || code == readOnlyTransaction
}

// errorCode returns the SQLSTATE of an error from pgx or lib/pq, or "".
func errorCode(err error) string {
	var failure interface{ SQLState() string }
	if !errors.As(err, &failure) {
		return ""
	}
	return failure.SQLState()
}
