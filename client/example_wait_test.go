package client_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
)

// connectToStudio connects to a server whose tool "render" starts a job that ends at once.
func connectToStudio() (c *client.Client, stop func()) {
	server := clienttest.NewServer(nil)
	server.AddTool(clienttest.Tool{Name: "render", Run: func(json.RawMessage) map[string]any {
		return map[string]any{"job_id": "render_1", "state": "queued"}
	}})
	server.AddTool(clienttest.Tool{Name: "render_status", Run: func(json.RawMessage) map[string]any {
		return map[string]any{"state": "done", "file": "film.mp4"}
	}})
	server.AddTool(clienttest.Tool{Name: "render_cancel"})
	c, err := client.Connect(context.Background(), server.Dial, &client.Options{Tools: map[string]client.Tool{
		"render": {Job: &client.JobDescription{
			ID: "job_id", StatusTool: "render_status", CancelTool: "render_cancel",
			State: "state", Succeeded: []string{"done"}, PollInterval: time.Millisecond,
		}},
	}})
	if err != nil {
		log.Fatal(err)
	}
	return c, func() {
		_ = c.Close()
		server.Close()
	}
}

func ExampleClient_DoAndWait() {
	c, stop := connectToStudio()
	defer stop()
	ctx := context.Background()

	outcome := c.DoAndWait(ctx, &mcp.CallToolParams{Name: "render"}, &client.WaitOptions{
		OnProgress: func(p client.Progress) { fmt.Printf("the job is %q\n", p.State) },
	})
	fmt.Println(outcome.Class, outcome.Result.StructuredContent)
	// Output:
	// the job is "queued"
	// success map[file:film.mp4 state:done]
}

func ExampleClient_Wait() {
	c, stop := connectToStudio()
	defer stop()
	ctx := context.Background()
	outcome := c.Do(ctx, &mcp.CallToolParams{Name: "render"})

	stored, err := outcome.Job().MarshalText()
	if err != nil {
		fmt.Println(err)
		return
	}

	// Later, perhaps in another process:
	var job client.Job
	if err := job.UnmarshalText(stored); err != nil {
		fmt.Println(err)
		return
	}
	outcome = c.Wait(ctx, job, nil)
	fmt.Println(outcome.Class, outcome.JobID())
	// Output: success render_1
}

func ExampleClient_CancelJob() {
	c, stop := connectToStudio()
	defer stop()

	impatient, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	outcome := c.DoAndWait(impatient, &mcp.CallToolParams{Name: "render"}, &client.WaitOptions{
		OnProgress: func(client.Progress) { giveUp() },
	})
	if outcome.Code == client.CodeJobRunning {
		fmt.Println("asked to cancel:", c.CancelJob(context.Background(), outcome.Job()) == nil)
	}
	// Output: asked to cancel: true
}

func ExampleShippedJobDescription() {
	description := client.ShippedJobDescription("sume")
	description.StatusTool = "jobs_status" // if that is what the server calls it
	fmt.Println(description.Validate())
	// Output: <nil>
}
