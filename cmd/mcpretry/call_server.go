package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
)

const maxServerLog = 16 << 10

var (
	headerName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
	// variableName is narrow so that a token given in a name's place is not echoed.
	variableName = regexp.MustCompile(`^[A-Z_][A-Z0-9_]*$`)
)

// serverFlags are the options that say how to reach the server.
type serverFlags struct {
	url     string
	headers []headerSource
}

type headerSource struct {
	name, prefix, variable string
}

func (f *serverFlags) register(flags *flag.FlagSet) {
	flags.StringVar(&f.url, "url", "", "")
	// These never fail here, where package flag would quote the value.
	flags.Func("bearer-env", "", func(variable string) error {
		f.headers = append(f.headers, headerSource{"Authorization", "Bearer ", variable})
		return nil
	})
	flags.Func("header-env", "", func(value string) error {
		name, variable, _ := strings.Cut(value, "=")
		f.headers = append(f.headers, headerSource{name, "", variable})
		return nil
	})
}

func (f *serverFlags) resolve(command []string) (*server, error) {
	switch {
	case (f.url == "") == (len(command) == 0):
		return nil, errors.New("give either --url URL or -- COMMAND")
	case f.url == "" && len(f.headers) > 0:
		return nil, errors.New("headers need --url; a command inherits the environment")
	case f.url == "":
		return &server{command: command}, nil
	}
	endpoint, err := url.Parse(f.url)
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, errors.New("--url must be an http:// or https:// URL")
	}
	s := &server{endpoint: endpoint, header: http.Header{}}
	for _, source := range f.headers {
		value, err := source.value()
		if err != nil {
			return nil, err
		}
		s.header.Add(source.name, value)
	}
	return s, nil
}

func (h headerSource) value() (string, error) {
	value := strings.TrimSpace(os.Getenv(h.variable))
	switch {
	case !headerName.MatchString(h.name) || h.variable == "":
		return "", errors.New("--header-env wants NAME=VAR, and --bearer-env wants VAR")
	case strings.HasSuffix(strings.ToLower(h.name), "idempotency-key"):
		return "", errors.New("an Idempotency-Key header makes net/http send a call again by itself; put idempotency_key in --args")
	case value == "" && !variableName.MatchString(h.variable):
		return "", errors.New("a header's environment variable is not set; give its name, not its value")
	case value == "":
		return "", fmt.Errorf("the environment variable %s is not set", h.variable)
	case strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r == 0x7f }):
		return "", fmt.Errorf("the environment variable %s holds a line break or control character", h.variable)
	}
	return h.prefix + value, nil
}

// A server is an endpoint or a command to dial.
type server struct {
	endpoint *url.URL
	header   http.Header
	command  []string

	mu  sync.Mutex
	log []byte // the end of the latest child's standard error
}

func (s *server) dial(ctx context.Context) (*mcp.ClientSession, error) {
	return mcp.NewClient(&mcp.Implementation{Name: "mcpretry", Version: version()}, nil).Connect(ctx, s.transport(ctx), nil)
}

func (s *server) transport(ctx context.Context) mcp.Transport {
	if s.endpoint != nil {
		return &mcp.StreamableClientTransport{
			Endpoint:             s.endpoint.String(),
			HTTPClient:           &http.Client{Transport: client.HTTPTransport(s)},
			DisableStandaloneSSE: true,
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log = nil
	// The child is in a process group of its own, which a Ctrl-C does not reach. It
	// ends because an interrupt closes the client, or cancels ctx during a dial.
	child := exec.CommandContext(ctx, s.command[0], s.command[1:]...)
	child.Stderr = s
	return client.StdioTransport(child)
}

// RoundTrip adds the headers, but only for the endpoint's own origin.
func (s *server) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme == s.endpoint.Scheme && req.URL.Host == s.endpoint.Host {
		req = req.Clone(req.Context())
		for name, values := range s.header {
			req.Header[name] = values
		}
	}
	return http.DefaultTransport.RoundTrip(req)
}

// Write keeps the end of a child's standard error.
func (s *server) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log = append(s.log, p...)
	s.log = s.log[max(0, len(s.log)-maxServerLog):]
	return len(p), nil
}

func (s *server) lastWords() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	lines := strings.Split(strings.TrimSpace(string(s.log)), "\n")
	return strings.Join(lines[max(0, len(lines)-10):], "\n")
}

// withoutSecrets removes the URL and the header values, which errors may quote.
func (s *server) withoutSecrets(text string) string {
	if s.endpoint == nil {
		return text
	}
	secrets := []string{s.endpoint.RawQuery, s.endpoint.User.String()}
	if len(s.endpoint.Path) > len("/v1/mcp") {
		secrets = append(secrets, s.endpoint.EscapedPath())
	}
	for _, values := range s.header {
		for _, value := range values {
			secrets = append(secrets, strings.TrimPrefix(value, "Bearer "))
		}
	}
	for _, secret := range secrets {
		if len(secret) >= 6 {
			text = strings.ReplaceAll(text, secret, "[hidden]")
		}
	}
	return text
}
