package sqlstore_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/idempotency/sqlstore"
)

const century = 100 * 365 * 24 * time.Hour

func readTestdata(t *testing.T, name string) []byte {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// restoreFirstRelease puts a journal that the first release wrote into the empty
// db, and returns the entries that the release read from it.
func restoreFirstRelease(t *testing.T, db database) (entries []idempotency.Entry) {
	listing := "sqlite.jsonl"
	if db.Driver == "sqlite" {
		if err := os.WriteFile(db.Source, readTestdata(t, "sqlite.db"), 0o600); err != nil {
			t.Fatal(err)
		}
	} else {
		listing = "postgres.jsonl"
		_, schema, _ := strings.Cut(db.Source, "search_path=")
		db.exec(t, strings.ReplaceAll(string(readTestdata(t, "postgres.sql")), "public.", schema+"."))
	}
	for line := range bytes.Lines(readTestdata(t, listing)) {
		var read struct {
			idempotency.Entry
			Key string
		}
		if err := json.Unmarshal(line, &read); err != nil {
			t.Fatal(err)
		}
		read.Entry.Key, read.Started = read.Key, time.UnixMicro(read.Started.UnixMicro())
		entries = append(entries, read.Entry)
	}
	return entries
}

func wantEntries(t *testing.T, store *sqlstore.Store, version int, want []idempotency.Entry) {
	t.Helper()
	got, err := store.List(t.Context(), "", 100)
	if !slices.Equal(got, want) || len(got) != 6 || store.SchemaVersion() != version {
		t.Fatalf("List = %v, %v at version %d; want %v at %d", got, err, store.SchemaVersion(), want, version)
	}
}

func TestOpensTheFirstReleasesJournalWhole(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, create func(*testing.T) database) {
		db := create(t)
		entries := restoreFirstRelease(t, db)
		store := db.mustOpen(t)
		wantEntries(t, store, 3, entries)

		journal := &idempotency.Journal{Store: store, ReplayWindow: century}
		args, _ := idempotency.Freeze(json.RawMessage(`{"cents":4200,"lines":[{"a":null,"b":1}],"to":"Zoë"}`))
		unkeyed := map[idempotency.State]error{idempotency.Pending: idempotency.ErrInDoubt, idempotency.Done: idempotency.ErrDone}
		for _, entry := range entries {
			op := idempotency.Operation{ID: entry.ID, Tool: entry.Tool, Digest: args.Digest(entry.Tool, idempotency.KeyArgument), Server: "pay"}
			want := unkeyed[entry.State]
			if entry.Key != "" {
				op.Key, want = idempotency.NewKey(), nil
			}
			claim, err := journal.Begin(t.Context(), op)
			if !errors.Is(err, want) || claim.Entry.Key != entry.Key {
				t.Errorf("Begin on %v = %v; want the stored key and %v", entry, err, want)
			}
			if stored, _ := journal.Get(t.Context(), entry.ID); want == nil && stored.Server != "pay" {
				t.Errorf("%v is bound to %q", entry, stored.Server)
			}
		}
	})
}

func TestOpeningAnExistingJournalChangesNothing(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, create func(*testing.T) database) {
		db := create(t)
		for range 2 { // the second try would find what the first had made
			if _, err := db.openExisting(t.Context()); err == nil {
				t.Fatal("opened a journal that is not there")
			}
		}
		entries := restoreFirstRelease(t, db)
		existing := func(t *testing.T) *sqlstore.Store {
			store, err := db.openExisting(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = store.Close() })
			return store
		}
		wantEntries(t, existing(t), 1, entries)
		wantEntries(t, existing(t), 1, entries)

		journal := &idempotency.Journal{Store: existing(t)}
		op := idempotency.Operation{ID: "new", Tool: "send", Digest: "d", Server: "shop", Lease: true, Notes: "{}"}
		if _, err := journal.Begin(t.Context(), op); err != nil {
			t.Fatal(err)
		}
		if _, err := journal.Begin(t.Context(), op); !errors.Is(err, idempotency.ErrInDoubt) {
			t.Errorf("at the old schema, a second Begin = %v", err)
		}
	})
}

// The statements are the first release's own, prepared before the migration.
func TestFirstReleaseWorkersGoOnThroughTheMigration(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, create func(*testing.T) database) {
		db := create(t)
		restoreFirstRelease(t, db)
		old := db.connect(t)
		insert, err1 := old.Prepare(`INSERT INTO mcpretry_operations (id, tool, digest, idempotency_key, state, started_us, revision)
			VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (id) DO NOTHING`)
		update, err2 := old.Prepare(`UPDATE mcpretry_operations
			SET tool = $2, digest = $3, idempotency_key = $4, state = $5, started_us = $6, revision = $7 WHERE id = $1 AND revision = $8`)
		must := func(_ any, err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		must(nil, errors.Join(err1, err2))
		journal := &idempotency.Journal{Store: db.mustOpen(t)}
		started := time.Now().Add(-time.Hour).UnixMicro()
		must(insert.Exec("op", "charge", "d", "first", "refused", started, "4GFKPRBOWWXFERALXD6SBFTA46"))

		// An old worker joins a new one, whose refusal then must not hold.
		claim, err := journal.Begin(t.Context(), idempotency.Operation{ID: "op", Tool: "charge", Digest: "d", Key: "unused", Server: "pay"})
		must(nil, err)
		must(update.Exec("op", "charge", "d", "first", "pending", started, "BA6Q27P7556YRMSOKA6S3TFYYW", claim.Entry.Revision))
		entry, err := journal.Record(t.Context(), claim, idempotency.Report{State: idempotency.Refused, Code: "busy", JobID: "job"})
		if entry.State != idempotency.Pending || entry.Key != "first" || entry.Server != "pay" {
			t.Fatalf("Record = %v for %q, %v", entry, entry.Server, err)
		}

		// An old worker starts the operation afresh, which must leave no detail behind.
		must(update.Exec("op", "charge", "d", "second", "pending", started+1, "D6NSNWJLVWNZIOCZRT6REWIDXQ", entry.Revision))
		entry, err = journal.Get(t.Context(), "op")
		if entry.Key != "second" || entry.Server+entry.JobID+entry.Code != "" {
			t.Errorf("Get = %v with %q, %q, %q, %v", entry, entry.Server, entry.JobID, entry.Code, err)
		}
	})
}

func TestRoleThatCannotMigrateKeepsWorking(t *testing.T) {
	db, role := createPostgres(t), uniqueName()
	entries := restoreFirstRelease(t, db)
	_, schema, _ := strings.Cut(db.Source, "search_path=")
	db.exec(t, "CREATE ROLE "+role+"; GRANT USAGE ON SCHEMA "+schema+" TO "+role+
		"; GRANT SELECT, INSERT, UPDATE, DELETE ON mcpretry_operations, mcpretry_schema TO "+role)
	t.Cleanup(func() { db.exec(t, "DROP OWNED BY "+role+"; DROP ROLE "+role) })
	limited := database{db.Driver, db.Source + " role=" + role}

	wantEntries(t, limited.mustOpen(t), 1, entries)
	db.mustOpen(t)
	wantEntries(t, limited.mustOpen(t), 3, entries)
}

func TestMigrationBehindABackupHoldsNoWorkerUp(t *testing.T) {
	db := createPostgres(t)
	entries := restoreFirstRelease(t, db)
	worker, err := db.openExisting(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer worker.Close()
	backup, err := db.connect(t).Begin()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = backup.Rollback() }()
	if _, err := backup.Exec(`LOCK mcpretry_operations IN ACCESS SHARE MODE`); err != nil {
		t.Fatal(err)
	}
	migrated := make(chan error, 1)
	go func() {
		store, err := db.open(t.Context())
		if err == nil {
			err = store.Close()
		}
		migrated <- err
	}()
	for waiting := false; !waiting; {
		if err := backup.QueryRow(`SELECT EXISTS (SELECT FROM pg_locks WHERE relation = 'mcpretry_operations'::regclass AND NOT granted)`).Scan(&waiting); err != nil {
			t.Fatal(err)
		}
	}

	wantEntries(t, worker, 1, entries)
	if err := errors.Join(backup.Rollback(), <-migrated); err != nil {
		t.Fatal(err)
	}
	wantEntries(t, db.mustOpen(t), 3, entries)
}
