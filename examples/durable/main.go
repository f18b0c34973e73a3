// Durable starts a worker process, kills it while it waits for a paid render, and
// starts it again. The journal gives the second one the job's ID, so it collects the
// result and pays for nothing.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/mcpretry/mcpretry/client/clienttest"
)

// The worker is this program again, with these variables set.
const (
	endpointVariable = "DURABLE_ENDPOINT"
	journalVariable  = "DURABLE_JOURNAL"
)

func main() {
	var err error
	if endpoint := os.Getenv(endpointVariable); endpoint != "" {
		err = work(context.Background(), endpoint, os.Getenv(journalVariable))
	} else {
		err = supervise(context.Background())
	}
	if err != nil {
		log.Fatal(err)
	}
}

func supervise(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "durable")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	firstLife, kill := context.WithCancel(ctx)
	defer kill()
	server := clienttest.NewServer(nil)
	server.AddTool(clienttest.Tool{Name: "render", Run: func(json.RawMessage) map[string]any {
		fmt.Println("server: charged the card, and started to render")
		return map[string]any{"job_id": "render_1", "poll_after": 0.1}
	}})
	server.AddTool(clienttest.Tool{Name: "render_status", ReadOnly: true, Run: func(json.RawMessage) map[string]any {
		if firstLife.Err() == nil {
			kill()
			return map[string]any{"state": "rendering"}
		}
		return map[string]any{"state": "done", "output": map[string]any{"file": "film.mp4"}}
	}})
	endpoint := httptest.NewServer(server)
	defer endpoint.Close()
	defer server.Close()

	journal := filepath.Join(dir, "journal.db")
	if err := runWorker(firstLife, endpoint.URL, journal); firstLife.Err() == nil {
		return fmt.Errorf("the worker ended before its wait: %w", err)
	}
	fmt.Println("supervisor: killed the worker while it waited; starting it again")
	if err := runWorker(ctx, endpoint.URL, journal); err != nil {
		return err
	}
	fmt.Printf("server: %d request to render, charged %d time\n", len(server.Requests("render")), server.Executions("render"))
	return nil
}

// runWorker runs a worker, and kills it if ctx ends.
func runWorker(ctx context.Context, endpoint, journal string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	worker := exec.CommandContext(ctx, self)
	worker.Env = append(os.Environ(), endpointVariable+"="+endpoint, journalVariable+"="+journal)
	worker.Stdout, worker.Stderr = os.Stdout, os.Stderr
	return worker.Run()
}
