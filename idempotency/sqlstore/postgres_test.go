package sqlstore_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/idempotency/sqlstore"
	"github.com/mcpretry/mcpretry/idempotency/storetest"
)

// createBehindPgBouncer makes a whole database, as PgBouncer passes on no search_path.
func createBehindPgBouncer(t *testing.T) database {
	postgres, pgBouncer, name := server(t, postgresVariable), server(t, pgBouncerVariable), uniqueName()
	postgres.exec(t, "CREATE DATABASE "+name)
	t.Cleanup(func() { postgres.exec(t, "DROP DATABASE "+name+" WITH (FORCE)") })
	return database{"pgx", pgBouncer.Source + " dbname=" + name}
}

func createWithIsolation(level string) func(*testing.T) database {
	return func(t *testing.T) database {
		db := createPostgres(t)
		db.Source += " default_transaction_isolation='" + level + "'"
		return db
	}
}

// Eight workers start at once on an empty database, half of them with pools of
// their own, and all claim and finish the same 50 operations.
func TestEveryClaimSucceedsInEachSetUp(t *testing.T) {
	const workers, operations = 8, 50
	for name, create := range map[string]func(*testing.T) database{
		"PgBouncer":       createBehindPgBouncer,
		"repeatable read": createWithIsolation("repeatable read"),
		"serializable":    createWithIsolation("serializable"),
	} {
		t.Run(name, func(t *testing.T) {
			db := create(t)
			var keys sync.Map
			work := func(store *sqlstore.Store, err error) {
				if err != nil {
					t.Errorf("open: %v", err)
					return
				}
				defer store.Close()
				journal := &idempotency.Journal{Store: store}
				for i := range operations {
					claim, err := journal.Begin(t.Context(), idempotency.Operation{ID: fmt.Sprint(i), Tool: "charge", Key: idempotency.NewKey(), Server: "pay", Lease: true})
					if key, _ := keys.LoadOrStore(i, claim.Entry.Key); key != claim.Entry.Key || err != nil {
						t.Errorf("operation %d got a second key, or failed: %v", i, err)
						return
					}
					if entry, err := journal.Record(t.Context(), claim, idempotency.Report{State: idempotency.Done, JobID: "job"}); entry.JobID != "job" {
						t.Errorf("Record = %v, %v", entry, err)
					}
				}
			}
			var racers sync.WaitGroup
			for range workers / 2 {
				pool := db.connect(t)
				racers.Go(func() { work(db.open(t.Context())) })
				racers.Go(func() { work(sqlstore.OpenPostgresDB(t.Context(), pool)) })
			}
			racers.Wait()

			emptied := func(t *testing.T) idempotency.Store {
				db.exec(t, `DELETE FROM mcpretry_operations`)
				return db.mustOpen(t)
			}
			storetest.Run(t, emptied)
		})
	}
}

func TestTheCallersPoolStaysOpen(t *testing.T) {
	db := createPostgres(t)
	pool := db.connect(t)
	pool.SetMaxOpenConns(1)
	store, err := sqlstore.OpenPostgresDB(t.Context(), pool)
	if err != nil {
		t.Fatal(err)
	}
	if err := store.Close(); err != nil {
		t.Fatal(err)
	}
	db.exec(t, `INSERT INTO mcpretry_schema VALUES (99)`)
	if _, err := sqlstore.OpenPostgresDB(t.Context(), pool); err == nil {
		t.Error("opened a newer schema")
	}
	var timeout string
	if err := pool.QueryRow(`SHOW lock_timeout`).Scan(&timeout); timeout != "0" || pool.Stats().MaxOpenConnections != 1 {
		t.Errorf("the pool was closed or changed: lock_timeout is %q, %v", timeout, err)
	}
}

func TestNilPoolIsAnError(t *testing.T) {
	if _, err := sqlstore.OpenPostgresDB(t.Context(), nil); err == nil {
		t.Error("opened a nil database")
	}
}

func TestJournalFurtherAlongTheSearchPathIsMigratedInPlace(t *testing.T) {
	shared, own := createPostgres(t), createPostgres(t)
	entries := restoreFirstRelease(t, shared)
	_, schema, _ := strings.Cut(shared.Source, "search_path=")

	store := database{own.Driver, own.Source + "," + schema}.mustOpen(t)
	if got, err := store.List(t.Context(), "", 100); !slices.Equal(got, entries) {
		t.Errorf("List = %v, %v; want %v", got, err, entries)
	}
	if _, err := own.openExisting(t.Context()); err == nil {
		t.Error("a second journal was made in the first schema")
	}
}
