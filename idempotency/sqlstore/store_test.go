package sqlstore_test

import (
	"context"
	"crypto/rand"
	"database/sql"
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

// postgresVariable holds keyword=value pairs for a database that tests may use.
const postgresVariable = "MCPRETRY_TEST_POSTGRES"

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

func (d database) exec(t *testing.T, statement string) {
	t.Helper()
	db, err := sql.Open(d.Driver, d.Source)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if _, err := db.Exec(statement); err != nil {
		t.Fatal(err)
	}
}

func onEachDatabase(t *testing.T, test func(t *testing.T, create func(*testing.T) database)) {
	t.Run("SQLite", func(t *testing.T) {
		test(t, func(t *testing.T) database { return database{"sqlite", filepath.Join(t.TempDir(), "journal.db")} })
	})
	t.Run("PostgreSQL", func(t *testing.T) {
		server := database{"pgx", os.Getenv(postgresVariable)}
		if server.Source == "" {
			t.Skip(postgresVariable + " is not set")
		}
		test(t, func(t *testing.T) database {
			schema := "test_" + strings.ToLower(rand.Text())
			server.exec(t, "CREATE SCHEMA "+schema)
			t.Cleanup(func() { server.exec(t, "DROP SCHEMA "+schema+" CASCADE") })
			return database{"pgx", server.Source + " search_path=" + schema}
		})
	})
}

func TestConformance(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, create func(*testing.T) database) {
		storetest.Run(t, func(t *testing.T) idempotency.Store { return create(t).mustOpen(t) })
	})
}

// This is what users have stored. It must open in every later release.
func TestOpensSchemaVersion1(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, create func(*testing.T) database) {
		db := create(t)
		db.exec(t, `
			CREATE TABLE mcpretry_schema (version INTEGER NOT NULL PRIMARY KEY);
			INSERT INTO mcpretry_schema VALUES (1);
			CREATE TABLE mcpretry_operations (id TEXT NOT NULL PRIMARY KEY, tool TEXT NOT NULL, digest TEXT NOT NULL,
				idempotency_key TEXT NOT NULL, state TEXT NOT NULL, started_us BIGINT NOT NULL, revision TEXT NOT NULL);
			INSERT INTO mcpretry_operations VALUES ('op', 'charge', 'd', 'k', 'pending', 1800000000000001, 'r')`)
		want := idempotency.Entry{ID: "op", Tool: "charge", Digest: "d", Key: "k", State: idempotency.Pending, Started: time.Unix(1_800_000_000, 1000), Revision: "r"}
		if got, err := db.mustOpen(t).Get(t.Context(), "op"); got != want || err != nil {
			t.Errorf("Get = %v, %v; want %v", got, err, want)
		}
	})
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
	if len(files) != 3 {
		t.Errorf("files = %v; want the database, its log and its index", files)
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
