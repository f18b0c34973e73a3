package proxy

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/time/rate"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/internal/proxy/upstream"
	"github.com/mcpretry/mcpretry/internal/proxy/wire"
	"github.com/mcpretry/mcpretry/internal/runstate"
)

const (
	// A host is told of restartBurst restarts, then of one each restartInterval. Otherwise
	// a server that dies of a listing would be listed and restarted for ever.
	restartBurst    = 5
	restartInterval = time.Minute

	// The pauses between looks at a server whose lists the host is waiting for.
	firstCatchUpPause = time.Second
	maxCatchUpPause   = 30 * time.Second
)

// A backend is one host's client for one server.
type backend struct {
	host     *Host
	server   *Server
	greeting upstream.Greeting
	client   *client.Client
	// runs is the client's memory of calls in doubt, which passes to the backend's successor.
	runs *runstate.Store

	session atomic.Pointer[upstream.Session] // the latest, or nil before the first
	spare   atomic.Pointer[upstream.Conn]    // for the first dial

	tried     chan struct{} // closed when the first dial has worked or failed
	recovered chan struct{} // signals that the server is up
	restarts  *rate.Limiter

	// promised names the lists, such as "tools", whose changes the host expects to hear of.
	promised atomic.Pointer[[]string]
	// standsIn means that the proxy has answered the handshake in the server's place.
	standsIn   atomic.Bool
	catchingUp atomic.Bool
	offered    atomic.Pointer[toolList] // to the host, among several servers' tools

	lifetime context.Context
	end      context.CancelFunc
	mu       sync.Mutex // orders the start of a worker and the end of lifetime
	workers  sync.WaitGroup
}

// connect starts to dial, and returns at once.
func (b *backend) connect() {
	b.lifetime, b.end = context.WithCancel(b.host.lifetime)
	b.tried, b.recovered = make(chan struct{}), make(chan struct{}, 1)
	b.restarts = rate.NewLimiter(rate.Every(restartInterval), restartBurst)
	b.standsIn.Store(b.host.proxy.merges())

	opts, tried := b.server.Options, sync.OnceFunc(func() { close(b.tried) })
	opts.OnHealth = func(err error) {
		tried()
		if err == nil {
			select {
			case b.recovered <- struct{}{}:
			default:
			}
		}
	}
	// A lazy client fails only for a context that has ended.
	b.client, _ = client.ConnectLive(runstate.With(context.Background(), b.runs), b.dial, &opts)
	if b.lifetime.Err() != nil {
		b.close() // the host was closed meanwhile
	}
}

func (b *backend) dial(ctx context.Context) (client.LiveSession, error) {
	// A closed client soon stops waiting for its dial, which may still be ending a child.
	if !b.addWorker() {
		return nil, b.lifetime.Err()
	}
	defer b.workers.Done()

	session, err := b.server.Upstream.Dial(ctx, b.greeting, b.spare.Swap(nil), b.host.fromServer)
	if refusal, ok := errors.AsType[upstream.Refusal](err); ok && refusal.Code() == mcp.CodeUnsupportedProtocolVersion && b.standsIn.Load() {
		// It is too late for the host to learn that this server has no handshake.
		info := wire.ParseObject(b.greeting.Initialize).Get("clientInfo")
		session, err = b.server.Upstream.Dial(ctx, upstream.StatelessGreeting(info, nil), nil, b.host.fromServer)
	}
	if b.server.OnDial != nil && b.lifetime.Err() == nil {
		b.server.OnDial(err)
	}
	if err != nil {
		return nil, err
	}
	if earlier := b.session.Swap(session); earlier != nil && b.restarts.Allow() {
		b.start(b.announce)
	}
	return session, nil
}

// awaitFirstDial waits until the first dial has worked or failed, or ctx has ended.
func (b *backend) awaitFirstDial(ctx context.Context) {
	select {
	case <-b.tried:
	case <-b.lifetime.Done():
	case <-ctx.Done():
	}
}

// announce tells the host that the server's lists may have changed.
func (b *backend) announce() {
	if lists := b.promised.Load(); lists != nil {
		for _, list := range *lists {
			b.host.outbox.send(listChanged(list))
		}
	}
}

func listChanged(list string) wire.Message {
	return wire.Message{Method: "notifications/" + list + "/list_changed"}
}

// catchUp calls look in the background until it reports success. The client watches an outage
// by itself, but after a refusal, such as a 404 during a deployment, it dials only if asked.
func (b *backend) catchUp(look func(context.Context) (changed, ok bool)) {
	if b.catchingUp.Swap(true) {
		return
	}
	b.start(func() {
		for pause := firstCatchUpPause; b.lifetime.Err() == nil; pause = min(2*pause, maxCatchUpPause) {
			if changed, ok := look(b.lifetime); ok {
				b.catchingUp.Store(false)
				if changed {
					b.announce()
				}
				return
			}
			select {
			case <-b.recovered:
			case <-time.After(pause):
			case <-b.lifetime.Done():
			}
		}
	})
}

func (b *backend) start(work func()) {
	if b.addWorker() {
		go func() {
			defer b.workers.Done()
			work()
		}()
	}
}

// addWorker makes close wait for one more worker. It reports false if it is too late for that.
func (b *backend) addWorker() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.lifetime.Err() != nil {
		return false
	}
	b.workers.Add(1)
	return true
}

func (b *backend) close() {
	b.mu.Lock()
	b.end()
	b.mu.Unlock()
	_ = b.client.Close() // it fails only for a session that outlasts SIGKILL
	if spare := b.spare.Swap(nil); spare != nil {
		spare.Close()
	}
	b.workers.Wait()
}
