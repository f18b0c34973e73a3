package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/signin/testdata/mock"
)

// browserArgument makes the test binary a browser whose user clicks through.
const browserArgument = "be-a-browser"

func init() {
	if len(os.Args) == 3 && os.Args[1] == browserArgument {
		fmt.Println("a browser prints things")
		_ = mock.Browse(os.Args[2])
		os.Exit(0)
	}
}

// newSite starts a site for a user who has never signed in, and has this browser.
func newSite(t *testing.T, settings mock.Settings, browser string) *mock.Site {
	t.Setenv("MCPRETRY_TOKEN_DIR", t.TempDir())
	t.Setenv("BROWSER", browser)
	site := mock.Start(settings)
	t.Cleanup(site.Close)
	return site
}

func workingBrowser() string {
	return "no-such-browser" + string(filepath.ListSeparator) + os.Args[0] + " " + browserArgument + " %s"
}

// A transcript is what commands have printed. It hands on the links to sign in.
type transcript struct {
	mu    sync.Mutex
	text  bytes.Buffer
	links chan string
}

func newTranscript(t *testing.T) *transcript {
	log := &transcript{links: make(chan string, 100)}
	t.Cleanup(func() {
		if strings.Contains(log.String(), mock.TokenPrefix) || t.Failed() {
			t.Errorf("printed, which must hold no token:\n%.4000s", log)
		}
	})
	return log
}

func (l *transcript) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for lines := bufio.NewScanner(bytes.NewReader(p)); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "http") {
			l.links <- lines.Text()
		}
	}
	return l.text.Write(p)
}

func (l *transcript) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (l *transcript) run(t *testing.T, in io.Reader, want int, args ...string) {
	t.Helper()
	if code := run(t.Context(), args, streams{in: in, out: l, err: l}); code != want {
		t.Errorf("%v: exit code %d, want %d", args, code, want)
	}
}

// host starts a proxy in a process of its own, and makes the handshake.
func (l *transcript) host(t *testing.T, url string, opts *mcp.ClientOptions) *mcp.ClientSession {
	proxy := exec.Command(os.Args[0], "proxy", "--journal", "memory", "--url", url)
	proxy.Env, proxy.Stderr = append(os.Environ(), serverVariable+"=command"), l
	host := mcp.NewClient(&mcp.Implementation{Name: "host", Version: "1"}, opts)
	session, err := host.Connect(t.Context(), &mcp.CommandTransport{Command: proxy}, &mcp.ClientSessionOptions{ProtocolVersion: "2025-11-25"})
	if err != nil {
		t.Error(err)
		return nil
	}
	t.Cleanup(func() { session.Close() })
	return session
}

var sends atomic.Int64

// failureOfSend calls the site's tool, and returns "" if that succeeds.
func failureOfSend(t *testing.T, host *mcp.ClientSession) (text string) {
	result, err := host.CallTool(t.Context(), &mcp.CallToolParams{Name: "send", Arguments: map[string]any{"id": sends.Add(1)}})
	if err != nil {
		return err.Error()
	}
	for _, item := range result.Content {
		if words, ok := item.(*mcp.TextContent); ok && result.IsError {
			text += words.Text + "\n"
		}
	}
	return text
}

func TestLoginCallAndLogout(t *testing.T) {
	site, log, none := newSite(t, mock.Settings{}, workingBrowser()), newTranscript(t), strings.NewReader("")
	file := filepath.Join(t.TempDir(), "mcp.json")
	servers := fmt.Sprintf(`{"mcpServers": {"local": {"command": "absent"}, "shop": {"url": %q}}}`, site.URL)
	if err := os.WriteFile(file, []byte(servers), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct {
		command      string
		exit, signIn int
	}{
		{"login URL", exitOK, 1},
		{"call --tool send --url URL", exitOK, 1},
		{"tools --config FILE --server shop", exitOK, 1},
		{"logout --config FILE shop", exitOK, 1},
		{"call --tool send --no-sign-in --url URL", exitStop, 1},
		{"call --tool shop__send --config FILE", exitOK, 2},
		{"login --config FILE", exitOK, 3},
		{"login --config FILE local", exitBadInput, 3},
		{"wrap FILE", exitOK, 3},
		{"login --config FILE shop", exitOK, 4},
		{"login shop", exitUsage, 4},
		{"login --redirect-url https://example.com/callback URL", exitBadInput, 4},
	} {
		args := strings.Fields(step.command)
		for i, word := range args {
			args[i] = strings.NewReplacer("URL", site.URL, "FILE", file).Replace(word)
		}
		if log.run(t, none, step.exit, args...); site.Counts().SignIns != step.signIn {
			t.Errorf("after %s there are %d sign-ins, want %d", step.command, site.Counts().SignIns, step.signIn)
		}
	}
	site.EchoToken()
	log.run(t, none, exitStop, "call", "--tool", "send", "--url", site.URL)
}

func TestWithNoBrowserTheAddressIsPasted(t *testing.T) {
	for _, command := range []string{"login", "call --tool send"} {
		site, log := newSite(t, mock.Settings{}, "no-such-browser"), newTranscript(t)
		in, typing := io.Pipe()
		defer typing.Close()
		go func() { fmt.Fprintf(typing, "\r\nwhat?\r\n%s\r\n", mock.BrowseElsewhere(<-log.links)) }()
		log.run(t, in, exitOK, append(strings.Fields(command), "--url", site.URL)...)
	}
}

func TestProxyServesItsHostDuringASignIn(t *testing.T) {
	site, log := newSite(t, mock.Settings{}, "no-such-browser"), newTranscript(t)
	changed := make(chan struct{}, 10)
	host := log.host(t, site.URL, &mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed <- struct{}{} }})
	link := <-log.links
	var listing sync.WaitGroup
	listing.Go(func() {
		if page, err := host.ListTools(t.Context(), nil); err != nil || len(page.Tools) > 0 {
			t.Errorf("before the sign-in the list is %v, %v", page, err)
		}
	})
	if text := failureOfSend(t, host); !strings.Contains(text, "must sign in") || !strings.Contains(text, link) || strings.Contains(text, "may have run") {
		t.Errorf("the model is told %q", text)
	}
	listing.Wait()

	_ = mock.Browse(link)
	select {
	case <-changed:
	case <-time.After(time.Minute):
		t.Error("the host is not told of the tools")
	}
	if text := failureOfSend(t, host); text != "" || site.Counts().SignIns != 1 {
		t.Errorf("after %+v the model is told %q", site.Counts(), text)
	}
	site.Expire()
	site.EchoToken()
	if text := failureOfSend(t, host); !strings.Contains(text, "[hidden] is over") {
		t.Errorf("the model is told %q", text)
	}
}

// A token ends after fewer requests than there are processes, so each meets expiries at any moment.
func TestEightProcessesThroughAHundredExpiries(t *testing.T) {
	const processes, expiries, uses, calls = 8, 100, 6, 75
	site, log := newSite(t, mock.Settings{Lifetime: 1, Uses: uses}, workingBrowser()), newTranscript(t)
	var hosts sync.WaitGroup
	for range processes {
		hosts.Go(func() {
			host := log.host(t, site.URL, nil)
			for i := 0; i < calls && !t.Failed(); i++ {
				if text := failureOfSend(t, host); text != "" {
					t.Errorf("after %+v: %s", site.Counts(), text)
				}
			}
		})
	}
	hosts.Wait()
	counts, ran := site.Counts(), site.MCP.Executions("send")
	if t.Logf("%+v, and %d calls ran", counts, ran); counts.SignIns != 1 || counts.SpentTwice > 0 || counts.Refreshes < expiries || ran != processes*calls {
		t.Error("want one sign-in, a refresh for each expiry, no token spent twice, and each call run once")
	}
}
