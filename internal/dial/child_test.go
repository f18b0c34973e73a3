package dial

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func dialerOf(sdk *mcp.Client, newTransport func(context.Context) mcp.Transport) Func {
	return (&childDialer{sdk: sdk, newTransport: newTransport}).dial
}

// A quirk is what a server does with a message before go-sdk sees it.
type quirk func(conn mcp.Connection, method string) (passes bool)

type quirkyTransport struct {
	base mcp.Transport
	mcp.Connection
	quirk quirk
}

func (q *quirkyTransport) Connect(ctx context.Context) (_ mcp.Connection, err error) {
	q.Connection, err = q.base.Connect(ctx)
	return q, err
}

func (q *quirkyTransport) Read(ctx context.Context) (jsonrpc.Message, error) {
	for {
		message, err := q.Connection.Read(ctx)
		if request, ok := message.(*jsonrpc.Request); !ok || q.quirk(q.Connection, request.Method) {
			return message, err
		}
	}
}

func TestOnlyAChildThatFailsDiscoveryGetsTheHandshake(t *testing.T) {
	const discover, older, latest = "server/discover", "2025-11-25", "2026-07-28"
	slow := func(delay time.Duration) quirk {
		return func(_ mcp.Connection, method string) bool {
			if method == discover {
				time.Sleep(delay)
			}
			return true
		}
	}
	for name, test := range map[string]struct {
		quirk   quirk
		version string
		starts  int
		took    time.Duration
	}{
		"healthy":       {slow(0), latest, 1, 0},
		"slow to start": {slow(50 * time.Second), latest, 1, 50 * time.Second},
		"ignores it":    {func(_ mcp.Connection, method string) bool { return method != discover }, older, 2, 4 * time.Second},
		"exits": {func(conn mcp.Connection, method string) bool {
			return method != discover || conn.Close() != nil
		}, older, 2, 0},
		"ignores a ping too": {func(_ mcp.Connection, method string) bool {
			return method != discover && method != "ping"
		}, older, 3, 2 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				starts, began := 0, time.Now()
				who := &mcp.Implementation{Name: "test"}
				dial := dialerOf(mcp.NewClient(who, nil), func(ctx context.Context) mcp.Transport {
					starts++
					ours, theirs := mcp.NewInMemoryTransports()
					go func() { _ = mcp.NewServer(who, nil).Run(ctx, &quirkyTransport{base: theirs, quirk: test.quirk}) }()
					return ours
				})
				var version string
				for i := 0; i < 5 && version == ""; i++ {
					ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
					if session, err := dial(ctx); err == nil {
						version = session.InitializeResult().ProtocolVersion
						_ = session.Close()
					}
					cancel()
				}
				if took := time.Since(began); version != test.version || starts != test.starts || took != test.took {
					t.Errorf("got version %q after %d starts and %v", version, starts, took)
				}
			})
		})
	}
}

func TestNewChildThatIsSlowOnlyToDiscoverIsReached(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		who := &mcp.Implementation{Name: "test"}
		server := mcp.NewServer(who, nil)
		server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
			return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
				switch method {
				case "initialize":
					return nil, &jsonrpc.Error{Code: mcp.CodeUnsupportedProtocolVersion}
				case "server/discover":
					time.Sleep(10 * time.Second)
				}
				return next(ctx, method, request)
			}
		})
		dial := dialerOf(mcp.NewClient(who, nil), func(ctx context.Context) mcp.Transport {
			ours, theirs := mcp.NewInMemoryTransports()
			go func() { _ = server.Run(ctx, theirs) }()
			return ours
		})
		session, err := dial(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		_ = session.Close()
	})
}
