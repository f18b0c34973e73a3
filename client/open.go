package client

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/dial"
	"github.com/mcpretry/mcpretry/internal/redact"
)

// A Server says where [Open] finds a server. Set URL or Command.
type Server struct {
	// URL is the server's HTTP endpoint. If it refuses streamable HTTP, the older SSE transport
	// is tried.
	URL string
	// Header is added to each request to URL, and follows no redirect to another origin.
	Header http.Header
	// Transport carries the requests to URL. It must not retry. Nil means [http.DefaultTransport].
	Transport http.RoundTripper

	// Command is the server's program and its arguments. No shell reads it. The program is
	// started again whenever it has ended; see also [StdioTransport].
	Command []string
	// Env is laid over this process's environment. Each entry has the form NAME=value.
	Env []string
	// Dir is the program's working directory. Empty means this process's.
	Dir string
	// Stderr gets the program's standard error, which can hold secrets and payloads. Nil
	// discards it.
	Stderr io.Writer

	// MCPClient makes the sessions, and so has the handlers for elicitation, sampling and
	// progress. Nil means one with none.
	MCPClient *mcp.Client
}

var (
	errURLOrCommand = errors.New("a Server needs either URL or Command")
	errBadURL       = errors.New("a Server's URL must start with http:// or https:// and name a host")
)

// Open connects to a server at a URL, or starts one as a child process. It is [Connect] on this
// package's transports, so the client sees all that decides whether a resend is safe, and
// outlasts the server's restarts. Close the client to end the session and any child.
//
// The credentials in server are hidden wherever a failure would show them to a model. Ctx bounds
// only the wait for the first session. Opts may be nil. A failure is an [*Error].
func Open(ctx context.Context, server Server, opts *Options) (*Client, error) {
	target, given, err := server.resolve()
	if err != nil {
		return nil, errorOf(delivery.Stopped(CodeNoSession, err))
	}
	hiding, secrets := *orEmpty(opts), given.Secrets()
	if server.URL != "" && server.Transport != nil {
		tokens := new(redact.Recent)
		target.Transport, secrets = dial.NoteTokens(target.Transport, tokens), append(secrets, redact.Later(tokens.Secrets)...)
	}
	if hiding.Redact = secrets.Hide; opts != nil && opts.Redact != nil {
		users := opts.Redact
		hiding.Redact = func(text string) string { return users(secrets.Hide(text)) }
	}
	return Connect(ctx, target.Dialer(server.MCPClient), &hiding)
}

// resolve returns how to dial the server, and all that it is given.
func (s Server) resolve() (dial.Target, redact.Given, error) {
	if hasURL, hasCommand := s.URL != "", len(s.Command) > 0; hasURL == hasCommand {
		return dial.Target{}, redact.Given{}, errURLOrCommand
	}
	if s.URL == "" {
		// Later dials must not see the caller's changes.
		s.Command, s.Env = slices.Clone(s.Command), slices.Clone(s.Env)
		return dial.Target{Command: s.child}, redact.Given{Args: s.Command[1:], Env: s.Env, Inherited: os.Environ()}, nil
	}
	endpoint, ok := dial.ParseURL(s.URL)
	if !ok {
		return dial.Target{}, redact.Given{}, errBadURL
	}
	target := dial.Target{URL: s.URL, Transport: dial.WithHeader(s.Transport, endpoint, s.Header)}
	return target, redact.Given{URL: endpoint, Header: s.Header}, nil
}

func (s Server) child(ctx context.Context) *exec.Cmd {
	child := exec.CommandContext(ctx, s.Command[0], s.Command[1:]...)
	child.Dir, child.Stderr = s.Dir, s.Stderr
	child.Env = append(child.Environ(), s.Env...)
	return child
}
