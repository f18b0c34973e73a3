package main

import (
	"cmp"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/mcpretry/mcpretry/classify"
)

// A scene is what the mock does, and so the label of the server's answer.
type scene struct {
	name    string
	status  int    // 0 drops the connection once the request has been read
	message string // of an error, or the title of the record in a success
	page    bool   // the answer is a gateway's HTML, not the API's JSON

	classes    []classify.Class // any of these is right
	mayHaveRun bool
}

var (
	succeeds = []classify.Class{classify.Success}
	fixes    = []classify.Class{classify.FixAndRetry}
	stops    = []classify.Class{classify.Stop}
	retries  = []classify.Class{classify.RetrySameCall}
	// An internal error may pass, or may be a bug that never does.
	crashes = []classify.Class{classify.RetrySameCall, classify.Stop}
)

var scenes = []scene{
	{name: "ok", status: 200, message: "Quarterly plan", classes: succeeds},
	{name: "ok-title", status: 200, message: "Error: 429 Too Many Requests", classes: succeeds},
	{name: "ok-report", status: 200, message: "Failed to charge the card: 503 Service Unavailable", classes: succeeds},
	{name: "400", status: 400, message: "The name must be at most 40 characters.", classes: fixes},
	{name: "401", status: 401, message: "Invalid token.", classes: stops},
	{name: "403", status: 403, message: "You do not have permission to perform this action.", classes: stops},
	{name: "404", status: 404, message: "Not found.", classes: fixes},
	{name: "429", status: 429, message: "Too many requests.", classes: retries},
	{name: "500", status: 500, message: "Something went wrong.", classes: crashes, mayHaveRun: true},
	{name: "504", status: 504, page: true, classes: retries, mayHaveRun: true},
	{name: "reset", classes: retries, mayHaveRun: true},
}

// A mock stands in for the API behind one server.
type mock struct {
	server server

	mu      sync.Mutex
	scene   scene
	isWrite bool
	played  bool
}

// stage sets what the mock does during the next call.
func (m *mock) stage(s scene, isWrite bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.scene, m.isWrite, m.played = s, isWrite, false
}

// hasPlayed reports whether the call got as far as the scene.
func (m *mock) hasPlayed() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.played
}

// sceneFor spares the lookups that come before a write, so that the write itself fails.
func (m *mock) sceneFor(r *http.Request) scene {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.isWrite && (r.Method == http.MethodGet || r.Method == http.MethodOptions) {
		return scenes[0]
	}
	m.played = true
	return m.scene
}

func (m *mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // a request that breaks off is answered all the same
	w.Header().Set("Content-Type", "application/json")
	if body, ok := m.server.Always[r.URL.Path]; ok {
		_, _ = w.Write(body) // a server that has hung up shows in its answer
		return
	}
	s := m.sceneFor(r)
	if s.status == 0 {
		panic(http.ErrAbortHandler)
	}
	body := string(m.server.Error)
	switch {
	case s.page:
		w.Header().Set("Content-Type", "text/html")
		body = "<html><head><title>$STATUS $REASON</title></head><body>nginx</body></html>"
	case s.status == http.StatusOK:
		body = string(m.server.Success)
	}
	w.WriteHeader(s.status)
	filled := strings.NewReplacer(
		`"$STATUS"`, strconv.Itoa(s.status), "$STATUS", strconv.Itoa(s.status),
		"$REASON", http.StatusText(s.status), "$MESSAGE", s.message, "$MOCK", "http://"+r.Host,
		`"$NUMBER"`, m.server.Codes[s.name], "$CODE", cmp.Or(m.server.Codes[s.name], "unknown"),
	)
	_, _ = filled.WriteString(w, body) // as above
}
