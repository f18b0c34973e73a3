package sqlstore

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

const postgresConnections = 8

// OpenPostgres opens the journal in a PostgreSQL database, over at most 8
// connections. The connection string is a URL or keyword=value pairs, completed
// from the PG* environment variables. The tables go in the first schema of the
// search_path.
func OpenPostgres(ctx context.Context, connString string) (*Store, error) {
	config, err := pgx.ParseConfig(connString)
	if err != nil {
		// pgx's error quotes the string, and cannot always find the password in it.
		return nil, errors.New("opening the PostgreSQL journal: the connection string is not a valid URL or list of keyword=value pairs, or names a file that cannot be read")
	}
	db := stdlib.OpenDB(*config)
	db.SetMaxOpenConns(postgresConnections)
	db.SetMaxIdleConns(postgresConnections)
	store, err := dialect{
		lock:      `SELECT pg_advisory_xact_lock(hashtext('mcpretry_schema')); `,
		byteOrder: `"C"`,
		bytes:     "BYTEA",
	}.open(ctx, db)
	if err != nil {
		return nil, fmt.Errorf("opening the PostgreSQL journal: %w", err)
	}
	return store, nil
}
