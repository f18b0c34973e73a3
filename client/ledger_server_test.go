package client_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/idempotency/sqlstore"
)

func TestTwoServersOfOneNameShareNothing(t *testing.T) {
	for name, dialer := range map[string]func(*testing.T, *clienttest.Server) dialFunc{
		"go-sdk's HTTP": func(t *testing.T, server *clienttest.Server) dialFunc {
			return dialHTTP(listen(t, server).URL, "", nil)
		},
		"stdio": func(t *testing.T, server *clienttest.Server) dialFunc {
			host := newStdioHost(t, server, "")
			return func(ctx context.Context) (*mcp.ClientSession, error) {
				child := host.command(ctx)
				child.Args = append(child.Args, host.listener.Addr().String())
				return newSDKClient(nil).Connect(ctx, client.StdioTransport(child), nil)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			east, west, opts := newServer(t, nil), newServer(t, nil), &client.Options{Journal: new(idempotency.Journal), Retry: oneAttempt}
			dialEast, run, operation := dialer(t, east), anew(t), client.WithOperation(t.Context(), "op")
			toEast, toWest := connect(t, dialEast, opts), connect(t, dialer(t, west), opts)

			for _, tool := range []string{"pay", "send"} {
				east.Script(tool, clienttest.AfterRunning(clienttest.Fail("internal_error")))
				wantEqual(t, "Unknown", toEast.Do(run, call(tool, invitation)).Unknown, true)
				wantEnding(t, toWest.Do(run, call(tool, invitation)), succeeded(1))
			}
			wantEqual(t, "the key went west", slices.Equal(east.Keys("pay"), west.Keys("pay")), false)
			wantEqual(t, "doubts in the west", len(doubtsOf(t, toWest)), 0)
			wantEnding(t, connect(t, dialEast, opts).Do(run, call("send", invitation)), heldBack)

			wantEnding(t, toEast.Do(operation, call("send", toAnother)), succeeded(1))
			wantEnding(t, toWest.Do(operation, call("send", toAnother)), ending{classify.Stop, client.CodeServerChanged, 0, false})
		})
	}
}

func journalAt(t *testing.T, path string) *idempotency.Journal {
	t.Helper()
	store, err := sqlstore.OpenSQLite(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	return &idempotency.Journal{Store: store}
}

// The file is copied while the server is at work, which is all that a crash then would leave.
func TestWriteOutlivesACrash(t *testing.T) {
	for name, c := range map[string]struct {
		tool, run, repeat string
		want              ending
	}{
		"with a key":     {"pay", "a", invitation, succeeded(1)},
		"with none":      {"send", "a", invitation, heldBack},
		"in other words": {"send", "a", rewording, heldBack},
		"with no run":    {"send", "", invitation, heldBack},
	} {
		bubble(t, name, func(t *testing.T) {
			server, ctx := newServer(t, nil), client.WithRun(t.Context(), c.run)
			live, left := filepath.Join(t.TempDir(), "live"), filepath.Join(t.TempDir(), "left")
			first := connect(t, server.Dial, &client.Options{Journal: journalAt(t, live)})
			server.Script(c.tool, clienttest.AfterRunning(clienttest.Hang()))
			inBackground(t, func() { first.Do(ctx, call(c.tool, invitation)) })
			time.Sleep(5 * time.Second)
			file, err := os.ReadFile(live)
			wantEqual(t, "error", err, nil)
			wantEqual(t, "error", os.WriteFile(left, file, 0o600), nil)

			restarted := connect(t, server.Dial, &client.Options{Journal: journalAt(t, left)})
			wantEnding(t, restarted.Do(ctx, call(c.tool, c.repeat)), c.want)
			wantEqual(t, "executions", server.Executions(c.tool), 1)
			wantEqual(t, "is still listed", len(doubtsOf(t, restarted)) == 1, c.want.unknown)
		})
	}
}

func TestReplicaSettlesAnothersDoubt(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		server, ctx, path := newServer(t, nil), anew(t), filepath.Join(t.TempDir(), "journal")
		first := connect(t, server.Dial, &client.Options{Journal: journalAt(t, path)})
		replica := connect(t, server.Dial, &client.Options{Journal: journalAt(t, path)})
		id := leaveInDoubt(ctx, t, server, first, "send").DoubtID()
		wantEnding(t, replica.Do(ctx, call("send", rewording)), heldBack)
		wantEqual(t, "class", first.Do(ctx, finding(id, "different_call")).Class, classify.Success)
		wantEnding(t, replica.Do(ctx, call("send", rewording)), succeeded(1))
		wantEqual(t, "class", replica.Do(ctx, finding(id, "ran")).Class, classify.Success)
		wantEnding(t, first.Do(ctx, call("send", invitation)), succeeded(1))
	})
}
