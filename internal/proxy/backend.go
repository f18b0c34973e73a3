package proxy

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/time/rate"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/internal/authtrace"
	"github.com/mcpretry/mcpretry/internal/conn"
	"github.com/mcpretry/mcpretry/internal/engine"
	"github.com/mcpretry/mcpretry/internal/proxy/upstream"
	"github.com/mcpretry/mcpretry/internal/rpc"
	"github.com/mcpretry/mcpretry/internal/workers"
	"github.com/mcpretry/mcpretry/retry"
)

const (
	// A host is told of restartBurst restarts, then of one each restartInterval. Otherwise
	// a server that dies of a listing would be listed and restarted for ever.
	restartBurst    = 5
	restartInterval = time.Minute

	// The pauses between looks at a server whose lists the host is waiting for.
	firstCatchUpPause = time.Second
	maxCatchUpPause   = 30 * time.Second

	// signInPatience is how long a handshake waits for a sign-in.
	signInPatience = time.Second

	// rootsPatience is how long calls wait for a new session to be told the host's roots.
	rootsPatience = 3 * time.Second
)

// A backend is one host's client for one server.
type backend struct {
	host      *Host
	server    *Server
	greeting  upstream.Greeting
	client    *client.Client
	engine    *engine.Engine // the client's
	fallback  *backend       // or nil
	callLimit time.Duration  // or zero; see learnHostTimeout

	session atomic.Pointer[session]       // the latest, or nil before the first
	spare   atomic.Pointer[upstream.Conn] // for the first dial
	line    line
	losses  losses

	life     *workers.Group
	tried    chan struct{} // closed when the first dial has worked or failed
	restarts *rate.Limiter

	// promised names the lists, such as "tools", whose changes the host expects to hear of.
	promised atomic.Pointer[[]string]
	// standsIn means that the proxy has answered the handshake in the server's place.
	standsIn   atomic.Bool
	catchingUp atomic.Bool
	owesList   atomic.Bool // the client's latest listing has had no answer
}

func (b *backend) isChild() bool { return b.server.Target.Command != nil }

// connect starts to dial, and returns at once.
func (b *backend) connect() {
	b.life, b.tried = workers.New(b.host.lifetime), make(chan struct{})
	b.restarts = rate.NewLimiter(rate.Every(restartInterval), restartBurst)
	b.losses.ofChild = b.isChild()

	opts, tried := b.server.Options, sync.OnceFunc(func() { close(b.tried) })
	// A handshake must not wait for a person, but the issuer may send the browser straight back.
	dialling := authtrace.OnWait(context.Background(), func(*authtrace.NoToken) func() {
		impatience := time.AfterFunc(signInPatience, tried)
		return func() { impatience.Stop() }
	})
	cameUp := sync.OnceFunc(b.announceSoon)
	b.learnHostTimeout(&opts)
	if canAskPerson(b.greeting) {
		opts.Elicit = askPerson
	}
	opts.OnHealth = func(err error) {
		if err == nil {
			cameUp()
		}
		tried()
	}
	b.client = client.Adapt(&opts, func(opts *engine.Options) *engine.Engine {
		opts.ForHost, opts.Setup = true, b.server.Setup
		b.engine, _ = engine.Connect(dialling, b.dial, opts) // a lazy one fails only for its context
		return b.engine
	})
	if b.life.Err() != nil {
		b.close() // the host was closed meanwhile
	}
}

func (b *backend) dial(ctx context.Context) (conn.Live, error) {
	// A closed client soon stops waiting for its dial, which may still be ending a child.
	done, ok := b.life.Add()
	if !ok {
		return nil, b.life.Err()
	}
	defer done()
	defer b.line.hold()()

	s := newSession(b)
	server, err := b.server.upstream.Dial(ctx, b.greeting, b.spare.Swap(nil), s)
	if b.greeting.Initialize != "" && mayLackHandshake(err) && (b.standsIn.Load() || b.host.wasSentToHandshake.Load()) {
		// It is too late for the host to learn that this server has no handshake.
		server, err = b.dialStateless(ctx, s, err)
	}
	if b.server.OnDial != nil && b.life.Err() == nil {
		b.server.OnDial(err)
	}
	if err != nil {
		return nil, err
	}
	s.server, s.Name, s.Version = server, rpc.ServerNameIn(server.Hello), server.Version
	if earlier := b.session.Swap(s); earlier != nil {
		s.succeed(ctx, earlier)
		b.announceSoon()
	}
	return s, nil
}

// mayLackHandshake reports whether a handshake failed as it would with a server that has none.
func mayLackHandshake(err error) bool {
	refusal, ok := errors.AsType[*rpc.Refusal](err)
	codes := []int64{mcp.CodeUnsupportedProtocolVersion, mcp.CodeHeaderMismatch, jsonrpc.CodeMethodNotFound, jsonrpc.CodeInvalidParams}
	return ok && slices.Contains(codes, refusal.Wire.Code)
}

// dialStateless greets a server without the handshake that it has refused. The refusal stands if
// the server does not know the later protocol either.
func (b *backend) dialStateless(ctx context.Context, s *session, refusal error) (*upstream.Conn, error) {
	server, err := b.server.upstream.Dial(ctx, upstream.StatelessGreeting(b.greeting.Initialize.Get("clientInfo"), ""), nil, s)
	if err != nil {
		return nil, err
	}
	if server.Hello == "" {
		server.Close()
		return nil, refusal
	}
	b.standsIn.Store(true)
	return server, nil
}

// succeed makes a new session ready to take an earlier one's place.
func (s *session) succeed(ctx context.Context, earlier *session) {
	if earlier.served.Load() && earlier.server.HoldsState() {
		s.backend.losses.add()
	}
	// A file server that gets a call before its roots works in the wrong folders.
	if earlier.asksForRoots.Load() {
		select {
		case <-s.hasRoots:
		case <-time.After(rootsPatience):
		case <-ctx.Done():
		}
	}
}

// awaitFirstDial waits until the first dial has worked or failed, or ctx has ended.
func (b *backend) awaitFirstDial(ctx context.Context) {
	select {
	case <-b.tried:
	case <-b.life.Done():
	case <-ctx.Done():
	}
}

func (b *backend) announceSoon() {
	if b.promised.Load() != nil && b.restarts.Allow() {
		b.life.Go(b.announce)
	}
}

// announce tells the host that the server's lists may have changed.
func (b *backend) announce() {
	for _, list := range *b.promised.Load() {
		b.host.outbox.send(listChanged(list))
	}
}

func listChanged(list string) rpc.Message {
	return rpc.Message{Method: "notifications/" + list + "/list_changed"}
}

// catchUp calls look in the background until it reports that it is done. The client watches an
// outage by itself, but after a refusal, such as a 404 during a deployment, it dials only if asked.
func (b *backend) catchUp(look func(context.Context) (done bool)) {
	if b.catchingUp.Swap(true) {
		return
	}
	b.life.Go(func() {
		defer b.catchingUp.Store(false)
		for loop := upstream.Persist(math.MaxInt, firstCatchUpPause, maxCatchUpPause); loop.Next(b.life) && !look(b.life); {
			loop.Record(b.life, retry.Answer{Kind: retry.Busy})
		}
	})
}

func (b *backend) close() {
	b.life.Stop()
	_ = b.client.Close() // it fails only for a session that outlasts SIGKILL
	if spare := b.spare.Swap(nil); spare != nil {
		spare.Close()
	}
	b.life.Wait()
}
