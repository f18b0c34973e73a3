// Durable starts a worker process, kills it in the middle of a paid call, and
// starts it again. The journal gives both the same key, so the card is charged
// once.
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
	server.AddTool(clienttest.Tool{Name: "charge", TakesKey: true, Run: func(json.RawMessage) map[string]any {
		fmt.Println("server: charged the card")
		kill()
		return map[string]any{"job_id": "charge_1"}
	}})
	server.Script("charge", clienttest.AfterRunning(clienttest.Hang()))
	endpoint := httptest.NewServer(server)
	defer endpoint.Close()
	defer server.Close()

	journal := filepath.Join(dir, "journal.db")
	if err := runWorker(firstLife, endpoint.URL, journal); firstLife.Err() == nil {
		return fmt.Errorf("the worker ended before its call: %w", err)
	}
	fmt.Println("supervisor: killed the worker before the reply; starting it again")
	if err := runWorker(ctx, endpoint.URL, journal); err != nil {
		return err
	}
	fmt.Printf("server: %d requests, %d key, charged %d time\n",
		len(server.Requests("charge")), len(server.Keys("charge")), server.Executions("charge"))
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
