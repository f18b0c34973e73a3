// Package once gives the tools of a go-sdk server idempotency keys, in one line:
//
//	server.AddReceivingMiddleware(once.Middleware(nil))
//
// Every tool that is not read-only then offers the argument idempotency_key, which its handler
// never sees. A key is running, done or in doubt. A repeat waits for one that is running, gets
// the stored answer of one that is done, and is told of one in doubt, which never runs again by
// itself. A call with no key is served as before.
//
// A failure is an answer like any other, since the handler may have done its work before it
// failed. A handler that knows better returns [Busy], [NotRun] or [MayHaveRun].
//
// Keys are in memory by default. After a restart, or on another replica, this module's client is
// then told that its call may have run, but any other client's repeat runs again. Set
// [Options.Store] for keys that outlast the process.
package once

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"log/slog"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/keypin"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

const (
	defaultTimeout        = 15 * time.Minute
	defaultMaxResultBytes = 1 << 20
	// minRetention is the day for which clients trust a key, and an hour for clocks that differ.
	minRetention = 25 * time.Hour

	// The store may hold a client's journal too. A key's entry has an ID that starts with idPrefix,
	// and has owner as its Server, so that neither takes the other's entries for its own.
	idPrefix = "once_"
	owner    = "(once)"
)

// Options configures [Middleware]. The zero value is ready to use.
type Options struct {
	// Store holds the keys and their answers. Every replica must use the same one, and it must
	// outlast them all, as those of package sqlstore do. Nil means memory, which holds at least
	// the latest 50,000 keys, and the latest 32 MiB of answers.
	Store idempotency.Store
	// Caller names who makes a call. Each caller has keys of their own. Nil means the UserID of
	// the request's bearer token. Callers with no name share their keys, but get an answer only
	// with the same headers that look like credentials, such as Authorization, Cookie and X-User.
	// The older SSE transport hides headers, so there they get one only in the same session.
	Caller func(context.Context, *mcp.CallToolRequest) string
	// RequireKey refuses a call without a key to a tool that offers one.
	RequireKey bool
	// Timeout ends the context of a keyed handler, which its caller cannot. Zero means 15 minutes.
	Timeout time.Duration
	// Retention is how long a key and its answer are kept. It is at least 25 hours, since clients
	// resend for a day.
	Retention time.Duration
	// MaxResultBytes bounds a stored answer, as JSON. A repeat of a larger one is told only how the
	// call ended. Zero means 1 MiB.
	MaxResultBytes int
	// Logger hears of keys that are left in doubt and of the store's failures, but never of
	// arguments or results. Nil means [slog.Default].
	Logger *slog.Logger
}

// Middleware returns a receiving middleware that runs each keyed tool call at most once. Opts may
// be nil. A program that makes a server for each request must give them all the same middleware.
//
// Add it before any middleware that decides who may call a tool. That then runs first, and so
// judges replays too.
func Middleware(opts *Options) mcp.Middleware {
	return newKeeper(withDefaults(opts)).wrap
}

func withDefaults(given *Options) Options {
	opts := *cmp.Or(given, new(Options))
	opts.Timeout = cmp.Or(max(opts.Timeout, 0), defaultTimeout)
	opts.Retention = max(opts.Retention, minRetention)
	opts.MaxResultBytes = cmp.Or(max(opts.MaxResultBytes, 0), defaultMaxResultBytes)
	opts.Logger = cmp.Or(opts.Logger, slog.Default())
	if opts.Caller == nil {
		opts.Caller = userOf
	}
	return opts
}

type keyInContext struct{}

// Key returns a key for a handler to pass to its own upstream, or "" if the call has none. It is
// made from the call's key and its caller, so that two callers never share one, and it is the ID
// under which "mcpretry journal" shows the call.
func Key(ctx context.Context) string {
	key, _ := ctx.Value(keyInContext{}).(string)
	return key
}

// A call is one send of a keyed tool call.
type call struct {
	// req is the request less its key.
	req *mcp.CallToolRequest
	// id names the entry of the call's key, and digest is what a repeat must share with it.
	id, digest string
	// pin names the only store that may run the call, or is empty.
	pin string
	// isFirstSend means that a pinned key has not run anywhere, by its sender's word.
	isFirstSend bool
}

// newCall identifies a request, whose arguments have had key taken out.
func newCall(req *mcp.CallToolRequest, key, caller string, credentials []string) *call {
	arguments, _ := idempotency.Freeze(req.Params.Arguments) // they are an object, since they held a key
	bare, pin := keypin.Split(key)
	// Credentials cannot scope a key: a repeat with a refreshed token would run as a new call.
	// In the digest they make it a conflict. The key, which is not stored, salts them.
	return &call{
		req:         req,
		id:          idPrefix + digestOf(caller, bare),
		digest:      digestOf(append(credentials, bare, arguments.Digest(req.Params.Name, ""))...),
		pin:         pin,
		isFirstSend: keypin.IsFirstSend(key),
	}
}

// digestOf returns a digest that no other list of parts has. Stores keep it, so it never changes.
func digestOf(parts ...string) string {
	text := make([]byte, 0, 256)
	for _, part := range parts {
		text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

// isLaterRound reports whether the call answers a request for input.
func (c *call) isLaterRound() bool {
	return c.req.Params.RequestState != "" || c.req.Params.InputResponses != nil
}

// continues reports whether the call answers the very request for input that an entry holds.
func (c *call) continues(e idempotency.Entry) bool {
	isAsked := e.State == idempotency.Done && fate(e.Code) == asked && e.Digest == c.digest
	return isAsked && c.isLaterRound() && rpc.JSON(e.Notes).Get(roundMember).Text() == digestOf(c.req.Params.RequestState)
}
