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

const callsPerRound = 100

// An asker makes a request and times it.
type asker func(method, params string) ([]byte, time.Duration, error)

// printCost prints what each of two proxies adds to a direct call, for each kind of reply.
func printCost(proxies []proxy, rounds int) error {
	fmt.Printf("| reply | direct p50 | added by %s | added by %s | ratio | memory of %[1]s | memory of %[2]s | ratio |\n", proxies[0].name, proxies[1].name)
	fmt.Println("|---|--:|--:|--:|--:|--:|--:|--:|")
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
		{name: "1 MB as an event", size: 1_000_000},
		{name: "1 MB as JSON", size: 1_000_000, plainJSON: true},
		{name: "100 B, a journalled write", size: 100, writes: true},
	} {
		p50, memory, err := measure(proxies, rounds, c.size, c.plainJSON, c.writes)
		if err != nil {
			return err
		}
		ours, theirs := p50[1]-p50[0], p50[2]-p50[0]
		fmt.Printf("| %s | %.2f ms | %.2f ms | %.2f ms | %.2f | %.0f MiB | %.0f MiB | %.2f |\n",
			c.name, p50[0], ours, theirs, ours/theirs, memory[0], memory[1], memory[0]/memory[1])
	}
	return nil
}

// measure returns the median milliseconds of a direct call and of one through each proxy, and
// each proxy's memory afterwards.
func measure(proxies []proxy, rounds, size int, plainJSON, writes bool) (p50, memory []float64, _ error) {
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
			return nil, nil, fmt.Errorf("%s: %w", p.name, err)
		}
		defer h.close()
		hosts, askers = append(hosts, h), append(askers, h.ask)
	}

	times := make([][]time.Duration, len(askers))
	for round := range 1 + rounds {
		for i, ask := range askers {
			for range callsPerRound {
				answer, took, err := ask("tools/call", `{"name":"work","arguments":{"query":"anything"}}`)
				if err != nil || !bytes.Contains(answer, []byte("prose")) {
					return nil, nil, fmt.Errorf("a call got %.200q: %w", answer, err)
				}
				if round > 0 { // the first warms up
					times[i] = append(times[i], took)
				}
			}
		}
	}
	for _, all := range times {
		slices.Sort(all)
		p50 = append(p50, all[len(all)/2].Seconds()*1000)
	}
	for _, h := range hosts {
		resident, err := h.residentMiB()
		if err != nil {
			return nil, nil, err
		}
		memory = append(memory, resident)
	}
	return p50, memory, nil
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
