// Package config opens the servers in a config file as one [client.Group].
//
// The file is the one that an MCP host already has: Claude's, Cursor's, VS Code's, Windsurf's,
// Cline's, Gemini CLI's, Codex's, Zed's or opencode's. This module's settings stand under the key
// "mcpretry", at the top or in a server:
//
//	{
//	  "mcpServers": {
//	    "files": {"command": "npx", "args": ["-y", "@modelcontextprotocol/server-filesystem", "."]},
//	    "shop": {
//	      "url": "https://shop.example.com/mcp",
//	      "headers": {"Authorization": "Bearer ${SHOP_TOKEN}"},
//	      "mcpretry": {"tools": {"get_order": {"read_only": true}}}
//	    }
//	  }
//	}
//
// A config file starts programs, so open only one that you would trust as you do a script.
// The format is described in docs/config.md.
package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/configfile"
	"github.com/mcpretry/mcpretry/internal/dial"
	"github.com/mcpretry/mcpretry/internal/wrap"
	"github.com/mcpretry/mcpretry/signin"
)

// Options holds what a file cannot say. Nil and the zero value give the defaults.
type Options struct {
	// Client is what each server's client starts from, with its logger and hooks. The file's
	// settings are laid over it. Name and Lazy are always set. It is an error to give Rules or a
	// Journal both here and in the file.
	Client client.Options
	// Rules are laid over those in the file.
	Rules []classify.Layer
	// Only, if set, names the servers to open. Their fallbacks are opened too.
	Only []string
	// LookupEnv gives the values of the file's variables. Nil means [os.LookupEnv].
	LookupEnv func(name string) (string, bool)
	// ListWait is that of [client.GroupOptions].
	ListWait time.Duration

	// OpenJournal opens the database that the file names for its journal. Set it to
	// sqljournal.Open, which is a package apart so that only programs that use a database
	// compile its drivers. Kind is "sqlite" or "postgres". If the store is an [io.Closer], it
	// is closed with the group.
	OpenJournal func(ctx context.Context, kind, address string) (idempotency.Store, error)

	// MCPClient makes the sessions, and so has the handlers for elicitation and sampling. Nil
	// means one with none.
	MCPClient *mcp.Client
	// HTTPTransport carries the requests to servers with a URL. It must not retry. Nil means
	// [http.DefaultTransport].
	HTTPTransport http.RoundTripper
	// SignIn says how the user signs in to a server that asks for OAuth. The client ID, its secret
	// and the scopes are each server's own, from the file. Nil means the defaults of package signin,
	// or no sign-in if HTTPTransport is set, which may add credentials of its own.
	SignIn *signin.Options
	// Stderr, if set, says where the standard error of a server's program goes. That is
	// otherwise discarded, since it can hold secrets and payloads.
	Stderr func(server string) io.Writer
}

// A Group is a [client.Group] that also owns the journal which its file names.
type Group struct {
	*client.Group
	release func() error // ends the sign-ins, and closes the journal
}

// Close closes the clients, and then the journal. It may be called more than once.
func (g *Group) Close() error { return errors.Join(g.Group.Close(), g.release()) }

// Shutdown is [client.Group.Shutdown], and then closes the journal.
func (g *Group) Shutdown(ctx context.Context) error {
	return errors.Join(g.Group.Shutdown(ctx), g.release())
}

// Open reads a config file and starts its servers, side by side and in the background. It
// waits for none of them, so one that is down is no error; see [client.Group.Health].
//
// A mistake in the file is an error that gives the line and quotes no secret, and then nothing
// is started. Ctx bounds only the opening of the journal. Opts may be nil.
func Open(ctx context.Context, path string, opts *Options) (*Group, error) {
	opts = cmp.Or(opts, new(Options))
	written, err := configfile.Parse(path)
	if err != nil {
		return nil, err
	}
	file, err := wrap.Resolve(written, configfile.Options{Only: opts.Only, Defaults: opts.Client, Rules: opts.Rules, LookupEnv: opts.LookupEnv})
	if err != nil {
		return nil, err
	}
	closeJournal, err := opts.useJournal(ctx, file)
	if err != nil {
		return nil, err
	}
	release := opts.useSignIn(file, closeJournal)
	group, err := file.Start(ctx, opts.dialer, &client.GroupOptions{ListWait: opts.ListWait})
	if err != nil {
		return nil, errors.Join(err, release())
	}
	return &Group{group, release}, nil
}

// useSignIn lets the servers sign in, and returns what ends that and then calls next.
func (o *Options) useSignIn(file *configfile.Config, next func() error) (release func() error) {
	if o.SignIn == nil && o.HTTPTransport != nil {
		return next
	}
	opts := *cmp.Or(o.SignIn, new(signin.Options))
	if opts.Base == nil {
		opts.Base = o.HTTPTransport
	}
	for _, server := range file.Servers {
		server.UseSignIn(opts)
	}
	return func() error {
		for _, server := range file.Servers {
			server.CloseSignIn()
		}
		return next()
	}
}

// useJournal gives all the servers one journal.
func (o *Options) useJournal(ctx context.Context, file *configfile.Config) (closeJournal func() error, err error) {
	nothingToClose := func() error { return nil }
	where := file.Journal
	switch {
	case o.Client.Journal != nil && where != nil:
		return nil, fmt.Errorf("%s: the program gives a journal too, and only one can be used", where.At)
	case o.Client.Journal != nil:
		return nothingToClose, nil
	case !where.IsDurable():
		file.UseStore(nil)
		return nothingToClose, nil
	case o.OpenJournal == nil:
		return nil, fmt.Errorf("%s: to open this journal, set config.Options.OpenJournal to sqljournal.Open", where.At)
	}

	kind, address := "sqlite", where.SQLite
	if address == "" {
		kind, address = "postgres", where.Postgres
	}
	store, err := o.OpenJournal(ctx, kind, address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", where.At, err)
	}
	file.UseStore(store)
	if closer, ok := store.(io.Closer); ok {
		return sync.OnceValue(closer.Close), nil
	}
	return nothingToClose, nil
}

func (o *Options) dialer(server *configfile.Server) dial.Func {
	var stderr io.Writer
	if o.Stderr != nil && server.Type == configfile.Stdio {
		stderr = o.Stderr(server.Name)
	}
	return server.Target(stderr, o.HTTPTransport).Dialer(o.MCPClient)
}
