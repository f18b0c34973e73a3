package recipes

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
)

type object = map[string]any

const finalAnswer = "All done."

// A toolCall is what a model asks for. The arguments are as it wrote them.
type toolCall struct{ name, arguments string }

// A model stands in for a model API. It asks for one of its calls on each turn,
// and then gives finalAnswer.
type model struct {
	url string

	mu       sync.Mutex
	requests []string
}

// startModel takes the API's way of wording a turn, which gets nil for the last.
func startModel(t *testing.T, calls []toolCall, word func(turn int, call *toolCall) object) *model {
	m := new(model)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short body fails the test later
		m.mu.Lock()
		defer m.mu.Unlock()
		turn := len(m.requests)
		m.requests = append(m.requests, string(body))

		var call *toolCall
		if turn < len(calls) {
			call = &calls[turn]
		}
		w.Header().Set("Content-Type", "application/json")
		if err := json.NewEncoder(w).Encode(word(turn, call)); err != nil {
			t.Error(err)
		}
	}))
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

func (m *model) seen() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.requests
}

// lastMessage returns the newest message of a request: after a call, its result.
func lastMessage(t *testing.T, request string) string {
	t.Helper()
	var body struct{ Messages []json.RawMessage }
	if err := json.Unmarshal([]byte(request), &body); err != nil || len(body.Messages) == 0 {
		t.Fatalf("no messages in %s: %v", request, err)
	}
	return string(body.Messages[len(body.Messages)-1])
}
