package main

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/mcpretry/mcpretry/client/clienttest"
)

// A fault is something that goes wrong with one call.
type fault struct {
	name, tool string
	step       clienttest.Step
	// beforeStart and beforeCall, if set, are done to the server at those times.
	beforeStart, beforeCall func(*site)
}

// A site is a server on a port that can be closed for a while.
type site struct {
	*clienttest.Server
	address string
	http    atomic.Pointer[http.Server]
}

func (s *site) open() error {
	listener, err := net.Listen("tcp", s.address)
	if err != nil {
		return err
	}
	s.address = listener.Addr().String()
	server := &http.Server{Handler: s.Server}
	s.http.Store(server)
	go func() { _ = server.Serve(listener) }() // it ends when it is closed
	return nil
}

// goDown closes the port, and opens it again later with the sessions forgotten.
func (s *site) goDown(d time.Duration) {
	_ = s.http.Load().Close()
	s.Restart()
	time.AfterFunc(d, func() { _ = s.open() }) // the table shows a failure
}

func faults() []fault {
	emptyStream := clienttest.AfterRunning(clienttest.Handle(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
	})))
	return []fault{
		{name: "the server is down for the first 3 s", tool: "send", beforeStart: func(s *site) { s.goDown(3 * time.Second) }},
		{name: "the server is down for 2 s later on", tool: "send", beforeCall: func(s *site) {
			s.goDown(2 * time.Second)
			time.Sleep(500 * time.Millisecond)
		}},
		{name: "the server forgets the session", tool: "send", beforeCall: func(s *site) { s.ForgetSessions(clienttest.Step{}) }},
		{name: "429 with Retry-After", tool: "send", step: clienttest.Status(http.StatusTooManyRequests, time.Second)},
		{name: "the tool says `rate_limited`", tool: "send", step: clienttest.Fail("rate_limited")},
		{name: "502 on a read", tool: "read", step: clienttest.Status(http.StatusBadGateway, 0)},
		{name: "a keyed write's reply is lost", tool: "pay", step: clienttest.LoseReply()},
		{name: "an unkeyed write's reply is lost", tool: "send", step: clienttest.LoseReply()},
		{name: "an unkeyed write's stream ends with no reply", tool: "send", step: emptyStream},
	}
}

// printFaults prints what a host gets from each of two proxies, and how often the tool ran.
func printFaults(proxies []proxy) {
	fmt.Printf("\n| fault | %s | %s |\n|---|---|---|\n", proxies[0].name, proxies[1].name)
	for _, f := range faults() {
		fmt.Printf("| %s | %s | %s |\n", f.name, f.through(proxies[0]), f.through(proxies[1]))
	}
}

func (f fault) through(p proxy) string {
	server := &site{Server: clienttest.NewServer(&clienttest.Options{ProtocolVersion: "2025-11-25"}), address: "127.0.0.1:0"}
	defer server.Close()
	if err := server.open(); err != nil {
		return err.Error()
	}
	defer func() { _ = server.http.Load().Close() }()
	url := "http://" + server.address
	for _, tool := range []clienttest.Tool{{Name: "send"}, {Name: "read", ReadOnly: true}, {Name: "pay", TakesKey: true}} {
		server.AddTool(tool)
	}
	server.Script(f.tool, f.step)

	if f.beforeStart != nil {
		f.beforeStart(server)
	}
	h, err := p.start(url)
	if err != nil {
		return err.Error()
	}
	defer h.close()
	if _, _, err := h.ask("tools/list", `{}`); err != nil {
		return err.Error()
	}
	if f.beforeCall != nil {
		f.beforeCall(server)
	}
	answer, _, err := h.ask("tools/call", fmt.Sprintf(`{"name":%q,"arguments":{}}`, f.tool))
	return fmt.Sprintf("%s (runs: %d)", describe(answer, err), server.Executions(f.tool))
}

func describe(answer []byte, err error) string {
	switch {
	case err != nil:
		return err.Error()
	case bytes.Contains(answer, []byte("may have run")):
		return "says that it may have run"
	case bytes.Contains(answer, []byte(`"isError":true`)), bytes.Contains(answer, []byte(`"error":`)):
		return "error"
	default:
		return "succeeds"
	}
}
