package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	callsPerRound = 100
	// A round of large replies has as many calls as carry this many bytes.
	bytesPerRound = 10_000_000
)

// A cost is what one way to the server takes. A direct call has only the first.
type cost struct {
	p50       float64 // in milliseconds
	cpu       float64 // in milliseconds for each call
	memoryMiB float64 // resident afterwards
}

// An asker makes a request and times it.
type asker func(method, params string) ([]byte, time.Duration, error)

// printCost prints what each of two proxies adds to a direct call, for each kind of reply.
func printCost(proxies []proxy, rounds int) error {
	fmt.Printf("| reply | direct p50 | added by %s | added by %s | ratio | CPU of %[1]s | CPU of %[2]s | ratio | memory of %[1]s | memory of %[2]s |\n", proxies[0].name, proxies[1].name)
	fmt.Println("|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|")
	for _, c := range []struct {
		name      string
		size      int
		plainJSON bool
		writes    bool
	}{
		{name: "100 B as an event", size: 100},
		{name: "100 B as JSON", size: 100, plainJSON: true},
		{name: "10 KB as an event", size: 10_000},
		{name: "100 KB as an event", size: 100_000},
		{name: "100 KB as JSON", size: 100_000, plainJSON: true},
		{name: "1 MB as an event", size: 1_000_000},
		{name: "1 MB as JSON", size: 1_000_000, plainJSON: true},
		{name: "100 B, a journalled write", size: 100, writes: true},
	} {
		costs, err := measure(proxies, rounds, c.size, c.plainJSON, c.writes)
		if err != nil {
			return err
		}
		direct, ours, theirs := costs[0].p50, costs[1], costs[2]
		fmt.Printf("| %s | %.2f ms | %.2f ms | %.2f ms | %.2f | %.2f ms | %.2f ms | %.2f | %.0f MiB | %.0f MiB |\n",
			c.name, direct, ours.p50-direct, theirs.p50-direct, (ours.p50-direct)/(theirs.p50-direct),
			ours.cpu, theirs.cpu, ours.cpu/theirs.cpu, ours.memoryMiB, theirs.memoryMiB)
	}
	return nil
}

// measure returns the cost of a direct call, and of one through each proxy. They take turns call by
// call, so that other work on the machine slows them alike.
func measure(proxies []proxy, rounds, size int, plainJSON, writes bool) ([]cost, error) {
	text := strings.Repeat("a line of \"prose\".\n ", size/20)
	server := mcp.NewServer(&mcp.Implementation{Name: "compare"}, nil)
	tool := &mcp.Tool{Name: "work", InputSchema: map[string]any{"type": "object"}, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: !writes}}
	server.AddTool(tool, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil
	})
	endpoint := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{JSONResponse: plainJSON}))
	defer endpoint.Close()

	askers := []asker{direct(endpoint.URL)}
	var hosts []*host
	for _, p := range proxies {
		h, err := p.start(endpoint.URL)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", p.name, err)
		}
		defer h.close()
		hosts, askers = append(hosts, h), append(askers, h.ask)
	}

	calls := min(callsPerRound, bytesPerRound/size)
	if _, err := takeTurns(askers, calls); err != nil { // to warm up
		return nil, err
	}
	var cpuBefore []time.Duration
	for _, h := range hosts {
		cpuBefore = append(cpuBefore, h.cpuTime())
	}
	times, err := takeTurns(askers, rounds*calls)
	if err != nil {
		return nil, err
	}

	costs := make([]cost, len(askers))
	for i, all := range times {
		slices.Sort(all)
		costs[i].p50 = all[len(all)/2].Seconds() * 1000
	}
	for i, h := range hosts {
		costs[1+i].cpu = (h.cpuTime() - cpuBefore[i]).Seconds() * 1000 / float64(rounds*calls)
		if costs[1+i].memoryMiB, err = h.residentMiB(); err != nil {
			return nil, err
		}
	}
	return costs, nil
}

// takeTurns has each asker make so many calls, and returns how long they took.
func takeTurns(askers []asker, calls int) ([][]time.Duration, error) {
	times := make([][]time.Duration, len(askers))
	for range calls {
		for i, ask := range askers {
			answer, took, err := ask("tools/call", `{"name":"work","arguments":{"query":"anything"}}`)
			if err != nil || !bytes.Contains(answer, []byte("prose")) {
				return nil, fmt.Errorf("a call got %.200q: %w", answer, err)
			}
			times[i] = append(times[i], took)
		}
	}
	return times, nil
}

// direct posts to the server itself, on a session of its own.
func direct(url string) asker {
	var session string
	post := func(body string) ([]byte, time.Duration, error) {
		req, err := http.NewRequest(http.MethodPost, url, strings.NewReader(body))
		if err != nil {
			return nil, 0, err
		}
		req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		if session != "" {
			req.Header.Set("Mcp-Session-Id", session)
		}
		began := time.Now()
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			return nil, 0, err
		}
		defer resp.Body.Close()
		if id := resp.Header.Get("Mcp-Session-Id"); id != "" {
			session = id
		}
		answer, err := io.ReadAll(resp.Body)
		return answer, time.Since(began), err
	}
	// If these fail, so does the first call.
	_, _, _ = post(request(0, "initialize", handshake))
	_, _, _ = post(greeted)

	id := 0
	return func(method, params string) ([]byte, time.Duration, error) {
		id++
		return post(request(id, method, params))
	}
}
