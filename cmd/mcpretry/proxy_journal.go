package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"time"

	"github.com/mcpretry/mcpretry/idempotency/sqlstore"
	"github.com/mcpretry/mcpretry/internal/configfile"
	"github.com/mcpretry/mcpretry/internal/redact"
	"github.com/mcpretry/mcpretry/internal/userdir"
)

const (
	// inMemory is the value of --journal that keeps nothing on disk.
	inMemory = "memory"
	// defaultJournal is the file in the state folder that a user's proxies share.
	defaultJournal = "journal.db"
	// journalPatience leaves a host's handshake its time if a database does not answer.
	journalPatience = 5 * time.Second
)

// openJournal gives the servers one journal, and returns what closes it. A proxy that cannot
// remember across restarts is still better than none, so a failure is only logged.
func (f *proxyFlags) openJournal(ctx context.Context, config *configfile.Config, logger *slog.Logger) (closeJournal func()) {
	ctx, cancel := context.WithTimeout(ctx, journalPatience)
	defer cancel()
	store, path, err := f.openStore(ctx, config.Journal)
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
	activity := &lossyLog{out: activityFile(path + activitySuffix)}
	for _, s := range config.Servers {
		if path != "" {
			s.Options.OnCall = noteActivity(activity)
		}
	}
	return func() {
		activity.flush()
		_ = store.Close() // every write is in the file already
	}
}

// openStore returns the store, or nil for a journal in memory, and its path if it is a file.
func (f *proxyFlags) openStore(ctx context.Context, inFile *configfile.Journal) (store *sqlstore.Store, path string, err error) {
	switch {
	case f.journal == inMemory:
		return nil, "", nil
	case f.journal != "":
		path = f.journal
	case inFile.IsDurable() && inFile.SQLite != "":
		path = inFile.SQLite
	case inFile.IsDurable():
		store, err = sqlstore.OpenPostgres(ctx, inFile.Postgres)
		return store, "", err
	case f.listen != "":
		return nil, "", nil // a run is then a session, which ends with the proxy
	default:
		if path, err = userdir.State(defaultJournal); err == nil {
			err = os.MkdirAll(filepath.Dir(path), 0o700)
		}
		if err != nil {
			return nil, "", err
		}
	}
	store, err = sqlstore.OpenSQLite(ctx, path)
	return store, path, err
}

// runOf names the run of a host on stdio: this user's dealings with these servers. A server's
// name is too little, since two files may each have their own "db". Several servers go by their
// file, so that adding one forgets nothing.
func runOf(config *configfile.Config, path string) string {
	where, _ := filepath.Abs(path) // without a working folder the user alone tells runs apart
	if offered := config.Offered(); len(offered) == 1 {
		where = placeOf(offered[0])
	}
	who := os.Getenv("USER")
	if account, err := user.Current(); err == nil {
		who = account.Username
	}
	// An address may hold a secret.
	return fmt.Sprintf("proxy-%.16x", sha256.Sum256([]byte(who+"\x00"+where)))
}

// placeOf describes what a server's entry leads to. Like setupOf it leaves out what is named as a
// secret, since a token is renewed while the server stays the same.
func placeOf(s *configfile.Server) string {
	if s.Type == configfile.Stdio {
		return fmt.Sprintf("%q %q", filepath.Base(s.Command), s.Args)
	}
	query := s.URL.Query()
	maps.DeleteFunc(query, func(name string, _ []string) bool { return redact.NamesSecret(name) })
	return s.URL.Host + s.URL.Path + "?" + query.Encode()
}

// setupOf describes a child's folder and variables, which may or may not make another server of it.
func setupOf(s *configfile.Server) string {
	if s.Type != configfile.Stdio {
		return ""
	}
	settings := map[string]string{}
	for name, value := range s.Env {
		if value != nil && !redact.NamesSecret(name) {
			settings[name] = *value
		}
	}
	folder, _ := filepath.Abs(s.Dir) // without a working folder, only the variables tell
	return fmt.Sprintf("%q %q", folder, settings)
}
