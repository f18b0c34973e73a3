package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// sqliteSettings sync each commit, because a key must outlive a power cut. On macOS only
// fullfsync gets it past the drive's cache; elsewhere that does nothing. The checkpoint is for a
// file that is still in WAL mode; see leaveWAL.
const sqliteSettings = "mode=rw&_txlock=immediate&_pragma=busy_timeout(50)" +
	"&_pragma=synchronous(EXTRA)&_pragma=fullfsync(ON)&_pragma=wal_autocheckpoint(1)"

// OpenSQLite opens the journal in the file at path, which must be on a local disk. It creates a
// missing file with mode 0600, as the keys in it are secrets.
//
// Every write is in that one file by the time that it returns, so a copy that is taken while
// nothing writes is the whole journal. After a crash, copy the -journal file beside it too: SQLite
// needs that to undo a write that was cut short.
func OpenSQLite(ctx context.Context, path string) (*Store, error) {
	return openSQLite(ctx, path, createOrMigrate)
}

// OpenExistingSQLite is like [OpenSQLite], but creates and migrates nothing. It
// fails if the file holds no journal, and uses an older one at its own version,
// so that older programs can still open it.
func OpenExistingSQLite(ctx context.Context, path string) (*Store, error) {
	return openSQLite(ctx, path, useExisting)
}

func openSQLite(ctx context.Context, path string, mode mode) (*Store, error) {
	db, err := connectSQLite(path, mode)
	store := &Store{db: db, dialect: &dialect{
		lock:      `SELECT 1`,
		hasSchema: `SELECT EXISTS (SELECT 1 FROM sqlite_master WHERE name = 'mcpretry_schema')`,
		byteOrder: "BINARY",
		bytes:     "BLOB",
		isBusy:    isSQLiteBusy,
		prepare:   leaveWAL,
	}}
	if err == nil {
		err = store.open(ctx, mode)
	}
	if err != nil {
		return nil, fmt.Errorf("opening the journal %q: %w", path, err)
	}
	return store, nil
}

func connectSQLite(path string, mode mode) (*sql.DB, error) {
	if path == "" || path == ":memory:" {
		return nil, errors.New("it needs the name of a file")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if mode == useExisting {
		err = checkIsFile(path)
	} else {
		err = createPrivate(path, maxLinks)
	}
	if err != nil {
		return nil, err
	}
	source := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: sqliteSettings}
	db, err := sql.Open("sqlite", source.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1) // SQLite has one writer, and queueing here beats polling its lock
	return db, nil
}

// leaveWAL has SQLite write into the file itself. In WAL mode, which earlier releases set, the
// latest writes are only in a second file, and nothing in the first shows that they are missing.
func leaveWAL(ctx context.Context, db *sql.DB) error {
	var inWAL, isEmpty bool
	const query = `SELECT journal_mode = 'wal', NOT EXISTS (SELECT 1 FROM sqlite_master) FROM pragma_journal_mode`
	if err := db.QueryRowContext(ctx, query).Scan(&inWAL, &isEmpty); err != nil {
		return err
	}
	if inWAL && isEmpty {
		return errors.New("its entries were in a -wal file, which is not beside it; put that back, or delete this file to start an empty journal")
	}
	// Of the modes that write in place, this one syncs least. A connection that replaces this one
	// has SQLite's default, which is slower and as safe.
	_, err := db.ExecContext(ctx, `PRAGMA journal_mode = PERSIST`)
	if inWAL && isSQLiteBusy(err) {
		// The mode cannot change while another process has the file open, so a later start will do it.
		return nil
	}
	return err
}

// checkIsFile names the causes that SQLite reports only as "unable to open".
func checkIsFile(path string) error {
	info, err := os.Stat(path)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err // the caller names the path
	}
	if err == nil && !info.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}
	return err
}

// maxLinks ends a loop of symbolic links, which SQLite then reports.
const maxLinks = 40

// createPrivate creates the file if it is missing; SQLite gives the files that it keeps beside it
// the same mode. It never opens an existing file, because closing one drops every POSIX lock that
// the process holds on it.
func createPrivate(path string, linksLeft int) error {
	if target, err := os.Readlink(path); err == nil && linksLeft > 0 {
		// An exclusive create follows no link, and SQLite would make the target readable by all.
		if !filepath.IsAbs(target) {
			folder, _ := filepath.Split(path)
			target = folder + target // Join would resolve ".." without regard to linked folders
		}
		return createPrivate(target, linksLeft-1)
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return file.Close()
}

func isSQLiteBusy(err error) bool {
	const primaryCode = 0xff
	failure, ok := errors.AsType[*sqlite.Error](err)
	return ok && failure.Code()&primaryCode == sqlite3.SQLITE_BUSY
}
