package sqlstore_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/idempotency/sqlstore"
	"github.com/mcpretry/mcpretry/idempotency/storetest"
)

// These variables hold keyword=value pairs for a database that tests may use, and
// for a PgBouncer in front of it. The script .ci/with-postgres sets them.
const (
	postgresVariable  = "MCPRETRY_TEST_POSTGRES"
	pgBouncerVariable = "MCPRETRY_TEST_PGBOUNCER"
)

// A database is an empty one of a test's own.
type database struct{ Driver, Source string }

func (d database) open(ctx context.Context) (*sqlstore.Store, error) {
	if d.Driver == "sqlite" {
		return sqlstore.OpenSQLite(ctx, d.Source)
	}
	return sqlstore.OpenPostgres(ctx, d.Source)
}

func (d database) mustOpen(t *testing.T) *sqlstore.Store {
	t.Helper()
	store, err := d.open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func (d database) openExisting(ctx context.Context) (*sqlstore.Store, error) {
	if d.Driver == "sqlite" {
		return sqlstore.OpenExistingSQLite(ctx, d.Source)
	}
	return sqlstore.OpenExistingPostgres(ctx, d.Source)
}

func (d database) connect(t *testing.T) *sql.DB {
	t.Helper()
	db, err := sql.Open(d.Driver, d.Source)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func (d database) exec(t *testing.T, statement string) {
	t.Helper()
	db := d.connect(t)
	defer db.Close()
	if _, err := db.Exec(statement); err != nil {
		t.Fatal(err)
	}
}

// server returns the PostgreSQL that a variable names, or skips the test.
func server(t *testing.T, variable string) database {
	if os.Getenv(variable) == "" {
		t.Skip(variable + " is not set")
	}
	return database{"pgx", os.Getenv(variable)}
}

func uniqueName() string { return "test_" + strings.ToLower(rand.Text()) }

func createSQLite(t *testing.T) database {
	return database{"sqlite", filepath.Join(t.TempDir(), "journal.db")}
}

func createPostgres(t *testing.T) database {
	postgres, schema := server(t, postgresVariable), uniqueName()
	postgres.exec(t, "CREATE SCHEMA "+schema)
	t.Cleanup(func() { postgres.exec(t, "DROP SCHEMA "+schema+" CASCADE") })
	return database{"pgx", postgres.Source + " search_path=" + schema}
}

func onEachDatabase(t *testing.T, test func(t *testing.T, create func(*testing.T) database)) {
	t.Run("SQLite", func(t *testing.T) { test(t, createSQLite) })
	t.Run("PostgreSQL", func(t *testing.T) {
		server(t, postgresVariable)
		test(t, createPostgres)
	})
}

func TestConformance(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, create func(*testing.T) database) {
		open := func(t *testing.T) idempotency.Store { return create(t).mustOpen(t) }
		storetest.Run(t, open)
	})
}

func TestWaitsForALockAreBounded(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, create func(*testing.T) database) {
		db := create(t)
		store := db.mustOpen(t)
		journal := &idempotency.Journal{Store: store}
		op := idempotency.Operation{ID: "op", Tool: "charge", Key: "key"}
		if _, err := journal.Begin(t.Context(), op); err != nil {
			t.Fatal(err)
		}
		locker, err := db.connect(t).Begin()
		if err != nil {
			t.Fatal(err)
		}
		if _, err := locker.Exec(`UPDATE mcpretry_operations SET tool = tool`); err != nil {
			t.Fatal(err)
		}

		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		if _, err := journal.Begin(ctx, op); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Begin with a deadline = %v", err)
		}
		store.SetPatience(100 * time.Millisecond)
		if _, err := journal.Begin(t.Context(), op); !strings.Contains(fmt.Sprint(err), "stayed locked") {
			t.Errorf("Begin with no deadline = %v", err)
		}

		store.SetPatience(time.Minute)
		time.AfterFunc(100*time.Millisecond, func() { _ = locker.Rollback() })
		if _, err := journal.Begin(t.Context(), op); err != nil {
			t.Errorf("Begin behind a lock that ends = %v", err)
		}
	})
}

func TestSQLiteSyncsFully(t *testing.T) {
	db := createSQLite(t)
	created := db.mustOpen(t)
	existing, err := db.openExisting(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer existing.Close()
	for _, store := range []*sqlstore.Store{created, existing} {
		for pragma, want := range map[string]string{"synchronous": "3", "fullfsync": "1"} {
			var got string
			if err := store.DB().QueryRow("PRAGMA " + pragma).Scan(&got); got != want {
				t.Errorf("%s = %q, %v; want %s", pragma, got, err, want)
			}
		}
	}
}

func TestRefusesANewerSchema(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, create func(*testing.T) database) {
		db := create(t)
		db.mustOpen(t)
		db.exec(t, `INSERT INTO mcpretry_schema VALUES (99)`)
		if _, err := db.open(t.Context()); err == nil || !strings.Contains(err.Error(), "schema version 99") {
			t.Errorf("open = %v", err)
		}
	})
}

func TestSQLiteFilesArePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no file modes")
	}
	dir := t.TempDir()
	database{"sqlite", filepath.Join(dir, "é ?#%20.db")}.mustOpen(t)
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		if info, _ := file.Info(); info.Mode() != 0o600 || !strings.HasPrefix(file.Name(), "é ?#%20.db") {
			t.Errorf("%s has mode %v", file.Name(), info.Mode())
		}
	}
	if len(files) != 2 {
		t.Errorf("files = %v; want the database and its rollback journal", files)
	}
}

func TestBadSourcesNameTheCause(t *testing.T) {
	notes := filepath.Join(t.TempDir(), "notes.txt")
	text := strings.Repeat("not a database\n", 100)
	if err := os.WriteFile(notes, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	for db, want := range map[database]string{
		{"sqlite", notes}: "not a database",
		{"sqlite", ""}:    "name of a file",
		{"sqlite", filepath.Join(t.TempDir(), "absent", "j.db")}: "absent",
		{"pgx", "postgres://app:hunter2@[bad"}:                   "connection string",
	} {
		if _, err := db.open(t.Context()); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("open(%v) = %v; want %q", db, err, want)
		}
	}
	if after, _ := os.ReadFile(notes); string(after) != text {
		t.Error("the file that was no database was changed")
	}
}
