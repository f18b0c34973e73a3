package interop

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
)

// A notionAPI stands in for api.notion.com. It answers with its errors in turn,
// and then with a page.
type notionAPI struct {
	mu       sync.Mutex
	errors   []notionError
	requests []string
}

// A notionError with no status drops the connection.
type notionError struct {
	status int
	code   string
}

func (api *notionAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	api.mu.Lock()
	defer api.mu.Unlock()
	api.requests = append(api.requests, r.URL.String()+" "+string(body))

	// A page whose own data looks like an error is still a page.
	reply := arguments{"object": "page", "id": "page-1", "properties": arguments{"status": "error", "code": "rate_limited"}}
	w.Header().Set("Content-Type", "application/json")
	if len(api.errors) > 0 {
		failure := api.errors[0]
		api.errors = api.errors[1:]
		if failure.status == 0 {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(failure.status)
		reply = arguments{"object": "error", "status": failure.status, "code": failure.code, "message": "The mock says no."}
	}
	_ = json.NewEncoder(w).Encode(reply) // the test sees a reply that did not arrive
}

// reset sets the errors to come, and returns the requests so far.
func (api *notionAPI) reset(errors ...notionError) (requests []string) {
	api.mu.Lock()
	defer api.mu.Unlock()
	requests, api.requests, api.errors = api.requests, nil, errors
	return requests
}

func TestNotionServer(t *testing.T) {
	t.Parallel()
	api := new(notionAPI)
	mock := httptest.NewServer(api)
	t.Cleanup(mock.Close)
	server := newProgram(t, []string{"node", "node_modules/@notionhq/notion-mcp-server/bin/cli.mjs", "--transport", "stdio"},
		"BASE_URL="+mock.URL, "NOTION_TOKEN=not-a-token")
	plain := connect(t, overStdio(server), client.Options{})
	session, err := plain.Session(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	unflagged := client.Wrap(session, &client.Options{Rules: preset(t, "unflagged"), Retry: quickRetries})

	const read, write = "API-retrieve-a-page", "API-post-page"
	args := map[string]arguments{
		read:  {"page_id": "page-1"},
		write: {"parent": arguments{"page_id": "page-1"}, "properties": arguments{}},
	}
	var (
		limited      = notionError{http.StatusTooManyRequests, "rate_limited"}
		broken       = notionError{http.StatusInternalServerError, "internal_server_error"}
		unavailable  = notionError{http.StatusServiceUnavailable, "service_unavailable"}
		invalid      = notionError{http.StatusBadRequest, "validation_error"}
		missing      = notionError{http.StatusNotFound, "object_not_found"}
		unauthorized = notionError{http.StatusUnauthorized, "unauthorized"}
		dropped      = notionError{}
	)
	for _, test := range []struct {
		name   string
		client *client.Client
		tool   string
		errors []notionError
		want   ending
	}{
		{"a page", unflagged, read, nil, ending{classify.Success, "", 1, false}},
		{"without the preset an error is a success", plain, read, []notionError{unauthorized}, ending{classify.Success, "", 1, false}},
		{"unauthorized", unflagged, read, []notionError{unauthorized}, ending{classify.Stop, "unauthorized", 1, false}},
		{"missing page", unflagged, read, []notionError{missing}, ending{classify.FixAndRetry, "object_not_found", 1, false}},
		{"invalid write", unflagged, write, []notionError{invalid}, ending{classify.FixAndRetry, "validation_error", 1, false}},
		{"rate-limited write is not resent", unflagged, write, []notionError{limited}, ending{classify.RetrySameCall, "rate_limited", 1, false}},
		{"read is resent after a fault", unflagged, read, []notionError{broken, unavailable}, ending{classify.Success, "", 3, false}},
		{"write is not resent after a 500", unflagged, write, []notionError{broken}, ending{classify.Stop, "internal_server_error", 1, true}},
		{"write is not resent after a 503", unflagged, write, []notionError{unavailable}, ending{classify.Stop, "service_unavailable", 1, true}},
		{"write whose reply the server lost", unflagged, write, []notionError{dropped}, ending{classify.Stop, "", 1, true}},
	} {
		t.Run(test.name, func(t *testing.T) {
			// A write that equals one in doubt would be held, so each is to another page.
			args[write]["parent"] = arguments{"page_id": strings.ReplaceAll(test.name, " ", "-")}
			api.reset(test.errors...)
			expect(t, call(t, test.client, test.tool, args[test.tool]), test.want)

			requests := api.reset()
			if len(requests) != test.want.attempts {
				t.Errorf("the API got %d requests, want %d", len(requests), test.want.attempts)
			}
			// The server would forward a key to the API, as it does any unknown argument.
			if all := strings.Join(requests, "\n"); strings.Contains(all, "idempotency") {
				t.Errorf("a key reached the API: %s", all)
			}
		})
	}
}
