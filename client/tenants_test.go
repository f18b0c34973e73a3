package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/idempotency"
)

// A service has one server for all its tenants, and counts the clients that it opens.
type service struct {
	*client.Tenants[*client.Client]
	server *clienttest.Server
	opened atomic.Int32
}

func newService(t *testing.T, opts *client.Options, limits *client.TenantOptions) *service {
	s := &service{server: newServer(t, nil)}
	s.Tenants = client.NewTenants(func(ctx context.Context, _ string) (*client.Client, error) {
		s.opened.Add(1)
		return client.Connect(ctx, s.server.Dial, opts)
	}, limits)
	t.Cleanup(func() { wantEqual(t, "Close", s.Close(), nil) })
	return s
}

func (s *service) get(t *testing.T, tenant string) (*client.Client, func()) {
	t.Helper()
	c, release, err := s.Get(t.Context(), tenant)
	if err != nil {
		t.Fatal(err)
	}
	return c, release
}

func (s *service) do(ctx context.Context, t *testing.T, tenant string, params *mcp.CallToolParams) client.Outcome {
	t.Helper()
	c, release := s.get(t, tenant)
	defer release()
	return c.Do(ctx, params)
}

func TestTenantsShareNoDoubtKeyOrOperation(t *testing.T) {
	for _, kind := range []string{"no journal", "one journal"} {
		bubble(t, kind, func(t *testing.T) {
			opts := &client.Options{Retry: quick}
			opts.Retry.MaxAttempts = 1
			if kind == "one journal" {
				opts.Journal = &idempotency.Journal{Store: new(idempotency.MemoryStore)}
			}
			s, run := newService(t, opts, &client.TenantOptions{IdleTimeout: time.Minute}), client.WithRun(t.Context(), "1")
			s.server.Script("send", clienttest.LoseReply())
			s.server.Script("pay", clienttest.LoseReply())
			lost, lostKeyed := s.do(run, t, "ada", call("send", "")), s.do(run, t, "ada", call("pay", ""))

			wantEnding(t, s.do(run, t, "adam", call("send", "")), succeeded(1))
			wantEqual(t, "the key is shared", s.do(run, t, "adam", call("pay", "")).Key == lostKeyed.Key, false)
			operation := client.WithOperation(t.Context(), "order-1")
			wantEnding(t, s.do(operation, t, "ada", call("send", another)), succeeded(1))
			wantEnding(t, s.do(operation, t, "adam", call("send", another)), succeeded(1))

			adam, release := s.get(t, "adam")
			doubts, err := adam.Doubts(t.Context())
			wantEqual(t, "another's doubts", fmt.Sprint(doubts, err), "[] <nil>")
			wantEqual(t, "another's finding", errors.Is(adam.Resolve(t.Context(), lost.DoubtID(), client.DidNotRun), client.ErrNoDoubt), true)
			release()

			// What a tenant's client knew outlasts it.
			time.Sleep(2 * time.Minute)
			wantEqual(t, "the repeat", s.do(run, t, "ada", call("send", "")).DoubtID(), lost.DoubtID())
			wantEqual(t, "the repeat's key", s.do(run, t, "ada", call("pay", "")).Key, lostKeyed.Key)
			wantEqual(t, "the operation", s.do(operation, t, "ada", call("send", another)).Code, client.CodeAlreadyDone)
			wantEqual(t, "clients", s.opened.Load(), 3)
			wantEqual(t, "executions", s.server.Executions("send"), 4)
		})
	}
}

func TestOneTenantsThrottleHoldsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newService(t, nil, nil)
		s.server.Script("send", times(20, clienttest.Status(http.StatusTooManyRequests, time.Minute))...)
		var throttled sync.WaitGroup
		for i := range 20 {
			throttled.Go(func() { s.do(t.Context(), t, "ada", call("send", fmt.Sprintf(`{"n":%d}`, i))) })
		}
		synctest.Wait()
		began := time.Now()
		wantEnding(t, s.do(t.Context(), t, "bob", call("read", "")), succeeded(1))
		wantEqual(t, "the other's wait", time.Since(began), 0)
		throttled.Wait()
		wantEqual(t, "clients", s.opened.Load(), 2)
	})
}

func TestTenantsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newService(t, nil, &client.TenantOptions{Max: 2})
		ada, releaseAda := s.get(t, "ada")
		bob, releaseBob := s.get(t, "bob")
		_, _, err := s.Get(t.Context(), "cy")
		wantEqual(t, "a third tenant", err, client.ErrTooManyTenants)

		time.Sleep(time.Hour)
		wantEqual(t, "the health of one in use", ada.Health(), nil)
		releaseAda()
		releaseAda()
		releaseBob()
		wantEnding(t, s.do(t.Context(), t, "cy", call("read", "")), succeeded(1))
		wantEqual(t, "the longest idle is closed", errors.Is(ada.Health(), client.ErrClosed), true)
		wantEqual(t, "the other's health", bob.Health(), nil)

		time.Sleep(11 * time.Minute)
		wantEqual(t, "an idle one is closed", errors.Is(bob.Health(), client.ErrClosed), true)
	})
}

func TestReconnectSparesAClientInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newService(t, nil, nil)
		old, release := s.get(t, "ada")
		s.Reconnect("ada")
		wantEnding(t, s.do(t.Context(), t, "ada", call("read", "")), succeeded(1))
		wantEnding(t, old.Do(t.Context(), call("read", "")), succeeded(1))
		release()
		synctest.Wait()
		wantEqual(t, "the old client is closed", errors.Is(old.Health(), client.ErrClosed), true)
		wantEqual(t, "clients", s.opened.Load(), 2)
	})
}

func TestTenantsDoubtOutlastsANewTokenInItsURL(t *testing.T) {
	server := newServer(t, nil)
	url, token := listen(t, server).URL, "old"
	s := &service{server: server, Tenants: client.NewTenants(func(ctx context.Context, _ string) (*client.Client, error) {
		return client.Open(ctx, client.Server{URL: url + "?token=" + token}, nil)
	}, nil)}
	defer s.Close()
	server.Script("send", clienttest.LoseReply())
	run := anew(t)
	s.do(run, t, "ada", call("send", ""))
	token = "new"
	s.Reconnect("ada")
	wantEnding(t, s.do(run, t, "ada", call("send", "")), heldBack)
}

func TestTenantsShutdownMakesNoDoubt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newService(t, nil, nil)
		c, release := s.get(t, "ada")
		defer release()
		s.server.Script("send", slowly(10*time.Second, clienttest.Step{}))
		underWay := begin(t, c.Do, call("send", ""))
		wantEqual(t, "Shutdown", s.Shutdown(t.Context()), nil)
		wantEnding(t, underWay(), succeeded(1))
		_, _, err := s.Get(t.Context(), "ada")
		wantEqual(t, "Get", err, client.ErrClosed)
	})
}

func TestOneTenantsFailureToOpenTouchesNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, errBadToken := newServer(t, nil), errors.New("bad token")
		shared, tokenIsBad := connect(t, server.Dial, nil), true
		tenants := client.NewTenants(func(ctx context.Context, tenant string) (*client.Client, error) {
			switch {
			case tenant == "hangs":
				<-ctx.Done()
				return nil, ctx.Err()
			case tenant == "panics":
				panic("no such user")
			case tenant == "shares":
				return shared, nil
			case tenant == "expired" && tokenIsBad:
				return nil, errBadToken
			}
			return client.Connect(ctx, server.Dial, nil)
		}, nil)
		defer tenants.Close()
		try := func(tenant string) error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			_, _, err := tenants.Get(ctx, tenant)
			return err
		}

		for _, tenant := range []string{"hangs", "panics", "shares", "expired", ""} {
			wantEqual(t, tenant+" fails", try(tenant) != nil, true)
			wantEqual(t, "another's error", try("ada"), nil)
		}
		tokenIsBad = false
		wantEqual(t, "the error with a new token", try("expired"), nil)
	})
}

// BenchmarkTenants reports what a tenant costs that has made one call. The server keeps no sessions,
// so all that stays in the process is the clients'.
func BenchmarkTenants(b *testing.B) {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	for i := range 20 {
		server.AddTool(bareTool(fmt.Sprint("tool", i)), func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return new(mcp.CallToolResult), nil
		})
	}
	endpoint := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	defer endpoint.Close()
	inUse := func() (bytes, goroutines float64) {
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		return float64(memory.HeapAlloc + memory.StackInuse), float64(runtime.NumGoroutine())
	}

	for _, n := range []int{1000, 10_000} {
		b.Run(strconv.Itoa(n), func(b *testing.B) {
			for b.Loop() {
				bytesBefore, goroutinesBefore := inUse()
				tenants := client.NewTenants(func(ctx context.Context, tenant string) (*client.Client, error) {
					return client.Open(ctx, client.Server{URL: endpoint.URL, Header: http.Header{"Authorization": {"Bearer token-of-" + tenant}}}, nil)
				}, &client.TenantOptions{Max: n, IdleTimeout: time.Hour})
				for i := range n {
					c, release, err := tenants.Get(b.Context(), strconv.Itoa(i))
					if err != nil || c.Do(b.Context(), call("tool0", "")).Class != classify.Success {
						b.Fatal("the call failed", err)
					}
					release()
				}
				bytes, goroutines := inUse()
				b.ReportMetric((bytes-bytesBefore)/1000/float64(n), "KB/tenant")
				b.ReportMetric((goroutines-goroutinesBefore)/float64(n), "goroutines/tenant")
				_ = tenants.Close()
			}
		})
	}
}
