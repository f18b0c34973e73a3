package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/mcpretry/mcpretry/idempotency/sqlstore"
	"github.com/mcpretry/mcpretry/internal/userdir"
)

var (
	journalVariableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	// connectionString matches a URL or PostgreSQL's keyword=value pairs.
	connectionString = regexp.MustCompile(`://|(^|\s)(host|hostaddr|port|dbname|user|password|service)\s*=`)
)

// A journalSource says where a journal is.
type journalSource struct {
	sqlitePath       string
	isDefault        bool
	isPostgres       bool
	postgresVariable string
}

// take takes the file from the front of the operands, and returns the rest. There is none if the
// journal is in PostgreSQL, or if the subcommand needs all the operands, which means the proxy's.
func (s *journalSource) take(operands []string, needed int) (rest []string, err error) {
	switch {
	case s.isPostgres && !journalVariableName.MatchString(s.postgresVariable):
		return nil, usageError("--postgres-env takes the name of an environment variable, not its value")
	case s.isPostgres:
		return operands, nil
	case len(operands) <= needed:
		s.isDefault = true
		s.sqlitePath, err = userdir.State(defaultJournal)
		return operands, err
	case connectionString.MatchString(operands[0]):
		return nil, usageError("other users can read a command line: put the database's address in an environment variable, and name that with --postgres-env")
	default:
		s.sqlitePath = operands[0]
		return operands[1:], nil
	}
}

const noProxyYet = "No proxy has run yet. A host starts one when it needs a server."

// isUnused reports whether this is the proxies' journal, and none has made it yet.
func (s *journalSource) isUnused() bool {
	_, err := os.Stat(s.sqlitePath)
	return s.isDefault && errors.Is(err, fs.ErrNotExist)
}

func (s *journalSource) open(ctx context.Context) (*sqlstore.Store, error) {
	if !s.isPostgres {
		return sqlstore.OpenExistingSQLite(ctx, s.sqlitePath)
	}
	address := strings.TrimSpace(os.Getenv(s.postgresVariable))
	if address == "" {
		// An empty address would stand for whatever database is the default here.
		return nil, fmt.Errorf("the environment variable %s is not set", s.postgresVariable)
	}
	return sqlstore.OpenExistingPostgres(ctx, address)
}

// explain returns err, which may be nil, in words that hold no part of the database's address.
func (s *journalSource) explain(err error) error {
	if cause, ok := connectionFailure(err); ok && s.isPostgres {
		return fmt.Errorf("cannot reach the PostgreSQL database in %s: %s", s.postgresVariable, cause)
	}
	return err
}

// connectionFailure says why a connection failed, if that is what err is. The
// driver's and the server's own words would name the host, user or database.
func connectionFailure(err error) (cause string, ok bool) {
	_, whileConnecting := errors.AsType[*pgconn.ConnectError](err)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && whileConnecting {
		switch refusal.Code {
		case "28000", "28P01":
			return "the server does not accept the user or password", true
		case "3D000":
			return "the server has no database of that name", true
		default:
			return fmt.Sprintf("the server refused the connection with SQLSTATE %q", refusal.Code), true
		}
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "the host's name could not be looked up", true
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		if call, ok := errors.AsType[*os.SyscallError](failure); ok {
			return call.Err.Error(), true
		}
		return "the connection failed", true
	}
	return "the connection could not be set up; check the port, sslmode and certificates", whileConnecting
}
