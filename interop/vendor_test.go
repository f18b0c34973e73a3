package interop

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
)

// A vendor is a published server in front of a vendor's HTTP API. None of these
// sends an error code or takes a key, so the client has only the text of a
// failure and the tools' annotations to go on.
type vendor struct {
	name string

	// start returns the command line and environment that point the server at apiURL.
	start func(apiURL string) (argv, env []string)

	read, write toolCall

	// bodies holds what the API sends with each status.
	bodies map[int]string

	// alwaysInDoubt means that the server reports every failure as an internal
	// error, whose doubt no wording clears.
	alwaysInDoubt bool
}

type toolCall struct {
	tool string
	args arguments
}

var vendors = []vendor{
	{
		// A failure is a tool error whose text holds the status and the body.
		name: "HubSpot",
		start: func(apiURL string) (argv, env []string) {
			return []string{"node", "node_modules/@hubspot/mcp-server/dist/index.js"},
				[]string{"BASE_URL_OVERRIDE=" + apiURL, "PRIVATE_APP_ACCESS_TOKEN=not-a-token"}
		},
		read: toolCall{"hubspot-get-property", arguments{"objectType": "deals", "propertyName": "amount"}},
		write: toolCall{"hubspot-batch-create-objects", arguments{
			"objectType": "deals",
			"inputs":     []arguments{{"properties": arguments{"dealname": "Renewal"}}},
		}},
		bodies: map[int]string{
			http.StatusOK:                  `{"name":"amount","label":"from the mock","results":[]}`,
			http.StatusTooManyRequests:     `{"status":"error","message":"You have reached your secondly limit.","errorType":"RATE_LIMIT"}`,
			http.StatusUnauthorized:        `{"status":"error","message":"The token has expired.","category":"EXPIRED_AUTHENTICATION"}`,
			http.StatusInternalServerError: `{"status":"error","message":"internal error"}`,
		},
	},
	{
		// A failure is a JSON-RPC error, with the number -32603 whatever its cause.
		name: "GitLab",
		start: func(apiURL string) (argv, env []string) {
			return []string{"node", "node_modules/@zereight/mcp-gitlab/build/index.js"}, []string{
				"GITLAB_API_URL=" + apiURL + "/api/v4",
				"GITLAB_PERSONAL_ACCESS_TOKEN=not-a-token",
				// Otherwise the server asks npm for its latest version as it starts.
				"GITLAB_DISABLE_VERSION_CHECK=true",
			}
		},
		read:  toolCall{"list_labels", arguments{"project_id": "7"}},
		write: toolCall{"create_label", arguments{"project_id": "7", "name": "urgent", "color": "#ff0000"}},
		bodies: map[int]string{
			http.StatusOK:                  `[{"id":1,"name":"from the mock"}]`,
			http.StatusTooManyRequests:     `{"message":"Retry later"}`,
			http.StatusUnauthorized:        `{"message":"401 Unauthorized"}`,
			http.StatusInternalServerError: `{"message":"500 Internal Server Error"}`,
		},
		alwaysInDoubt: true,
	},
	{
		// A failure is a tool error that holds a message, as JSON, and no status.
		name: "Supabase",
		start: func(apiURL string) (argv, env []string) {
			return []string{
				"node", "node_modules/@supabase/mcp-server-supabase/dist/cli.js", "--api-url", apiURL,
				// The default features include one that calls supabase.com to list its tools.
				"--features", "database",
			}, []string{"SUPABASE_ACCESS_TOKEN=not-a-token"}
		},
		read:  toolCall{"list_migrations", arguments{"project_id": "shop"}},
		write: toolCall{"apply_migration", arguments{"project_id": "shop", "name": "orders", "query": "create table orders ()"}},
		bodies: map[int]string{
			http.StatusOK:                  `[{"version":"1","name":"from the mock"}]`,
			http.StatusTooManyRequests:     `{"message":"Too Many Requests"}`,
			http.StatusUnauthorized:        `{"message":"Unauthorized"}`,
			http.StatusInternalServerError: `{"message":"Internal server error"}`,
		},
	},
}

// A vendorAPI fails its first request and serves the rest, so a call that is
// resent ends as a success.
type vendorAPI struct {
	bodies map[int]string

	mu          sync.Mutex
	firstStatus int
	requests    int
}

func (api *vendorAPI) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	api.mu.Lock()
	defer api.mu.Unlock()
	api.requests++
	status := http.StatusOK
	if api.requests == 1 {
		status = api.firstStatus
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, api.bodies[status]) // the test sees a reply that did not arrive
}

// restart forgets the requests so far, and sets the status of the next one.
func (api *vendorAPI) restart(firstStatus int) {
	api.mu.Lock()
	defer api.mu.Unlock()
	api.firstStatus, api.requests = firstStatus, 0
}

func (api *vendorAPI) requestCount() int {
	api.mu.Lock()
	defer api.mu.Unlock()
	return api.requests
}

func TestVendorServersWithNoConfiguration(t *testing.T) {
	t.Parallel()
	for _, v := range vendors {
		t.Run(v.name, func(t *testing.T) {
			t.Parallel()
			testVendor(t, v)
		})
	}
}

func testVendor(t *testing.T, v vendor) {
	api := &vendorAPI{bodies: v.bodies}
	mock := httptest.NewServer(api)
	t.Cleanup(mock.Close)

	argv, env := v.start(mock.URL)
	session, err := overStdio(newProgram(t, argv, env...))(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { session.Close() })

	for _, test := range []struct {
		name   string
		call   toolCall
		status int
		want   ending
	}{
		{"a throttled read succeeds", v.read, http.StatusTooManyRequests, ending{classify.Success, "", 2, false}},
		{"a 401 stops", v.read, http.StatusUnauthorized, ending{classify.Stop, "", 1, v.alwaysInDoubt}},
		{"a write that meets a 500 is sent once", v.write, http.StatusInternalServerError, ending{classify.Stop, "", 1, true}},
	} {
		t.Run(test.name, func(t *testing.T) {
			api.restart(test.status)
			outcome := call(t, client.Wrap(session, nil), test.call.tool, test.call.args)
			expect(t, outcome, test.want)
			if got := api.requestCount(); got != test.want.attempts {
				t.Errorf("the API got %d requests, want %d", got, test.want.attempts)
			}
			if test.want.class == classify.Success {
				expectModelReads(t, outcome, "from the mock")
			} else if !outcome.Inferred {
				// A default can give the same class, as it does for -32603.
				t.Errorf("no code was inferred: %s", outcome.Explain())
			}
		})
	}
}
