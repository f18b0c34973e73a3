// Package released_test opens what users have stored with a release. Never change its inputs.
//
// The releases' journals are tested in idempotency/sqlstore, and their programs and rule files by
// .ci/check-releases.
package released_test

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/internal/configfile"
)

// The file has every setting that its release knew.
func TestConfigFileOpens(t *testing.T) {
	config, err := configfile.Load("testdata/9b7934e/config.yaml", configfile.Options{})
	if err != nil {
		t.Fatal(err)
	}
	shop := config.Servers[0]
	if shop.Fallback == nil || !config.Journal.IsDurable() {
		t.Error("the fallback or the journal is missing")
	}
	opts := shop.Options
	if opts.Retry.MaxAttempts != 3 || !opts.HoldUntilReleased || opts.Tools["pay"].KeyArgument != "token" || opts.Tools["render"].Job.StatusTool != "poll" {
		t.Errorf("settings are missing from %+v", opts)
	}
}

// Each handle is what 9b7934e returned for the tool "render" of the same studio.
func TestJobHandlesResume(t *testing.T) {
	for _, stored := range []struct{ name, url, handle string }{
		{"", "http://localhost:8080/mcp", "job1.eyJpZCI6InJlbmRlcl8xIiwidG9vbCI6InJlbmRlciIsInNlcnZlciI6IjkwOTlmODIxN2Y5OWQwNTQwMWQ1MjAxOSIsImNhcnJpZWQiOiJ7XCJhY2NvdW50XCI6XCJhY21lXCJ9In0"},
		{"", "http://localhost:8080/mcp/?project=7", "job1.eyJpZCI6InJlbmRlcl8xIiwidG9vbCI6InJlbmRlciIsInNlcnZlciI6ImMwMjBiMjI4Mjk2MjRlNjA2NDExMjhkNyIsImNhcnJpZWQiOiJ7XCJhY2NvdW50XCI6XCJhY21lXCJ9In0"},
		{"studio", "http://localhost:8080/mcp", "job1.eyJpZCI6InJlbmRlcl8xIiwidG9vbCI6InJlbmRlciIsInNlcnZlciI6IjNhOTNjYjliZWQ3Y2RhZTkwM2E5YzI3OCIsImNhcnJpZWQiOiJ7XCJhY2NvdW50XCI6XCJhY21lXCJ9In0"},
	} {
		var job client.Job
		if err := job.UnmarshalText([]byte(stored.handle)); err != nil {
			t.Fatal(err)
		}
		outcome := studio(t, stored.name, stored.url).Wait(t.Context(), job, nil)
		if outcome.Err() != nil || outcome.JobID() != "render_1" {
			t.Errorf("named %q at %s: got %v", stored.name, stored.url, outcome)
		}
	}
}

// studio connects to a server with one job. A handle holds a digest of its server's URL, so the
// test's own listener stands in for the port in url.
func studio(t *testing.T, name, url string) *client.Client {
	server := clienttest.NewServer(nil)
	server.AddTool(clienttest.Tool{Name: "render", Run: func(json.RawMessage) map[string]any {
		return map[string]any{"job_id": "render_1"}
	}})
	server.AddTool(clienttest.Tool{Name: "status", Run: func(arguments json.RawMessage) map[string]any {
		var asked map[string]string
		if json.Unmarshal(arguments, &asked) != nil || asked["job_id"] != "render_1" || asked["account"] != "acme" {
			t.Errorf("the poll was %s", arguments)
		}
		return map[string]any{"state": "done"}
	}})
	listener := httptest.NewServer(server)
	t.Cleanup(listener.Close)
	t.Cleanup(server.Close)
	toListener := &http.Transport{DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, listener.Listener.Addr().String())
	}}

	dial := func(ctx context.Context) (*mcp.ClientSession, error) {
		transport := &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: client.HTTPTransport(toListener)}}
		return mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, nil).Connect(ctx, transport, nil)
	}
	c, err := client.Connect(t.Context(), dial, &client.Options{Name: name, Tools: map[string]client.Tool{
		"render": {Job: &client.JobDescription{
			ID: "job_id", StatusTool: "status", Carry: []string{"account"},
			State: "state", Succeeded: []string{"done"}, PollInterval: time.Millisecond,
		}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}
