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

// sqliteSettings sync each commit, because a key must outlive a power cut. On
// macOS only fullfsync gets it past the drive's cache; elsewhere that does nothing.
const sqliteSettings = "_txlock=immediate&_pragma=busy_timeout(50)&_pragma=synchronous(FULL)&_pragma=fullfsync(ON)"

// OpenSQLite opens the journal in the file at path. It creates a missing file
// with mode 0600, as the keys in it are secrets. The file must be on a local
// disk.
func OpenSQLite(ctx context.Context, path string) (*Store, error) {
	store, err := openSQLite(ctx, path, createOrMigrate)
	if err != nil {
		return nil, fmt.Errorf("opening the journal %q: %w", path, err)
	}
	return store, nil
}

// OpenExistingSQLite is like [OpenSQLite], but creates and migrates nothing. It
// fails if the file holds no journal, and uses an older one at its own version,
// so that older programs can still open it.
func OpenExistingSQLite(ctx context.Context, path string) (*Store, error) {
	store, err := openSQLite(ctx, path, useExisting)
	if err != nil {
		return nil, fmt.Errorf("opening the journal %q: %w", path, err)
	}
	return store, nil
}

func openSQLite(ctx context.Context, path string, mode mode) (*Store, error) {
	if path == "" || path == ":memory:" {
		return nil, errors.New("it needs the name of a file")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	source := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
	if mode == useExisting {
		// Setting the journal mode would change a file that may not be ours.
		source.RawQuery = sqliteSettings + "&mode=rw"
		err = checkIsFile(path)
	} else {
		source.RawQuery = sqliteSettings + "&_pragma=journal_mode(WAL)"
		err = createPrivate(path)
	}
	if err != nil {
		return nil, err
	}
	db, err := sql.Open("sqlite", source.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1) // SQLite has one writer, and queueing here beats polling its lock
	store := &Store{db: db, dialect: &dialect{
		hasSchema: `SELECT EXISTS (SELECT 1 FROM sqlite_master WHERE name = 'mcpretry_schema')`,
		byteOrder: "BINARY",
		bytes:     "BLOB",
		isBusy:    isSQLiteBusy,
	}}
	return store.open(ctx, mode)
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

// createPrivate creates the file if it is missing; SQLite gives its -wal and
// -shm files the same mode. It never opens an existing file, because closing
// one drops every POSIX lock that the process holds on it.
func createPrivate(path string) error {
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
