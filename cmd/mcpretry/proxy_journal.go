package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"time"

	"github.com/mcpretry/mcpretry/idempotency/sqlstore"
	"github.com/mcpretry/mcpretry/internal/configfile"
)

const (
	// inMemory is the value of --journal that keeps nothing on disk.
	inMemory = "memory"
	// journalPatience leaves a host's handshake its time if a database does not answer.
	journalPatience = 5 * time.Second
)

// openJournal gives the servers one journal, and returns what closes it. A proxy that cannot
// remember across restarts is still better than none, so a failure is only logged.
func (f *proxyFlags) openJournal(ctx context.Context, config *configfile.Config, logger *slog.Logger) (closeJournal func()) {
	ctx, cancel := context.WithTimeout(ctx, journalPatience)
	defer cancel()
	store, err := f.openStore(ctx, config.Journal)
	if cause, ok := connectionFailure(err); ok {
		err = errors.New(cause)
	}
	if err != nil {
		logger.Warn("the journal cannot be opened, so calls in doubt are remembered only until the proxy ends", "cause", err)
	}
	if store == nil {
		config.UseStore(nil)
		return func() {}
	}
	config.UseStore(store)
	return func() { _ = store.Close() } // every write is in the file already
}

// openStore returns nil for a journal in memory.
func (f *proxyFlags) openStore(ctx context.Context, inFile *configfile.Journal) (*sqlstore.Store, error) {
	switch {
	case f.journal == inMemory:
		return nil, nil
	case f.journal != "":
		return sqlstore.OpenSQLite(ctx, f.journal)
	case inFile.IsDurable() && inFile.SQLite != "":
		return sqlstore.OpenSQLite(ctx, inFile.SQLite)
	case inFile.IsDurable():
		return sqlstore.OpenPostgres(ctx, inFile.Postgres)
	case f.listen != "":
		return nil, nil // a run is then a session, which ends with the proxy
	}
	path, err := defaultJournal()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	return sqlstore.OpenSQLite(ctx, path)
}

// defaultJournal returns the path of the journal that this user's proxies share.
func defaultJournal() (string, error) {
	folder, err := stateFolder()
	return filepath.Join(folder, "mcpretry", "journal.db"), err
}

// stateFolder returns where this user's programs keep what must outlast them.
func stateFolder() (string, error) {
	switch folder := os.Getenv("XDG_STATE_HOME"); {
	case filepath.IsAbs(folder):
		return folder, nil
	case runtime.GOOS == "windows":
		return os.UserCacheDir() // the local application data, which does not roam
	case runtime.GOOS == "darwin":
		return os.UserConfigDir() // Application Support
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}

// runOf names the run of a host on stdio: this user's dealings with these servers. A server's
// name is too little, since two files may each have their own "db". Several servers go by their
// file, so that adding one forgets nothing.
func runOf(config *configfile.Config, path string) string {
	where, _ := filepath.Abs(path) // without a working folder the user alone tells runs apart
	if offered := config.Offered(); len(offered) == 1 {
		s := offered[0]
		where = fmt.Sprintf("%v %q %q", s.URL, filepath.Base(s.Command), s.Args)
	}
	who := os.Getenv("USER")
	if account, err := user.Current(); err == nil {
		who = account.Username
	}
	// An address may hold a secret.
	return fmt.Sprintf("proxy-%.16x", sha256.Sum256([]byte(who+"\x00"+where)))
}
