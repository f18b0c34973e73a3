package sqlstore_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/idempotency/sqlstore"
)

func addEntries(t testing.TB, store *sqlstore.Store, count int) {
	for range count {
		entry := idempotency.Entry{ID: rand.Text(), Tool: "charge", State: idempotency.Pending, Started: time.Now(), Revision: "1"}
		if won, err := store.Swap(t.Context(), entry.ID, "", &entry); !won {
			t.Errorf("Swap: %v", err)
		}
	}
}

// copyOf copies a database's main file alone. While it is open, that is as a crash would leave it.
func copyOf(t *testing.T, db database) database {
	t.Helper()
	copied := createSQLite(t)
	data, err := os.ReadFile(db.Source)
	if err == nil {
		err = os.WriteFile(copied.Source, data, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return copied
}

func wantCount(t *testing.T, db database, want int) {
	t.Helper()
	if entries, err := db.mustOpen(t).List(t.Context(), "", 1000); len(entries) != want {
		t.Errorf("the journal has %d entries, %v; want %d", len(entries), err, want)
	}
}

func TestTheFileAloneIsTheWholeJournal(t *testing.T) {
	db := createSQLite(t)
	store := db.mustOpen(t)
	for i := range 3 {
		addEntries(t, store, 20)
		wantCount(t, copyOf(t, db), 20*(i+1))
	}
}

func TestJournalLeftInWALMode(t *testing.T) {
	t.Run("opens whole, and is then one file", func(t *testing.T) {
		crashed := createSQLite(t)
		entries := restoreSecondRelease(t, crashed)
		addEntries(t, crashed.mustOpen(t), 1)
		if _, err := os.Stat(crashed.Source + "-wal"); err == nil {
			t.Error("the -wal file is still there")
		}
		wantCount(t, copyOf(t, crashed), len(entries)+1)
	})
	t.Run("is shared with a worker that has it open", func(t *testing.T) {
		db := createSQLite(t)
		entries := restoreSecondRelease(t, db)
		if _, err := db.connect(t).Exec(`UPDATE mcpretry_operations SET tool = tool`); err != nil {
			t.Fatal(err)
		}
		addEntries(t, db.mustOpen(t), 1)
		wantCount(t, copyOf(t, db), len(entries)+1)
	})
	t.Run("is refused without its log", func(t *testing.T) {
		crashed := createSQLite(t)
		restoreSecondRelease(t, crashed)
		partial := copyOf(t, crashed)
		for range 2 { // the first try must not make it look new
			if _, err := partial.open(t.Context()); !strings.Contains(fmt.Sprint(err), "-wal file") {
				t.Fatalf("open = %v", err)
			}
		}
	})
}

func TestJournalBehindLinksIsPrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no file modes")
	}
	t.Chdir(t.TempDir())
	if err := os.MkdirAll("volume/data", 0o700); err != nil {
		t.Fatal(err)
	}
	second, _ := filepath.Abs("data/second")
	for link, target := range map[string]string{"first": second, "data": "volume/data", "volume/data/second": "../journal.db", "loop": "loop"} {
		if err := os.Symlink(target, link); err != nil {
			t.Fatal(err)
		}
	}
	database{"sqlite", "first"}.mustOpen(t)
	for _, name := range []string{"volume/journal.db", "volume/journal.db-journal"} {
		if info, err := os.Stat(name); err != nil || info.Mode() != 0o600 {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
	if _, err := sqlstore.OpenSQLite(t.Context(), "loop"); err == nil {
		t.Error("opened a loop of links")
	}
}

// Each store has a connection of its own, and so contends for the file as a process would.
func BenchmarkSQLiteWrite(b *testing.B) {
	for _, count := range []int{1, 8} {
		b.Run(fmt.Sprint(count, " stores"), func(b *testing.B) {
			path := filepath.Join(b.TempDir(), "journal.db")
			stores := make([]*sqlstore.Store, count)
			for i := range stores {
				store, err := sqlstore.OpenSQLite(b.Context(), path)
				if err != nil {
					b.Fatal(err)
				}
				defer store.Close()
				stores[i] = store
			}
			b.ResetTimer()
			var writers sync.WaitGroup
			for i, store := range stores {
				writers.Go(func() { addEntries(b, store, (b.N+i)/count) })
			}
			writers.Wait()
		})
	}
}
