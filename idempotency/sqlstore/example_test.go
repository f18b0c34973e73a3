package sqlstore_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/idempotency/sqlstore"
)

func ExampleOpenSQLite() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)

	for _, key := range []string{"first-life", "second-life"} {
		store, err := sqlstore.OpenSQLite(ctx, filepath.Join(dir, "journal.db"))
		if err != nil {
			log.Print(err)
			return
		}
		journal := &idempotency.Journal{Store: store}
		claim, err := journal.Begin(ctx, idempotency.Operation{ID: "order-1042", Tool: "charge", Key: key})
		fmt.Println(claim.Entry.Key, err, store.Close())
	}
	// Output:
	// first-life <nil> <nil>
	// first-life <nil> <nil>
}

// This example needs a database, so it is compiled but not run.
func ExampleOpenPostgres() {
	ctx := context.Background()
	store, err := sqlstore.OpenPostgres(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	for entry, err := range (&idempotency.Journal{Store: store}).List(ctx) {
		fmt.Println(entry, err)
	}
}

// This example needs a database, so it is compiled but not run.
func ExampleOpenPostgresDB() {
	ctx := context.Background()
	db, err := sql.Open("pgx", os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	store, err := sqlstore.OpenPostgresDB(ctx, db)
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(store.SchemaVersion())
}

func ExampleOpenExistingSQLite() {
	_, err := sqlstore.OpenExistingSQLite(context.Background(), "misspelt.db")
	fmt.Println(errors.Is(err, fs.ErrNotExist))
	// Output: true
}
