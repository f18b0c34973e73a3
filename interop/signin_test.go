package interop

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// signInRole makes the test binary the suite's client, by way of "call" or "proxy", or its "browser".
	signInRole     = "INTEROP_SIGNIN_ROLE"
	signInCommand  = "INTEROP_SIGNIN_COMMAND"
	scoredSignIns  = 25
	clientDocument = "https://conformance-test.local/client-metadata.json"
)

// TestSignInConformance runs the official suite's scored sign-in scenarios through the built command.
func TestSignInConformance(t *testing.T) {
	t.Parallel()
	mcpretry := filepath.Join(t.TempDir(), "mcpretry")
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", mcpretry, "./cmd/mcpretry")
	// The main module's own flags let this share its build cache.
	build.Dir, build.Env = "..", append(os.Environ(), "GOFLAGS="+regexp.MustCompile(`'-gcflags=[^']*'`).ReplaceAllString(os.Getenv("GOFLAGS"), ""))
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	node := ".python/bin/node"
	if _, err := os.Stat(node); err != nil {
		node = "node"
	}
	// The scenarios name hosts that are not on loopback. The command's requests for any would come here.
	outside := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("the command asked for %s", r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	defer outside.Close()

	for _, role := range []string{"call", "proxy"} {
		t.Run(role, func(t *testing.T) {
			suite := exec.CommandContext(t.Context(), node, "--require", "./testdata/loopback-only.cjs", "node_modules/.bin/conformance",
				"client", "--command", "'"+os.Args[0]+"'", "--requirements", "2026-07-28", "--timeout", "120000")
			suite.Env = append(os.Environ(), signInRole+"="+role, signInCommand+"="+mcpretry, "TMPDIR="+t.TempDir(),
				"HTTPS_PROXY="+outside.URL, "HTTP_PROXY="+outside.URL, "NO_PROXY=localhost,127.0.0.1")
			// It also runs scenarios that are not about signing in, which fail, so its exit code says nothing.
			output, _ := suite.CombinedOutput()
			_, summary, _ := strings.Cut(string(output), "SUMMARY ===")
			summary, unscored, _ := strings.Cut(summary, "Not scored")
			passed := 0
			for _, line := range regexp.MustCompile(`✓ (auth/\S+): [1-9]\d* passed, 0 failed\n`).FindAllStringSubmatch(summary, -1) {
				if !strings.Contains(unscored, line[1]+" ") {
					passed++
				}
			}
			if t.Logf("%d of %d", passed, scoredSignIns); passed != scoredSignIns {
				t.Errorf("%s", output)
			}
		})
	}
}

func init() {
	var err error
	switch role, url := os.Getenv(signInRole), os.Args[len(os.Args)-1]; {
	case role == "":
		return
	case role == "browser":
		// A person takes longer than a proxy lets its host's handshake wait.
		time.Sleep(2 * time.Second)
		_, err = http.Get(url) //nolint:bodyclose // the process ends
	case strings.HasPrefix(os.Getenv("MCP_CONFORMANCE_SCENARIO"), "auth/"):
		err = playSignIn(role, url)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// playSignIn calls the scenario's tool, as a user who has never signed in.
func playSignIn(role, url string) error {
	state, err := os.MkdirTemp("", "state")
	if err != nil {
		return err
	}
	var given struct {
		ID     string `json:"client_id"`
		Secret string `json:"client_secret"`
	}
	_ = json.Unmarshal([]byte(os.Getenv("MCP_CONFORMANCE_CONTEXT")), &given) // most scenarios give none
	command := exec.Command(os.Getenv(signInCommand), role, "--url", url, "--client-metadata-url", clientDocument)
	if given.Secret != "" {
		command.Args = append(command.Args, "--client-id", given.ID, "--client-secret-env", "SECRET")
	}
	command.Env = append(os.Environ(), signInRole+"=browser", "BROWSER="+os.Args[0], "SECRET="+given.Secret,
		"XDG_STATE_HOME="+state, "MCPRETRY_TOKEN_DIR="+state)
	command.Stderr = os.Stderr
	if role == "call" {
		command.Args = append(command.Args, "--tool", "test-tool")
		return command.Run()
	}

	ctx := context.Background()
	host, err := mcp.NewClient(&mcp.Implementation{Name: "host", Version: "1"}, nil).Connect(ctx, &mcp.CommandTransport{Command: command}, nil)
	if err != nil {
		return err
	}
	defer host.Close()
	if _, err := host.ListTools(ctx, nil); err != nil {
		return err
	}
	result, err := host.CallTool(ctx, &mcp.CallToolParams{Name: "test-tool", Arguments: map[string]any{}})
	if err == nil && result.IsError {
		return fmt.Errorf("the call failed: %v", result.Content[0])
	}
	return err
}
