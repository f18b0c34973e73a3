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
	"time"

	"github.com/cenkalti/backoff/v4"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// lockPatience is how long another process may hold the file's write lock.
const lockPatience = 30 * time.Second

// OpenSQLite opens the journal in the file at path. It creates a missing file
// with mode 0600, as the keys in it are secrets. The file must be on a local
// disk.
func OpenSQLite(ctx context.Context, path string) (*Store, error) {
	store, err := openSQLite(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("opening the journal %q: %w", path, err)
	}
	return store, nil
}

func openSQLite(ctx context.Context, path string) (*Store, error) {
	if path == "" || path == ":memory:" {
		return nil, errors.New("it needs the name of a file")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := createPrivate(path); err != nil {
		return nil, err
	}
	source := url.URL{
		Scheme: "file",
		Path:   "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		// FULL syncs each commit: a key must outlive a power cut.
		RawQuery: "_txlock=immediate&_pragma=busy_timeout(50)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)",
	}
	db, err := sql.Open("sqlite", source.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1) // SQLite has one writer, and queueing here beats polling its lock
	return dialect{byteOrder: "BINARY", bytes: "BLOB"}.open(ctx, db)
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

// whileLocked repeats f for as long as SQLite reports that the file is locked.
// SQLite's own busy handler does not heed ctx, and some locks bypass it.
func whileLocked(ctx context.Context, f func() error) error {
	schedule := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(time.Millisecond),
		backoff.WithMaxInterval(50*time.Millisecond),
		backoff.WithMaxElapsedTime(lockPatience),
	)
	return backoff.Retry(func() error {
		err := f()
		if failure, ok := errors.AsType[*sqlite.Error](err); ok && failure.Code()&0xff == sqlite3.SQLITE_BUSY {
			return err
		}
		return backoff.Permanent(err)
	}, backoff.WithContext(schedule, ctx))
}
