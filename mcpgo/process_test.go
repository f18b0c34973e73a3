package mcpgo_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	mcpclient "github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/mcpgo"
	"github.com/mcpretry/mcpretry/retry"
)

const ledgerVariable = "MCPGO_TEST_LEDGER"

func TestMain(m *testing.M) {
	if ledger := os.Getenv(ledgerVariable); ledger != "" {
		serveAndCrash(ledger)
		return
	}
	m.Run()
}

// serveAndCrash is a child whose tool is busy at first. Then it books a new key as a
// file and dies, or answers for one that it knows.
func serveAndCrash(ledger string) {
	srv := server.NewMCPServer("shop", "1")
	var calls atomic.Int32
	srv.AddTool(mcp.NewToolWithRawSchema(keyed, "", []byte(keyedSchema)), func(_ context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if calls.Add(1) == 1 {
			return mcp.NewToolResultError("wait_busy: warming up"), nil
		}
		if os.Mkdir(filepath.Join(ledger, request.GetString("idempotency_key", "")), 0o700) == nil {
			_, _ = os.Stderr.WriteString("out of memory")
			os.Exit(1)
		}
		return mcp.NewToolResultText("done"), nil
	})
	_ = server.ServeStdio(srv)
}

func TestAdapterCarriesARunOverARestartOfTheChild(t *testing.T) {
	ledger := t.TempDir()
	adapter := mcpgo.NewAdapter(&client.Options{Retry: retry.Policy{InitialWait: time.Millisecond}})
	spawn := func() *mcpclient.Client {
		return peer{}.start(t, adapter.Wrap(transport.NewStdio(os.Args[0], []string{ledgerVariable + "=" + ledger})))
	}
	ctx := client.WithRun(t.Context(), "run")

	first := spawn()
	crashed := call(ctx, first, keyed, "a")
	crashed.wantStop(t, client.CodeConnectionLost, true)
	if errors.Is(crashed.err, transport.ErrTransportClosed) {
		t.Error("a call in doubt shows the error on which frameworks send it again")
	}
	stderr, _ := mcpclient.GetStderr(first)
	if lastWords, _ := io.ReadAll(stderr); !strings.Contains(string(lastWords), "out of memory") {
		t.Errorf("the child's stderr is %q", lastWords)
	}

	unsent := call(ctx, first, keyed, "b")
	unsent.wantStop(t, client.CodeSessionClosed, false)
	if !errors.Is(unsent.err, transport.ErrTransportClosed) {
		t.Errorf("got %v, which hides the end of the child", unsent.err)
	}

	call(ctx, spawn(), keyed, "a").wantSuccess(t, 2)
	if booked, _ := os.ReadDir(ledger); len(booked) != 1 {
		t.Errorf("the order was booked %d times", len(booked))
	}
}
