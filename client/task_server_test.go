package client_test

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
)

const (
	// taskID is no identifier, and no header can carry it as it is.
	taskID       = "tâche/7 SECRET-0123456789"
	taskReport   = `{"content":[{"type":"text","text":"the report"}]}`
	taskQuestion = `{"method":"elicitation/create","params":{"message":"Which?","requestedSchema":{"type":"object","properties":{}}}}`
)

// A taskServer speaks MCP's tasks, which go-sdk cannot, in either revision. Its tool
// "research" must run as a task, "either" may, and "plain" may not.
type taskServer struct {
	t       *testing.T
	version string
	name    string
	id      string // of its one task
	sse     bool
	// breaks ends each stream before its reply, which comes when the client resumes it.
	breaks bool
	// noTasks leaves tasks out of the capabilities.
	noTasks bool

	mu sync.Mutex
	// script holds the next answers to each method, as the JSON-RPC member that follows the
	// ID, or as an HTTP status. The last one is repeated.
	script   map[string][]string
	requests map[string][]taskRequest
	downTill time.Time
	owed     string // the reply of the stream that was broken off
}

type taskRequest struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Meta                 map[string]json.RawMessage `json:"_meta"`
		Name, TaskID         string
		Task, InputResponses json.RawMessage
	}
	at time.Time
}

func newTaskServer(t *testing.T, version string) *taskServer {
	s := &taskServer{t: t, version: version, name: "tasks", id: taskID, script: map[string][]string{}, requests: map[string][]taskRequest{}}
	s.on("tasks/get", s.status("working"), s.completed(taskReport))
	return s
}

func (s *taskServer) on(method string, answers ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script[method] = answers
}

func (s *taskServer) got(method string) []taskRequest {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests[method]
}

func (s *taskServer) goDown(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.downTill = time.Now().Add(d)
}

// task returns the members of a task, and any more that are given.
func (s *taskServer) task(status string, more ...string) string {
	interval := map[string]string{stateful: "pollInterval", stateless: "pollIntervalMs"}[s.version]
	members := fmt.Sprintf(`"taskId":%q,"status":%q,%q:100`, s.id, status, interval)
	return strings.Join(append([]string{members}, more...), ",")
}

func (s *taskServer) status(status string, more ...string) string {
	return `"result":{` + s.task(status, more...) + `}`
}

// completed returns the status of a task that has ended with a result.
func (s *taskServer) completed(result string) string {
	if s.version == stateless {
		return s.status("completed", `"result":`+result)
	}
	s.on("tasks/result", `"result":`+result)
	if strings.Contains(result, `"isError":true`) {
		return s.status("failed")
	}
	return s.status("completed")
}

// failed returns the status of a task that has ended with a JSON-RPC error.
func (s *taskServer) failed(failure string) string {
	if s.version == stateless {
		return s.status("failed", failure)
	}
	s.on("tasks/result", failure)
	return s.status("failed")
}

func taskError(code int, message string) string {
	return fmt.Sprintf(`"error":{"code":%d,"message":%q}`, code, message)
}

func (s *taskServer) answer(r taskRequest) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	r.at = time.Now()
	s.requests[r.Method] = append(s.requests[r.Method], r)
	declared := bytes.Contains(r.Params.Meta[mcp.MetaKeyClientCapabilities], []byte(`"extensions":{"io.modelcontextprotocol/tasks":{}}`))
	if strings.HasPrefix(r.Method, "tasks/") && (r.Params.TaskID != s.id || declared != (s.version == stateless)) {
		s.t.Errorf("%s of the task %q, with the extension declared: %v", r.Method, r.Params.TaskID, declared)
	}
	if answers := s.script[r.Method]; len(answers) > 0 {
		s.script[r.Method] = answers[min(1, len(answers)-1):]
		return answers[0]
	}

	switch {
	case r.Method == "server/discover" && s.version == stateless:
		return fmt.Sprintf(`"result":{"supportedVersions":[%q],"capabilities":{"tools":{}},"_meta":{%q:{"name":%q}}}`, stateless, mcp.MetaKeyServerInfo, s.name)
	case r.Method == "initialize":
		tasks := map[bool]string{false: `,"tasks":{"requests":{"tools":{"call":{}}}}`}[s.noTasks]
		return fmt.Sprintf(`"result":{"protocolVersion":%q,"capabilities":{"tools":{}%s},"serverInfo":{"name":%q}}`, stateful, tasks, s.name)
	case r.Method == "tools/list":
		return `"result":{"tools":[{"name":"plain","inputSchema":{"type":"object"}},` +
			`{"name":"either","inputSchema":{"type":"object"},"execution":{"taskSupport":"optional"}},` +
			`{"name":"research","inputSchema":{"type":"object"},"execution":{"taskSupport":"required"}}]}`
	case r.Method == "ping", r.Method == "tasks/update", r.Method == "tasks/cancel":
		return `"result":{}`
	case r.Method != "tools/call":
	case r.Params.Task != nil:
		return `"result":{"task":{` + s.task("working") + `}}`
	case declared && r.Params.Name != "plain":
		return s.status("working", `"resultType":"task"`)
	case r.Params.Name != "research":
		return `"result":{"content":[{"type":"text","text":"at once"}]}`
	}
	return taskError(-32601, "Method not found")
}

func rpcReply(id json.RawMessage, answer string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,%s}`, id, answer)
}

// RoundTrip serves HTTP without a network, and so in virtual time too.
func (s *taskServer) RoundTrip(req *http.Request) (*http.Response, error) {
	var r taskRequest
	if req.Body != nil {
		defer req.Body.Close()
		_ = json.NewDecoder(req.Body).Decode(&r)
	}
	s.mu.Lock()
	isDown := time.Now().Before(s.downTill)
	s.mu.Unlock()
	if isDown {
		return nil, &net.OpError{Op: "dial", Err: errors.New("connection refused")}
	}
	w := httptest.NewRecorder()
	if req.Header.Get("Last-Event-ID") != "" {
		w.Header().Set("Content-Type", "text/event-stream")
		// JSON may be spread over several lines of data.
		fmt.Fprintf(w, "id: 2\ndata: %s\n\n", strings.Replace(s.owed, ",", ",\ndata: ", 1))
		return w.Result(), nil
	}
	if r.ID == nil {
		w.WriteHeader(http.StatusAccepted)
		return w.Result(), nil
	}
	if s.version == stateless && r.Params.TaskID != "" {
		wantEqual(s.t, "Mcp-Method", req.Header.Get("Mcp-Method"), r.Method)
		name := strings.Replace(s.id, taskID, "=?base64?"+base64.StdEncoding.EncodeToString([]byte(taskID))+"?=", 1)
		wantEqual(s.t, "Mcp-Name", req.Header.Get("Mcp-Name"), name)
	}

	answer := s.answer(r)
	var status int
	switch _, err := fmt.Sscan(answer, &status); {
	case err == nil:
		w.WriteHeader(status)
	case s.breaks:
		s.owed = rpcReply(r.ID, answer)
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, "id: 1\ndata: \n\n")
	case s.sse:
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "event: message\r\ndata: %s\r\n\r\n", rpcReply(r.ID, answer))
	default:
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, rpcReply(r.ID, answer))
	}
	return w.Result(), nil
}

func (s *taskServer) overHTTP(sdk *mcp.Client) dialFunc {
	return func(ctx context.Context) (*mcp.ClientSession, error) {
		return cmp.Or(sdk, newSDKClient(nil)).Connect(ctx, &mcp.StreamableClientTransport{
			Endpoint: "http://localhost/" + s.name, HTTPClient: &http.Client{Transport: client.HTTPTransport(s)}, DisableStandaloneSSE: true,
		}, nil)
	}
}

// overStdio dials a child that relays to the server.
func (s *taskServer) overStdio(sdk *mcp.Client) dialFunc {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		s.t.Fatal(err)
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serving.Go(func() { s.serveLines(conn) })
		}
	})
	s.t.Cleanup(func() {
		_ = listener.Close()
		serving.Wait()
	})
	return (&stdioHost{listener: listener}).dialOurs(cmp.Or(sdk, newSDKClient(nil)))
}

// serveLines also knows the answer "ask", which puts a question before it takes the next one.
func (s *taskServer) serveLines(conn io.ReadWriteCloser) {
	defer conn.Close()
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		var r taskRequest
		if json.Unmarshal(lines.Bytes(), &r) != nil || r.ID == nil {
			continue
		}
		answer := s.answer(r)
		if answer == "ask" {
			fmt.Fprintln(conn, `{"jsonrpc":"2.0","id":"q",`+taskQuestion[1:])
			lines.Scan()
			answer = s.answer(r)
		}
		fmt.Fprintln(conn, rpcReply(r.ID, answer))
	}
}

// eachRevision runs a test in virtual time, once for each revision of tasks.
func eachRevision(t *testing.T, test func(*testing.T, *taskServer)) {
	for _, version := range []string{stateful, stateless} {
		bubble(t, version, func(t *testing.T) { test(t, newTaskServer(t, version)) })
	}
}
