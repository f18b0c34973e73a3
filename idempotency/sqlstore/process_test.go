package sqlstore_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/idempotency"
)

const jobVariable = "MCPRETRY_TEST_JOB"

// A job is what a worker process does.
type job struct {
	Database   database
	Endpoint   string
	Tool       string
	Operations int
	// PauseAt makes the worker print "paused" and wait to be killed, after it has
	// written a pending entry or before it writes a done one.
	PauseAt idempotency.State
}

func TestMain(m *testing.M) {
	if encoded := os.Getenv(jobVariable); encoded != "" {
		var j job
		if err := json.Unmarshal([]byte(encoded), &j); err != nil {
			log.Fatal(err)
		}
		if err := j.work(context.Background()); err != nil {
			log.Fatal(err)
		}
		return
	}
	os.Exit(m.Run())
}

func (j job) work(ctx context.Context) error {
	store, err := j.Database.open(ctx)
	if err != nil {
		return err
	}
	defer store.Close()
	c, err := client.Connect(ctx, func(ctx context.Context) (*mcp.ClientSession, error) {
		transport := &mcp.StreamableClientTransport{Endpoint: j.Endpoint, HTTPClient: &http.Client{Transport: client.HTTPTransport(nil)}}
		return mcp.NewClient(&mcp.Implementation{Name: "worker"}, nil).Connect(ctx, transport, nil)
	}, &client.Options{Journal: &idempotency.Journal{Store: pausingStore{store, j.PauseAt}}})
	if err != nil {
		return err
	}
	defer c.Close()
	for i := range j.Operations {
		outcome := c.Do(client.WithOperation(ctx, fmt.Sprint(j.Tool, i)), &mcp.CallToolParams{Name: j.Tool, Arguments: map[string]int{"n": i}})
		fmt.Println(outcome.Class, outcome.Code, outcome.Unknown)
	}
	return nil
}

type pausingStore struct {
	idempotency.Store
	pauseAt idempotency.State
}

func (s pausingStore) Swap(ctx context.Context, id, revision string, next *idempotency.Entry) (bool, error) {
	if next.State != s.pauseAt {
		return s.Store.Swap(ctx, id, revision, next)
	}
	if next.State == idempotency.Pending {
		if won, err := s.Store.Swap(ctx, id, revision, next); !won {
			return false, err
		}
	}
	fmt.Println("paused")
	select {}
}

// run runs the job in a child process, which gets SIGKILL if ctx ends.
func (j job) run(ctx context.Context, out io.Writer) error {
	encoded, _ := json.Marshal(j)
	child := exec.CommandContext(ctx, os.Args[0])
	child.Env = append(os.Environ(), jobVariable+"="+string(encoded), "GORACE=atexit_sleep_ms=0")
	child.Stdout, child.Stderr = out, os.Stderr
	return child.Run()
}

func serve(t *testing.T, tool string, run func(json.RawMessage) map[string]any) (*clienttest.Server, string) {
	server := clienttest.NewServer(&clienttest.Options{JSONResponse: true})
	server.AddTool(clienttest.Tool{Name: tool, TakesKey: tool == "keyed", Run: run})
	endpoint := httptest.NewServer(server)
	t.Cleanup(endpoint.Close)
	t.Cleanup(server.Close)
	return server, endpoint.URL
}

type writerFunc func()

func (f writerFunc) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

func TestKilledWorkerRunsNothingTwice(t *testing.T) {
	const succeeded, unknown = "success  false\n", "stop operation_in_doubt true\n"
	onEachDatabase(t, func(t *testing.T, create func(*testing.T) database) {
		for _, test := range []struct {
			point, tool string
			pauseAt     idempotency.State
			rerun       string
			executions  int
		}{
			{"before the send", "keyed", idempotency.Pending, succeeded, 1},
			{"after the tool ran", "keyed", "", succeeded, 1},
			{"before the record", "keyed", idempotency.Done, succeeded, 1},
			{"before the send", "unkeyed", idempotency.Pending, unknown, 0},
			{"after the tool ran", "unkeyed", "", unknown, 1},
			{"before the record", "unkeyed", idempotency.Done, unknown, 1},
		} {
			t.Run(test.tool+" "+test.point, func(t *testing.T) {
				life, kill := context.WithCancel(t.Context())
				defer kill()
				server, url := serve(t, test.tool, func(json.RawMessage) map[string]any {
					if test.pauseAt == "" {
						kill()
					}
					return nil
				})
				if test.pauseAt == "" {
					server.Script(test.tool, clienttest.AfterRunning(clienttest.Hang()))
				}
				j := job{create(t), url, test.tool, 1, test.pauseAt}
				if err := j.run(life, writerFunc(kill)); err == nil || life.Err() == nil {
					t.Fatalf("the worker was not killed: %v", err)
				}

				// The rerun would otherwise wait for the dead worker's lease to end.
				j.Database.exec(t, `UPDATE mcpretry_operations SET lease_end_us = 1, leases = ''`)
				var out bytes.Buffer
				j.PauseAt = ""
				if err := j.run(t.Context(), &out); err != nil || out.String() != test.rerun {
					t.Errorf("the rerun gave %q, %v; want %q", &out, err, test.rerun)
				}
				if got := server.Executions(test.tool); got != test.executions || len(server.Keys(test.tool)) > 1 {
					t.Errorf("%d executions under %d keys; want %d", got, len(server.Keys(test.tool)), test.executions)
				}
			})
		}
	})
}

func TestRacingWorkersRunEachOperationOnce(t *testing.T) {
	workers, operations := 8, 50
	if testing.Short() {
		operations = 20
	}
	onEachDatabase(t, func(t *testing.T, create func(*testing.T) database) {
		for _, tool := range []string{"keyed", "unkeyed"} {
			t.Run(tool, func(t *testing.T) {
				var ran sync.Map
				server, url := serve(t, tool, func(arguments json.RawMessage) map[string]any {
					var args struct{ N int }
					_ = json.Unmarshal(arguments, &args)
					if _, again := ran.LoadOrStore(args.N, true); again {
						t.Errorf("operation %d ran twice", args.N)
					}
					return nil
				})
				j := job{Database: create(t), Endpoint: url, Tool: tool, Operations: operations}
				var racers sync.WaitGroup
				for range workers {
					racers.Go(func() {
						var out bytes.Buffer
						err := j.run(t.Context(), &out)
						if sound := strings.Count(out.String(), "success") + strings.Count(out.String(), "operation_in_doubt true"); err != nil || sound != operations {
							t.Errorf("a worker gave %v:\n%s", err, &out)
						}
					})
				}
				racers.Wait()

				done := 0
				for entry, err := range (&idempotency.Journal{Store: j.Database.mustOpen(t)}).List(t.Context()) {
					if err == nil && entry.State == idempotency.Done {
						done++
					}
				}
				if got := server.Executions(tool); got != operations || done != operations {
					t.Errorf("%d executions and %d entries done; want %d", got, done, operations)
				}
			})
		}
	})
}
