// Package sqljournal opens the journal that a config file names. It is apart from package
// config so that a program without a journal compiles no database driver.
package sqljournal

import (
	"context"
	"fmt"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/idempotency/sqlstore"
)

// Open opens or creates a journal in SQLite or PostgreSQL. It suits config.Options.OpenJournal.
func Open(ctx context.Context, kind, address string) (idempotency.Store, error) {
	var store *sqlstore.Store
	var err error
	switch kind {
	case "sqlite":
		store, err = sqlstore.OpenSQLite(ctx, address)
	case "postgres":
		store, err = sqlstore.OpenPostgres(ctx, address)
	default:
		err = fmt.Errorf("unknown kind of journal %q; want sqlite or postgres", kind)
	}
	if err != nil {
		return nil, err // a nil *sqlstore.Store would make a store that is not nil
	}
	return store, nil
}
