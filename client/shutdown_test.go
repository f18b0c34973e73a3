package client_test

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
)

var turnedAway = ending{class: classify.Stop, code: client.CodeClientClosed}

func slowly(duration time.Duration, step clienttest.Step) clienttest.Step {
	return clienttest.Progress(0, duration, step)
}

// begin starts a call, and returns once it is under way.
func begin(t *testing.T, do func(context.Context, *mcp.CallToolParams) client.Outcome, params *mcp.CallToolParams) (end func() client.Outcome) {
	ended := make(chan client.Outcome, 1)
	go func() { ended <- do(t.Context(), params) }()
	synctest.Wait()
	return func() client.Outcome { return <-ended }
}

func TestShutdownLetsCallsFinishAndTurnsNewOnesAway(t *testing.T) {
	for name, through := range map[string]func(*client.Client) *client.Client{
		"direct":  func(c *client.Client) *client.Client { return c },
		"wrapped": func(c *client.Client) *client.Client { return client.Wrap(c, nil) },
	} {
		bubble(t, name, func(t *testing.T) {
			server := newServer(t, nil)
			owner := connect(t, server.Dial, nil)
			c := through(owner)
			server.Script("send", clienttest.LoseReply(), slowly(10*time.Second, clienttest.Step{}))
			server.Script("pay", slowly(20*time.Second, clienttest.LoseReply()))
			c.Do(t.Context(), call("send", another))
			plain, keyed := begin(t, c.Do, call("send", "")), begin(t, c.Do, call("pay", ""))

			var shutdown sync.WaitGroup
			shutdown.Go(func() { wantEqual(t, "Shutdown", owner.Shutdown(t.Context()), nil) })
			synctest.Wait()
			wantEnding(t, c.Do(t.Context(), call("put", "")), turnedAway)
			wantEqual(t, "a repeat is told of its doubt", c.Do(t.Context(), call("send", another)).Unknown, true)
			wantEqual(t, "Health", errors.Is(c.Health(), client.ErrClosed), true)
			wantEqual(t, "Ready", errors.Is(c.Ready(t.Context()), client.ErrClosed), true)

			shutdown.Wait()
			wantEnding(t, plain(), succeeded(1))
			wantEnding(t, keyed(), succeeded(2))
			wantEqual(t, "late executions", server.Executions("put"), 0)
		})
	}
}

func TestShutdownOutOfTimeCutsNothingOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newServer(t, nil)
		c := connect(t, server.Dial, nil)
		server.Script("send", slowly(10*time.Second, clienttest.Step{}))
		underWay := begin(t, c.Do, call("send", ""))

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		wantEqual(t, "Shutdown", c.Shutdown(ctx), context.DeadlineExceeded)
		wantEnding(t, underWay(), succeeded(1))
		wantEqual(t, "a second Shutdown", c.Shutdown(ctx), nil)
	})
}

func TestShutdownLetsACheckLook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newServer(t, nil)
		var c *client.Client
		c = connect(t, server.Dial, &client.Options{Check: func(ctx context.Context, _ *mcp.CallToolParams, _ client.Outcome) client.Finding {
			if c.Do(ctx, call("read", "")).Err() != nil {
				return client.CannotTell
			}
			return client.Ran
		}})
		server.Script("send", slowly(10*time.Second, clienttest.LoseReply()))
		underWay := begin(t, c.Do, call("send", ""))
		wantEqual(t, "Shutdown", c.Shutdown(t.Context()), nil)
		wantEnding(t, underWay(), ending{class: classify.Success, code: client.CodeAlreadyDone, attempts: 1})
	})
}

func TestGroupShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newServer(t, nil)
		g, err := client.NewGroup([]client.Member{{Client: connect(t, server.Dial, &client.Options{Name: "shop"})}}, nil)
		wantEqual(t, "error", err, nil)
		server.Script("send", slowly(10*time.Second, clienttest.Step{}))
		underWay := begin(t, g.Do, call("shop__send", ""))
		wantEqual(t, "Shutdown", g.Shutdown(t.Context()), nil)
		wantEnding(t, underWay(), succeeded(1))
		wantEnding(t, g.Do(t.Context(), call("shop__send", another)), turnedAway)
	})
}

func TestReadyOutlastsAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newServer(t, nil)
		server.Outage(10 * time.Minute)
		c, began := connect(t, server.Dial, &client.Options{Lazy: true}), time.Now()

		probe, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		wantEqual(t, "a probe runs out of time", errors.Is(c.Ready(probe), context.DeadlineExceeded), true)
		wantEqual(t, "Ready", c.Ready(t.Context()), nil)
		if waited := time.Since(began); waited < 10*time.Minute || waited > 11*time.Minute {
			t.Errorf("ready after %v", waited)
		}
	})
}

func TestReadyEndsAtOnceOnABadToken(t *testing.T) {
	endpoint := listen(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	c, err := client.Open(t.Context(), client.Server{URL: endpoint.URL}, &client.Options{Lazy: true})
	wantEqual(t, "error", err, nil)
	defer c.Close()
	failure, _ := errors.AsType[*client.Error](c.Ready(t.Context()))
	wantEqual(t, "class", failure.Outcome.Class, classify.Stop)
}
