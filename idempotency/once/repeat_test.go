package once_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/idempotency/once"
)

// failingOnce returns a client for a shop whose first run fails.
func failingOnce(t *testing.T, failure error) (*shop, *client.Client) {
	s := new(shop)
	s.work = func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if s.runs.Load() == 1 {
			return nil, failure
		}
		return nil, nil
	}
	web := httptest.NewServer(stateless(s.server(once.Options{})))
	t.Cleanup(web.Close)
	return s, dial(t, web.URL, client.Options{})
}

func TestARepeatOfAFailureIsToldHowToRunAnew(t *testing.T) {
	s, c := failingOnce(t, errors.New("no receipt"))
	run := client.WithRun(t.Context(), "run")
	c.Do(run, plain(1))
	if advice := c.Do(run, plain(1)).Advice(); !strings.Contains(advice, "call once more") {
		t.Errorf("the advice is %q", advice)
	}
	s.wantRuns(t, 1)
	if err := c.Do(run, plain(1)).Err(); err != nil {
		t.Error(err)
	}
}

func TestOneFindingFreesACallWhoseKeyIsSpent(t *testing.T) {
	for _, failure := range []error{once.MayHaveRun(errors.New("no answer")), context.DeadlineExceeded} {
		for _, ctx := range []context.Context{t.Context(), client.WithRun(t.Context(), "run"), client.WithOperation(t.Context(), "order")} {
			s, c := failingOnce(t, failure)
			c.Do(ctx, plain(1))
			repeat := c.Do(ctx, plain(1))
			s.wantRuns(t, 1)
			if err := c.Resolve(ctx, repeat.DoubtID(), client.DidNotRun); err != nil {
				t.Fatal(err)
			}
			if err := c.Do(ctx, plain(1)).Err(); err != nil {
				t.Errorf("after %v: %v", failure, err)
			}
			s.wantRuns(t, 2)
		}
	}
}

func TestAnOldFindingFreesNoLaterTry(t *testing.T) {
	s := &shop{work: failWith(errors.New("no receipt"))}
	server, isDown := stateless(s.server(once.Options{})), new(atomic.Bool)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isDown.Load() && r.Header.Get("Mcp-Method") == "tools/call" {
			w.WriteHeader(http.StatusGatewayTimeout)
			return
		}
		server.ServeHTTP(w, r)
	}))
	t.Cleanup(web.Close)
	c, run := dial(t, web.URL, client.Options{}), client.WithRun(t.Context(), "run")
	isDown.Store(true)
	if err := c.Resolve(run, c.Do(run, plain(1)).DoubtID(), client.DidNotRun); err != nil {
		t.Fatal(err)
	}
	isDown.Store(false)
	c.Do(run, plain(1))
	c.Do(run, plain(1))
	s.wantRuns(t, 1)
}
