package temporal

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	temporalclient "go.temporal.io/sdk/client"
	temporallog "go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/idempotency/sqlstore"
	"github.com/mcpretry/mcpretry/retry"
)

// This file runs the processes: Temporal's development server, and workers, each of
// which is this test binary again.

const (
	fleetVariable    = "TEMPORAL_TEST_FLEET"
	queue            = "tools"
	heartbeatTimeout = 3 * time.Second
)

// A fleet is what its workers share.
type fleet struct{ Temporal, Endpoint, Dir string }

func TestMain(m *testing.M) {
	if encoded := os.Getenv(fleetVariable); encoded != "" {
		var f fleet
		if err := json.Unmarshal([]byte(encoded), &f); err != nil {
			log.Fatal(err)
		}
		if err := f.work(context.Background()); err != nil {
			log.Fatal(err)
		}
		return
	}
	m.Run()
}

func dialTemporal(ctx context.Context, address string) (temporalclient.Client, error) {
	quiet := temporallog.NewStructuredLogger(slog.New(slog.DiscardHandler))
	return temporalclient.DialContext(ctx, temporalclient.Options{HostPort: address, Logger: quiet})
}

func (f fleet) work(ctx context.Context) error {
	store, err := sqlstore.OpenSQLite(ctx, filepath.Join(f.Dir, "journal.db"))
	if err != nil {
		return err
	}
	defer store.Close()
	dial := func(ctx context.Context) (*mcp.ClientSession, error) {
		return mcp.NewClient(&mcp.Implementation{Name: "worker", Version: "1"}, nil).Connect(ctx, &mcp.StreamableClientTransport{
			Endpoint:   f.Endpoint,
			HTTPClient: &http.Client{Transport: client.HTTPTransport(nil)},
		}, nil)
	}
	records := fileRecords(f.Dir)
	temporalClient, err := dialTemporal(ctx, f.Temporal)
	if err != nil {
		return err
	}
	defer temporalClient.Close()

	activities, err := NewActivities(ctx, dial, client.Options{
		Name:    "studio",
		Journal: &idempotency.Journal{Store: store},
		Retry:   retry.Policy{MaxAttempts: 1}, // Temporal does the waiting between tries
		Tools:   map[string]client.Tool{"render": {Job: renderJob}},
	}, records)
	if err != nil {
		return err
	}
	defer activities.Close()
	w := worker.New(temporalClient, queue, worker.Options{})
	w.RegisterActivity(activities.CallTool)
	w.RegisterWorkflow(Render)

	w.RegisterWorkflow(hasty)
	// Standard input ends if the test dies.
	orphaned := make(chan any)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		close(orphaned)
	}()
	return w.Run(orphaned)
}

// An ending is what Call gave a workflow.
type ending struct {
	Summary
	Failed bool
}

// hasty is a workflow that soon notices a dead worker.
func hasty(ctx workflow.Context, operation string) (ending, error) {
	options := ActivityOptions()
	options.HeartbeatTimeout = heartbeatTimeout
	summary, err := Call(workflow.WithActivityOptions(ctx, options), operation)
	return ending{summary, err != nil}, nil
}

// fileRecords takes an operation's tool from its ID, and keeps results in a directory.
type fileRecords string

func (fileRecords) Call(_ context.Context, operation string) (*mcp.CallToolParams, error) {
	tool, _, _ := strings.Cut(operation, "/")
	return &mcp.CallToolParams{Name: tool, Arguments: map[string]any{"script": secret + "arguments"}}, nil
}

// Save fails the first time, as a database may.
func (dir fileRecords) Save(_ context.Context, operation string, result *mcp.CallToolResult) error {
	encoded, err := json.Marshal(result)
	if err != nil {
		return err
	}
	if os.Mkdir(dir.path(operation)+".tried", 0o700) == nil {
		return fmt.Errorf("cannot store %s", encoded)
	}
	return os.WriteFile(dir.path(operation), encoded, 0o600)
}

func (dir fileRecords) path(operation string) string {
	return filepath.Join(string(dir), strings.ReplaceAll(operation, "/", "-"))
}

// spawn starts a process with next to none of the environment, so that no proxy or
// profile of the developer's takes it off loopback. It returns what sends it SIGKILL.
func spawn(t *testing.T, env []string, argv ...string) (kill func()) {
	t.Helper()
	var output strings.Builder
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = append([]string{"HOME=" + t.TempDir()}, env...)
	cmd.Stdout, cmd.Stderr = &output, &output
	if _, err := cmd.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v; start the tests with interop/run", err)
	}
	kill = func() {
		_ = cmd.Process.Kill() // it may have been killed before
		_ = cmd.Wait()
	}
	t.Cleanup(func() {
		if kill(); t.Failed() {
			t.Logf("%s wrote:\n%s", filepath.Base(argv[0]), &output)
		}
	})
	return kill
}

func (f fleet) startWorker(t *testing.T) (kill func()) {
	encoded, _ := json.Marshal(f) // it is three strings
	return spawn(t, []string{fleetVariable + "=" + string(encoded)}, os.Args[0])
}

// startTemporal runs the development server in memory, with no UI. By default a server
// would report to Temporal's version check.
func startTemporal(t *testing.T) (address string, c temporalclient.Client) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	free.Close()
	binary := os.Getenv("INTEROP_TEMPORAL")
	if binary == "" {
		binary = "../.temporal/bin/temporal"
	}
	spawn(t, []string{"VERSION_CHECK_DISABLED=1"}, binary, "server", "start-dev", "--headless",
		"--ip", "127.0.0.1", "--port", strconv.Itoa(free.Addr().(*net.TCPAddr).Port),
		"--dynamic-config-value", "frontend.enableServerVersionCheck=false",
		"--disable-config-env", "--disable-config-file", "--log-level", "error")

	address = free.Addr().String()
	eventually(t, "Temporal is up", func() bool {
		c, err = dialTemporal(t.Context(), address)
		return err == nil
	})
	t.Cleanup(c.Close)
	return address, c
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
