package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"

	"github.com/mcpretry/mcpretry/internal/untrusted"
)

// pagePatience is how long the browser gets to fetch its last page.
const pagePatience = time.Second

// A callback is the address on loopback to which the issuer sends the browser.
type callback struct {
	url      string
	listener net.Listener
}

func listen(ctx context.Context, redirectURL string) (*callback, error) {
	address, err := loopbackOf(cmp.Or(redirectURL, "http://127.0.0.1:0"))
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return &callback{cmp.Or(redirectURL, "http://"+listener.Addr().String()+"/callback"), listener}, nil
}

// loopbackOf returns the host and port of a redirect URL.
func loopbackOf(redirectURL string) (string, error) {
	// A link is http only if it is on loopback.
	_, isLink := untrusted.Link(redirectURL)
	parsed, err := url.Parse(redirectURL)
	if !isLink || err != nil || parsed.Scheme != "http" || parsed.Port() == "" {
		return "", errors.New("the redirect URL must be like http://localhost:PORT/callback")
	}
	return parsed.Host, nil
}

// serve calls show, and returns the issuer's answer to the link. Any program on this machine, and
// any page in the browser, can reach the port, so what lacks the link's state is ignored.
func (c *callback) serve(ctx context.Context, link string, show func() error) (*auth.AuthorizationResult, error) {
	state := queryOf(link).Get("state")
	answers := make(chan url.Values, 1)
	server := &http.Server{ReadHeaderTimeout: requestTimeout, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := r.URL.Query()
		switch {
		case answer.Get("state") != state || !answer.Has("code") && !answer.Has("error"):
			http.Error(w, "This is not the sign-in that mcpretry is waiting for.", http.StatusBadRequest)
			return
		case answer.Has("error"):
			fmt.Fprintf(w, "The sign-in was refused (%s).\n", shownCode(answer.Get("error")))
		default:
			fmt.Fprintln(w, "mcpretry is finishing the sign-in. You can close this tab.")
		}
		select {
		case answers <- answer:
		default: // the page was loaded twice
		}
	})}
	go server.Serve(c.listener) //nolint:errcheck // it ends when it is closed
	defer func() {
		grace, cancel := context.WithTimeout(ctx, pagePatience)
		defer cancel()
		_ = server.Shutdown(grace)
		_ = server.Close()
	}()

	if err := show(); err != nil {
		return nil, err
	}
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case answer := <-answers:
		if answer.Has("error") {
			return nil, fmt.Errorf("the issuer refused it (%s)", shownCode(answer.Get("error")))
		}
		return &auth.AuthorizationResult{Code: answer.Get("code"), State: state, Iss: answer.Get("iss")}, nil
	}
}

// deliver does with a pasted address what a browser on this machine would have done, and reports
// whether it was accepted. The callback may be another process's. Only the address's query is used.
func deliver(ctx context.Context, link, pasted string) bool {
	address, err := loopbackOf(queryOf(link).Get("redirect_uri"))
	if err != nil {
		return false
	}
	answer := queryOf(strings.Trim(pasted, " \t\r\n\"'<>"))
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/?"+answer.Encode(), nil)
	if err != nil {
		return false
	}
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}

// queryOf returns an address's query, even if a browser has left out its scheme.
func queryOf(address string) url.Values {
	address, _, _ = strings.Cut(address, "#")
	_, query, _ := strings.Cut(address, "?")
	values, _ := url.ParseQuery(query) // what is malformed is left out
	return values
}

var errorCode = regexp.MustCompile(`^[a-z]+(_[a-z]+){1,5}$`)

// shownCode returns an OAuth error code, if it is one and not a token or a sentence.
func shownCode(code string) string {
	if errorCode.MatchString(code) {
		return code
	}
	return "no code"
}
