// Package signin signs a user in to an MCP server with OAuth, and keeps them signed in.
//
// A [Transport] goes beneath the HTTP client of a session. It does nothing until the server
// answers 401. Then it finds the server's issuer, registers, opens a browser, stores the tokens,
// and sends the request again. Later it refreshes them without asking.
//
// All of a user's processes share the tokens of a server, and take turns by file locks, so there
// is one sign-in however many meet the 401, and a rotating refresh token is spent once. The tokens
// are in a file that only the user can read, sealed with a key from the system's keyring where
// there is one. An access token goes only to the origin of the URL that it was obtained for, and
// a refresh token only to the issuer that gave it.
package signin

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/untrusted"
)

// Options says how to sign in. Nil and the zero value suit a program that a person runs.
type Options struct {
	// ClientID, with ClientSecret if it has one, is a client that is registered with the issuer
	// already. Without it, ClientMetadataURL is the ID if the issuer reads such documents.
	// Otherwise a client is registered.
	ClientID, ClientSecret, ClientMetadataURL string
	// Scopes, if set, are asked for in place of those that the server names, then or later.
	Scopes []string
	// RedirectURL is where the issuer sends the browser: an http URL on loopback, with a port.
	// Empty means http://127.0.0.1:PORT/callback, on a free port.
	RedirectURL string

	// Browser opens a link, which is https or else http on loopback, and does not wait for the
	// user. Nil means the program that $BROWSER names, or else the system's browser.
	Browser func(link string) error
	// Prompt shows the link to the user, after Browser has opened it or not. It may wait for them
	// to paste the address that their browser ends at, and return that; ctx ends with the
	// sign-in. Otherwise it returns "". Nil prints the link on standard error.
	Prompt func(ctx context.Context, link string, opened bool) (pasted string)
	// Wait, if set, is how long after the start of a sign-in requests stop waiting for it. They
	// also stop when their context ends, or if there is neither a browser nor a prompt that
	// waits. They then fail with the code sign_in_required, and the sign-in goes on.
	Wait time.Duration

	// Dir, if set, is the folder for the tokens, and the keyring is not used. Empty means
	// $MCPRETRY_TOKEN_DIR likewise, or else mcpretry/tokens in the user's state folder.
	Dir string
	// Base carries all requests, and must not retry. Nil means [http.DefaultTransport], and that
	// a public server cannot point discovery at a private network.
	Base http.RoundTripper
}

// A Transport is an [http.RoundTripper] that gives one server's requests a token. It leaves alone
// a request for another origin, or one that has an Authorization header. It is safe for
// concurrent use.
type Transport struct {
	opts   Options
	server *url.URL // nil if a token could not travel to it safely
	base   http.RoundTripper
	store  *store

	// Refreshes and sign-ins run in the background, since a token that the issuer has given must
	// be stored even if nobody waits for it any more. Each holds busy for reading.
	life     context.Context
	stop     context.CancelFunc
	busy     sync.RWMutex
	renewals singleflight.Group

	held atomic.Pointer[grant] // as it was last read or written
	// hasOpened means that a browser was opened, and that no token has been accepted since. It is
	// not opened again unasked, or a client that keeps dialling would fill it with tabs.
	hasOpened atomic.Bool

	mu      sync.Mutex
	pending *flow
}

var errUnsafeURL = errors.New("signing in needs a URL that is https, or http on loopback")

// New returns a transport for the server at a URL. It adds nothing to the requests unless that is
// https, or http on loopback. Opts may be nil.
func New(serverURL string, opts *Options) *Transport {
	t := &Transport{opts: *cmp.Or(opts, new(Options))}
	if t.base = t.opts.Base; t.base == nil {
		t.base = delivery.DefaultBase()
	}
	if t.opts.Browser == nil {
		t.opts.Browser = openBrowser
	}
	if t.opts.Prompt == nil {
		t.opts.Prompt = t.printLink
	}
	if server, err := url.Parse(serverURL); err == nil {
		if _, isSafe := untrusted.Link(originOf(server)); isSafe {
			t.server = server
		}
	}
	t.store = newStore(serverURL, &t.opts)
	t.life, t.stop = context.WithCancel(context.Background())
	return t
}

// Login signs in now, even if there are tokens already. If another process has begun a sign-in,
// it shows that one's link and shares its result.
func (t *Transport) Login(ctx context.Context) error {
	if t.server == nil {
		return errUnsafeURL
	}
	c, err := t.probe(ctx)
	if err != nil {
		return err
	}
	_, _ = t.renewed(ctx, "") // this only finds the grant that is to be replaced
	f := t.join(c, t.held.Load(), true)
	select {
	case <-f.over.c:
		return f.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Logout removes the tokens for the server's URL, whichever client and scopes they are for, and
// reports whether there were any. Other processes stop using them at once.
func (t *Transport) Logout(ctx context.Context) (found bool, err error) {
	return t.store.removeAll(ctx)
}

// Close abandons a sign-in that is under way, and waits until a refresh that is under way has been
// stored. A program that exits without it may lose a rotating token, and have to sign in again.
func (t *Transport) Close() error {
	t.stop()
	t.busy.Lock()
	defer t.busy.Unlock()
	t.CloseIdleConnections()
	return nil
}

// CloseIdleConnections lets [http.Client.CloseIdleConnections] reach the base.
func (t *Transport) CloseIdleConnections() {
	(&http.Client{Transport: t.base}).CloseIdleConnections()
}
