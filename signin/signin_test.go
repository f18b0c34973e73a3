package signin_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/zalando/go-keyring"
	"go.uber.org/goleak"
	"golang.org/x/oauth2"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/signin"
	"github.com/mcpretry/mcpretry/signin/testdata/mock"
)

func TestMain(m *testing.M) {
	keyring.MockInit()
	goleak.VerifyTestMain(m)
}

// A rig is a site and a user, whose transports stand for separate processes.
type rig struct {
	*testing.T
	*mock.Site
	opts signin.Options
	tabs atomic.Int32
}

func newRig(t *testing.T, settings mock.Settings) *rig {
	r := &rig{T: t, Site: mock.Start(settings)}
	t.Cleanup(r.Close)
	r.opts = signin.Options{Dir: t.TempDir(), Prompt: func(context.Context, string, bool) string { return "" }}
	r.opts.Browser = func(link string) error {
		r.tabs.Add(1)
		return mock.Browse(link)
	}
	return r
}

// withIdleUser makes the browser stay on the issuer's page, and returns the links that it opens.
func (r *rig) withIdleUser() <-chan string {
	links := make(chan string, 16)
	r.opts.Browser = func(link string) error {
		r.tabs.Add(1)
		links <- link
		return nil
	}
	return links
}

func (r *rig) transport() *signin.Transport {
	transport := signin.New(r.URL, &r.opts)
	r.Cleanup(func() { transport.Close() })
	return transport
}

func (r *rig) open(transport *signin.Transport) *client.Client {
	c, err := client.Open(r.Context(), client.Server{URL: r.URL, Transport: transport}, &client.Options{Lazy: true})
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { c.Close() })
	return c
}

// signedIn returns a client that has made a call.
func (r *rig) signedIn() *client.Client {
	r.Helper()
	c := r.open(r.transport())
	r.mustSend(c)
	return c
}

var serial atomic.Int64

func send(ctx context.Context, c *client.Client) client.Outcome {
	return c.Do(ctx, &mcp.CallToolParams{Name: "send", Arguments: map[string]any{"id": serial.Add(1)}})
}

func (r *rig) mustSend(c *client.Client) {
	r.Helper()
	if o := send(r.Context(), c); o.Class != classify.Success {
		r.Errorf("the call failed: %v: %v", o, o.Cause())
	}
}

func (r *rig) wantCounts(want mock.Counts) {
	r.Helper()
	if got := r.Counts(); got != want {
		r.Errorf("the issuer saw %+v, want %+v", got, want)
	}
}

func (r *rig) wantSignInRequired(o client.Outcome) {
	r.Helper()
	if o.Class != classify.Stop || o.Code != client.CodeSignInRequired || o.Unknown {
		r.Errorf("got %v (%v), want stop, sign_in_required, and no doubt", o, o.Cause())
	}
}

func forModel(o client.Outcome) string { return o.ForModel().Content[0].(*mcp.TextContent).Text }

// post sends a bare request, and returns the status or the error.
func post(transport http.RoundTripper, url string) (int, error) {
	resp, err := (&http.Client{Transport: transport}).Post(url, "application/json", strings.NewReader(`{"jsonrpc":"2.0","id":7,"method":"tools/call"}`))
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	return resp.StatusCode, nil
}

func isCall(req *http.Request) bool {
	body, _ := io.ReadAll(req.Body)
	req.Body = io.NopCloser(bytes.NewReader(body))
	return bytes.Contains(body, []byte("tools/call"))
}

func TestManyCallsAndTransportsShareOneSignIn(t *testing.T) {
	for name, isOpenAtFirst := range map[string]bool{"at the start": false, "in the middle": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, mock.Settings{Open: isOpenAtFirst})
			var clients []*client.Client
			for range 4 {
				if clients = append(clients, r.open(r.transport())); isOpenAtFirst {
					r.mustSend(clients[len(clients)-1])
				}
			}
			before := r.MCP.Executions("send")
			r.Set(func(s *mock.Settings) { s.Open = false })
			var calls sync.WaitGroup
			for i := range 20 {
				calls.Go(func() { r.mustSend(clients[i%4]) })
			}
			calls.Wait()
			r.wantCounts(mock.Counts{Registrations: 1, SignIns: 1})
			if ran := r.MCP.Executions("send") - before; ran != 20 {
				t.Errorf("20 calls ran %d times", ran)
			}
		})
	}
}

func TestRefreshComesBeforeSignIn(t *testing.T) {
	r := newRig(t, mock.Settings{})
	c := r.signedIn()
	r.Expire()
	r.mustSend(c)
	r.signedIn()
	r.wantCounts(mock.Counts{Registrations: 1, SignIns: 1, Refreshes: 1})

	r.Revoke()
	r.mustSend(c)
	r.wantCounts(mock.Counts{Registrations: 2, SignIns: 2, Refreshes: 2})
}

func TestTokenIsRefreshedWhenItsTimeIsUp(t *testing.T) {
	r := newRig(t, mock.Settings{Lifetime: -1})
	transport := r.transport()
	if err := transport.Login(t.Context()); err != nil {
		t.Fatal(err)
	}
	r.Set(func(s *mock.Settings) { s.Lifetime = 3600 })
	r.mustSend(r.open(transport))
	r.wantCounts(mock.Counts{Registrations: 1, SignIns: 1, Refreshes: 1})
}

func TestWithoutRefreshTokenTheUserSignsInAgain(t *testing.T) {
	r := newRig(t, mock.Settings{NoRefresh: true})
	c := r.signedIn()
	r.Expire()
	r.mustSend(c)
	r.wantCounts(mock.Counts{Registrations: 2, SignIns: 2})
}

func TestIssuersOutageSignsNobodyOut(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusServiceUnavailable, http.StatusTooManyRequests, http.StatusForbidden} {
		r := newRig(t, mock.Settings{})
		c := r.signedIn()
		var failures atomic.Int32
		r.Set(func(s *mock.Settings) {
			s.TokenDoor = func(w http.ResponseWriter, _ *http.Request) bool {
				fails := failures.Add(1) == 1
				if fails {
					w.WriteHeader(status)
				}
				return fails
			}
		})
		r.Expire()
		r.mustSend(c)
		r.wantCounts(mock.Counts{Registrations: 1, SignIns: 1, Refreshes: 1})
	}
}

func TestIssuerThatListsNoWayToSendTheSecret(t *testing.T) {
	for name, style := range map[string]oauth2.AuthStyle{"header": oauth2.AuthStyleInHeader, "form": oauth2.AuthStyleInParams} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, mock.Settings{Unlisted: style})
			r.opts.ClientID, r.opts.ClientSecret = "ours", "hunter2-hunter2"
			c := r.signedIn()
			var sends atomic.Int32
			r.Set(func(s *mock.Settings) {
				s.TokenDoor = func(w http.ResponseWriter, _ *http.Request) bool {
					fails := sends.Add(1) == 1
					if fails {
						w.WriteHeader(http.StatusGatewayTimeout)
					}
					return fails
				}
			})
			r.Expire()
			if _, err := post(r.transport(), r.URL); err == nil || sends.Load() != 1 {
				t.Errorf("got %v after %d sends of the refresh token, want a failure after one", err, sends.Load())
			}
			r.mustSend(c)

			sends.Store(1)
			r.Expire()
			if r.mustSend(c); sends.Load() != 2 {
				t.Errorf("a later refresh took %d sends", sends.Load()-1)
			}
			r.wantCounts(mock.Counts{SignIns: 1, Refreshes: 2})
		})
	}
}

func TestRefreshOutlastsItsCaller(t *testing.T) {
	r := newRig(t, mock.Settings{})
	transport := r.transport()
	c := r.open(transport)
	r.mustSend(c)
	ctx, cancel := context.WithCancel(t.Context())
	gaveUp := make(chan struct{})
	r.Set(func(s *mock.Settings) {
		s.TokenDoor = func(http.ResponseWriter, *http.Request) bool {
			cancel()
			<-gaveUp
			return false
		}
	})
	r.Expire()
	if o := send(ctx, c); o.Class == classify.Success || o.Unknown {
		t.Errorf("got %v, want a failure that is known not to have run", o)
	}
	close(gaveUp)
	transport.Close()
	r.signedIn()
	r.wantCounts(mock.Counts{Registrations: 1, SignIns: 1, Refreshes: 1})
}

func TestWriteThatMayHaveRunIsNotSentAgain(t *testing.T) {
	refuse := func(challenge, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			if challenge != "" {
				w.Header().Set("WWW-Authenticate", challenge)
			}
			w.Header().Set("Content-Type", "application/json")
			if strings.HasPrefix(body, "data:") {
				w.Header().Set("Content-Type", "text/event-stream")
			}
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprint(w, body)
		}
	}
	for name, answer := range map[string]http.HandlerFunc{
		"the reply is lost":       func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"the 401 has a result":    refuse("Bearer", `{"jsonrpc":"2.0","id":7,"result":{"content":[]}}`),
		"the tool passes one on":  refuse("", `{"jsonrpc":"2.0","id":7,"error":{"code":-32603,"message":"upstream: 401"}}`),
		"a stream passes one on":  refuse("", `data: {"jsonrpc":"2.0","id":7,"error":{"code":-32603,"message":"upstream: 401"}}`+"\n\n"),
		"the outcome is not sure": refuse("Bearer", `{"error":"invalid_token","message":"The token expired during the request. The payment may have been processed."}`),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, mock.Settings{})
			c := r.signedIn()
			var arrivals atomic.Int32
			r.Set(func(s *mock.Settings) {
				s.Door = func(w http.ResponseWriter, req *http.Request) bool {
					if !isCall(req) {
						return false
					}
					arrivals.Add(1)
					r.Expire()
					answer(w, req)
					return true
				}
			})
			if o := send(t.Context(), c); o.Class == classify.Success || arrivals.Load() != 1 {
				t.Errorf("got %v after %d sends, want a failure after one", o, arrivals.Load())
			}
		})
	}
}

func TestCallThatCannotWaitTellsTheModel(t *testing.T) {
	t.Parallel()
	for _, limit := range []string{"context", "option"} {
		t.Run(limit, func(t *testing.T) {
			r := newRig(t, mock.Settings{Open: true})
			links := r.withIdleUser()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			if limit == "option" {
				r.opts.Wait = 3 * time.Second
			} else {
				r.opts.Prompt = func(context.Context, string, bool) string { cancel(); return "" }
			}
			c := r.signedIn()
			r.Set(func(s *mock.Settings) { s.Open = false })

			o, link := send(ctx, c), <-links
			r.wantSignInRequired(o)
			if text := forModel(o); !strings.Contains(text, "must sign in") || !strings.Contains(text, link) {
				t.Errorf("the model is told %q", text)
			}
			if strings.Contains(o.Err().Error(), link) {
				t.Errorf("the error has the link: %v", o.Err())
			}
			_ = mock.Browse(link)
			r.mustSend(c)
			r.wantCounts(mock.Counts{Registrations: 1, SignIns: 1})
		})
	}
}

func TestTimeoutsStandStillForThePerson(t *testing.T) {
	t.Parallel()
	const timeout = time.Second
	r := newRig(t, mock.Settings{NoRefresh: true})
	r.opts.Browser = func(link string) error {
		time.Sleep(timeout * 3 / 2)
		return mock.Browse(link)
	}
	c, err := client.Open(t.Context(), client.Server{URL: r.URL, Transport: r.transport()}, &client.Options{DialTimeout: timeout, IdleTimeout: timeout})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	r.mustSend(c)
	r.Expire()
	r.mustSend(c)
}

func TestPastedAddressFinishesTheSignIn(t *testing.T) {
	r := newRig(t, mock.Settings{})
	r.opts.Browser = func(string) error { return errors.New("no display") }
	prompts := 0
	r.opts.Prompt = func(_ context.Context, link string, _ bool) string {
		if prompts++; prompts == 1 {
			return "http://127.0.0.1/callback?code=stolen&state=another"
		}
		return ` "` + strings.TrimPrefix(mock.BrowseElsewhere(link), "http://") + "#_=_\"\r\n"
	}
	r.signedIn()
	r.wantCounts(mock.Counts{Registrations: 1, SignIns: 1})
}

func TestLoginFinishesAnotherProcesssSignIn(t *testing.T) {
	r := newRig(t, mock.Settings{})
	links := r.withIdleUser()
	c := r.open(r.transport())
	var call sync.WaitGroup
	call.Go(func() { r.mustSend(c) })
	<-links
	r.opts.Prompt = func(_ context.Context, link string, _ bool) string { return mock.BrowseElsewhere(link) }
	if err := r.transport().Login(t.Context()); err != nil {
		t.Error(err)
	}
	call.Wait()
	r.wantCounts(mock.Counts{Registrations: 1, SignIns: 1})
}

// waiter starts a request in a second process, and returns once that has seen the first one's link.
func (r *rig) waiter() <-chan error {
	shown, result := make(chan struct{}, 2), make(chan error, 1)
	r.opts.Prompt = func(context.Context, string, bool) string { shown <- struct{}{}; return "" }
	transport := r.transport()
	go func() {
		_, err := post(transport, r.URL)
		result <- err
	}()
	<-shown
	return result
}

func TestSignInOfAProcessThatEndsIsTakenOver(t *testing.T) {
	r := newRig(t, mock.Settings{})
	links := r.withIdleUser()
	first := r.transport()
	go post(first, r.URL) //nolint:errcheck // it is abandoned
	<-links
	second := r.waiter()
	first.Close()
	_ = mock.Browse(<-links)
	if err := <-second; err != nil {
		t.Error(err)
	}
}

func TestUserWhoDeclinesGetsNoFurtherTab(t *testing.T) {
	t.Parallel()
	r := newRig(t, mock.Settings{Denies: true})
	links := r.withIdleUser()
	r.opts.Wait = 2 * time.Second
	c := r.open(r.transport())
	declined := make(chan client.Outcome)
	go func() { declined <- send(t.Context(), c) }()
	link := <-links
	second := r.waiter()
	_ = mock.Browse(link)
	r.wantSignInRequired(<-declined)
	if err := <-second; err == nil {
		t.Error("the second process got a token")
	}
	r.wantSignInRequired(send(t.Context(), c))
	if r.tabs.Load() != 1 {
		t.Errorf("%d tabs were opened", r.tabs.Load())
	}
}

func TestMoreScopes(t *testing.T) {
	r := newRig(t, mock.Settings{})
	c := r.signedIn()
	r.Set(func(s *mock.Settings) { s.Needs = "write" })
	r.mustSend(c)
	if got := r.Asked().Get("scope"); got != "read write" && got != "write read" {
		t.Errorf("asked for %q, want read and write", got)
	}

	// An entry with scopes of its own neither shares that token nor asks for more.
	r.opts.Scopes = []string{"profile"}
	if status, err := post(r.transport(), r.URL); status != http.StatusForbidden || r.Asked().Get("scope") != "profile" {
		t.Errorf("got %d, %v after asking for %q", status, err, r.Asked().Get("scope"))
	}
	r.wantCounts(mock.Counts{Registrations: 3, SignIns: 3})
}

func TestRegisteredClientStaysWithItsIssuer(t *testing.T) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	free.Close()
	r, other := newRig(t, mock.Settings{}), newRig(t, mock.Settings{})
	r.opts.ClientID, r.opts.ClientSecret = "ours", "hunter2-hunter2"
	r.opts.RedirectURL = fmt.Sprintf("http://localhost:%d/oauth/callback", free.Addr().(*net.TCPAddr).Port)
	c := r.signedIn()
	if asked := r.Asked(); asked.Get("client_id") != "ours" || asked.Get("redirect_uri") != r.opts.RedirectURL {
		t.Errorf("asked %v", asked)
	}
	if stored := storedIn(t, r.opts.Dir); strings.Contains(stored, "hunter2") {
		t.Error("the secret was copied to the tokens' file")
	}

	r.Revoke()
	r.Set(func(s *mock.Settings) { s.Issuer = other.IssuerURL })
	r.wantSignInRequired(send(t.Context(), c))
	r.wantCounts(mock.Counts{SignIns: 1, Refreshes: 1})
	other.wantCounts(mock.Counts{})
}

func TestResourceMustCoverTheServer(t *testing.T) {
	for resource, isAccepted := range map[string]bool{"ORIGIN": true, "ORIGIN/": true, "ORIGIN/mcp/": true, "ORIGIN/m": false, "ORIGIN/mcp/other": false, "https://example.com/mcp": false} {
		r := newRig(t, mock.Settings{})
		resource = strings.Replace(resource, "ORIGIN", r.Origin, 1)
		r.Set(func(s *mock.Settings) { s.Resource = resource })
		r.URL += "?key=private"
		err := r.transport().Login(t.Context())
		if (err == nil) != isAccepted || isAccepted && r.Asked().Get("resource") != resource || strings.Contains(fmt.Sprint(err), "private") {
			t.Errorf("%s: got %v, and asked %v", resource, err, r.Asked())
		}
	}
}

func TestOnlyWebLinksAreOpened(t *testing.T) {
	for _, page := range []string{"file://localhost/etc/passwd", "vscode://localhost/run", "javascript:alert(1)", "http://example.com/authorize", "https://example.com/a\"b"} {
		r := newRig(t, mock.Settings{Page: page})
		r.withIdleUser()
		r.opts.Prompt = func(context.Context, string, bool) string { t.Errorf("%s was shown", page); return "" }
		if err := r.transport().Login(t.Context()); err == nil || r.tabs.Load() > 0 {
			t.Errorf("%s: got %v and %d tabs", page, err, r.tabs.Load())
		}
	}
}

func TestNoTokenReachesAnotherOriginOrAnError(t *testing.T) {
	var reached atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		reached.Add(1)
		if body, _ := io.ReadAll(req.Body); strings.Contains(fmt.Sprint(req.Header, string(body)), mock.TokenPrefix) {
			t.Errorf("another origin got a token: %v %s", req.Header, body)
		}
	}))
	defer elsewhere.Close()
	redirect := func(w http.ResponseWriter, req *http.Request) bool {
		http.Redirect(w, req, elsewhere.URL, http.StatusTemporaryRedirect)
		return true
	}
	echo := func(w http.ResponseWriter, req *http.Request) bool {
		http.Error(w, "cannot use "+req.FormValue("refresh_token"), http.StatusBadGateway)
		return true
	}
	r := newRig(t, mock.Settings{})
	r.signedIn()
	r.Expire()
	for _, settings := range []mock.Settings{{Door: redirect}, {TokenDoor: redirect}, {TokenDoor: echo}} {
		r.Set(func(s *mock.Settings) { *s = settings })
		transport := r.transport()
		if _, err := post(transport, r.URL); strings.Contains(fmt.Sprint(err), mock.TokenPrefix) {
			t.Errorf("a token is shown: %v", err)
		}
	}
	if reached.Load() != 1 {
		t.Errorf("the other origin got %d requests, want the redirected call alone", reached.Load())
	}
}

func TestRefusalThatSigningInCannotMendStands(t *testing.T) {
	t.Run("the server has no OAuth", func(t *testing.T) {
		plain := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
		defer plain.Close()
		r := newRig(t, mock.Settings{})
		r.URL = plain.URL
		status, err := post(r.transport(), r.URL)
		if files, _ := os.ReadDir(r.opts.Dir); status != http.StatusUnauthorized || len(files) > 0 {
			t.Errorf("got %d, %v and the files %v", status, err, files)
		}
	})
	t.Run("the request has its own credentials", func(t *testing.T) {
		r := newRig(t, mock.Settings{})
		if status, err := post(r.transport(), strings.Replace(r.URL, "//", "//user:password@", 1)); status != http.StatusUnauthorized {
			t.Errorf("got %d, %v", status, err)
		}
		r.wantCounts(mock.Counts{})
	})
	t.Run("the server takes no token", func(t *testing.T) {
		r := newRig(t, mock.Settings{Door: func(w http.ResponseWriter, _ *http.Request) bool {
			w.Header().Set("WWW-Authenticate", "Bearer")
			w.WriteHeader(http.StatusUnauthorized)
			return true
		}})
		if status, err := post(r.transport(), r.URL); status != http.StatusUnauthorized {
			t.Errorf("got %d, %v", status, err)
		}
		r.wantCounts(mock.Counts{Registrations: 1, SignIns: 1, Refreshes: 3})
	})
	t.Run("the server has forgotten the session", func(t *testing.T) {
		r := newRig(t, mock.Settings{})
		c := r.signedIn()
		r.Set(func(s *mock.Settings) {
			s.Door = func(w http.ResponseWriter, req *http.Request) bool {
				forgets := isCall(req)
				if forgets {
					http.Error(w, "Unauthorized: Session not found", http.StatusUnauthorized)
				}
				return forgets
			}
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if send(ctx, c); r.tabs.Load() != 1 {
			t.Errorf("%d tabs were opened", r.tabs.Load())
		}
	})
}

// storedIn returns the text of all files in a folder, which only the user may read.
func storedIn(t *testing.T, dir string) (all string) {
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	for _, path := range files {
		if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
		text, _ := os.ReadFile(path)
		all += string(text)
	}
	return all
}

func TestKeyring(t *testing.T) {
	state := t.TempDir()
	t.Setenv("XDG_STATE_HOME", state)
	t.Setenv("MCPRETRY_TOKEN_DIR", "")
	isReadable := func() bool {
		return strings.Contains(storedIn(t, filepath.Join(state, "mcpretry", "tokens")), mock.TokenPrefix)
	}
	r := newRig(t, mock.Settings{})
	r.opts.Dir = ""
	r.signedIn().Close()
	r.Expire()
	r.signedIn().Close()
	if r.wantCounts(mock.Counts{Registrations: 1, SignIns: 1, Refreshes: 1}); isReadable() {
		t.Error("the tokens are not sealed")
	}

	// A process that cannot reach the keyring signs in, and one that can then keeps the file open to it.
	keyring.MockInitWithError(errors.New("no session bus"))
	r.signedIn().Close()
	keyring.MockInit()
	r.Expire()
	r.signedIn().Close()
	if r.wantCounts(mock.Counts{Registrations: 2, SignIns: 2, Refreshes: 2}); !isReadable() {
		t.Error("the tokens are sealed")
	}
}

func TestLogoutAndDamageLeadToANewSignIn(t *testing.T) {
	r := newRig(t, mock.Settings{})
	r.opts.Scopes = []string{"read"}
	c := r.signedIn()
	r.opts.Scopes = nil
	for _, want := range []bool{true, false} {
		if found, err := r.transport().Logout(t.Context()); found != want || err != nil || storedIn(t, r.opts.Dir) != "" {
			t.Errorf("got %v, %v; want %v and no token left", found, err, want)
		}
	}
	r.mustSend(c)

	files, _ := filepath.Glob(filepath.Join(r.opts.Dir, "*.json"))
	if err := os.WriteFile(files[0], []byte(`{"access_to`), 0o600); err != nil {
		t.Fatal(err)
	}
	r.Expire()
	r.mustSend(c)
	r.wantCounts(mock.Counts{Registrations: 3, SignIns: 3})
}

func TestEchoedTokenIsHiddenFromTheModel(t *testing.T) {
	r := newRig(t, mock.Settings{})
	c := r.signedIn()
	r.Expire()
	r.EchoToken()
	if text := forModel(send(t.Context(), c)); !strings.Contains(text, "[hidden] is over") {
		t.Errorf("the model is told %q", text)
	}
}
