package interop

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
)

// A subscriber is a client that does nothing but listen to one resource.
type subscriber struct {
	*client.Client
	updates chan mcp.Meta
}

func subscribe(t *testing.T, transport func(context.Context) mcp.Transport) subscriber {
	s := subscriber{updates: make(chan mcp.Meta, 1)}
	sdk := mcp.NewClient(testClient, &mcp.ClientOptions{ResourceUpdatedHandler: func(_ context.Context, req *mcp.ResourceUpdatedNotificationRequest) {
		select {
		case s.updates <- req.Params.Meta:
		default:
		}
	}})
	s.Client = connect(t, func(ctx context.Context) (*mcp.ClientSession, error) { return sdk.Connect(ctx, transport(ctx), nil) }, client.Options{})
	if err := s.Subscribe(t.Context(), &mcp.SubscribeParams{URI: "news://today"}); err != nil {
		t.Fatal(err)
	}
	return s
}

// await returns the first update that fits.
func (s subscriber) await(t *testing.T, fits func(mcp.Meta) bool) mcp.Meta {
	t.Helper()
	for patience := time.After(time.Minute); ; {
		select {
		case update := <-s.updates:
			if fits(update) {
				return update
			}
		case <-patience:
			t.Fatal("no update came")
		}
	}
}

func streamable(url string) func(context.Context) mcp.Transport {
	return func(context.Context) mcp.Transport {
		return &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: client.HTTPTransport(nil)}}
	}
}

func TestSubscriptionOutlivesAKilledServer(t *testing.T) {
	for _, mode := range []string{"stdio", "http"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			ticker := newProgram(t, []string{"node", "servers/ticker.js", mode})
			transport := func(ctx context.Context) mcp.Transport { return client.StdioTransport(ticker.command(ctx)) }
			if mode == "http" {
				transport = streamable(startDaemon(t, ticker).url)
			}
			s := subscribe(t, transport)
			if err := s.SetLoggingLevel(t.Context(), &mcp.SetLoggingLevelParams{Level: "debug"}); err != nil {
				t.Fatal(err)
			}

			first := s.await(t, func(mcp.Meta) bool { return true })["pid"]
			process, err := os.FindProcess(int(first.(float64)))
			if err == nil {
				err = process.Kill()
			}
			if err != nil {
				t.Fatal(err)
			}
			s.await(t, func(update mcp.Meta) bool { return update["pid"] != first && update["level"] == "debug" })
		})
	}
}

// From 2026-07-28 a restart ends no session, only the request that carries the subscription.
func TestSubscriptionOutlivesAStatelessServer(t *testing.T) {
	t.Parallel()
	newServer := func() *mcp.Server {
		server := mcp.NewServer(&mcp.Implementation{Name: "news"}, &mcp.ServerOptions{
			SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { return nil },
			UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
		})
		server.AddResource(&mcp.Resource{Name: "today", URI: "news://today"}, nil)
		return server
	}
	var current atomic.Pointer[mcp.Server]
	current.Store(newServer())
	endpoint := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return current.Load() }, &mcp.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(endpoint.Close)
	s := subscribe(t, streamable(endpoint.URL))

	for _, life := range []string{"first", "second"} {
		announcing, stop := context.WithCancel(t.Context())
		go func(server *mcp.Server) {
			for ; announcing.Err() == nil; time.Sleep(50 * time.Millisecond) {
				_ = server.ResourceUpdated(announcing, &mcp.ResourceUpdatedNotificationParams{URI: "news://today", Meta: mcp.Meta{"life": life}})
			}
		}(current.Load())
		s.await(t, func(update mcp.Meta) bool { return update["life"] == life })
		stop()
		current.Store(newServer())
		endpoint.CloseClientConnections()
	}
}
