package configfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/internal/dial"
	"github.com/mcpretry/mcpretry/internal/document"
	"github.com/mcpretry/mcpretry/internal/redact"
	"github.com/mcpretry/mcpretry/signin"
)

// A Type is a way to reach a server.
type Type string

// The types of server.
const (
	Stdio Type = "stdio"
	HTTP  Type = "http" // streamable HTTP
	SSE   Type = "sse"  // the older HTTP transport
)

// A Server is all that it takes to reach one server. Most of its fields can hold secrets,
// so it prints and encodes as its name alone.
type Server struct {
	Name string
	// Prefix starts the names of its tools; see package toolname.
	Prefix string
	Type   Type

	// These are for Stdio. Use them through [Server.Cmd].
	Command string
	Args    []string
	Dir     string
	Env     map[string]*string // laid over what is inherited; nil removes a variable
	// Inherit says whether the child gets all of this process's environment or only the
	// basics. Nil means all but Withheld.
	Inherit  *bool
	Withheld []string

	// These are for HTTP and SSE. Use them through [Server.RoundTripper].
	URL    *url.URL
	Header http.Header
	OAuth  OAuth

	// Options has Name set, and no Journal but that of the defaults.
	Options client.Options
	// Fallback, if set, takes the calls that certainly did not run here.
	Fallback *Server
	// Standby means that the server is there only as another's fallback. Its tools are not
	// offered under its own name, or a model could repeat there a call that is in doubt.
	Standby bool

	file     *File // nil for a server from the command line
	entry    Entry
	refusal  error // why it must not be started
	fallback *document.Node
	given    map[string]string // the values of the variables that it names

	signIn       *signin.Transport  // or nil; it stands in for the base of RoundTripper
	rereadHeader func() http.Header // nil unless a header may come from another file
	tokens       *redact.Recent     // those that it has got since the file was read; may be nil
}

// Format prints the server's name, for every verb.
func (s Server) Format(f fmt.State, _ rune) { fmt.Fprint(f, strconv.Quote(s.Name)) }

// MarshalText returns the server's name, for JSON and for logs.
func (s Server) MarshalText() ([]byte, error) { return []byte(s.Name), nil }

// Target says how to dial the server. A child writes its standard error to stderr, and base
// carries HTTP requests. Both may be nil.
func (s *Server) Target(stderr io.Writer, base http.RoundTripper) dial.Target {
	if s.Type != Stdio {
		return dial.Target{URL: s.URL.String(), SSE: s.Type == SSE, Transport: s.RoundTripper(base)}
	}
	return dial.Target{Command: func(ctx context.Context) *exec.Cmd {
		child := s.Cmd(ctx)
		child.Stderr = stderr
		return child
	}}
}

// Cmd returns a new command that starts the server, with its folder and environment set.
func (s *Server) Cmd(ctx context.Context) *exec.Cmd {
	child := exec.CommandContext(ctx, s.program(), s.Args...)
	child.Dir = s.Dir
	child.Env = s.environment(child.Environ())
	if _, err := os.Stat(s.Dir); s.Dir != "" && err != nil {
		// Starting it would fail with an error that blames the program.
		child.Err = &exec.Error{Name: s.Command, Err: fmt.Errorf("cwd: %w", err)}
	}
	if isCommandLine(child) {
		// The usual error would quote the line, with any secret in it.
		child.Err = &exec.Error{Name: "command", Err: errCommandLine}
	}
	if s.refusal != nil {
		child.Err = &exec.Error{Name: s.Name, Err: s.refusal}
	}
	return child
}

var errCommandLine = errors.New(`not found; it has a space, so check that it is only the program, with its arguments given apart`)

// isCommandLine reports whether what stands for a child's program seems to hold its arguments too.
func isCommandLine(child *exec.Cmd) bool {
	if !strings.ContainsFunc(child.Args[0], unicode.IsSpace) {
		return false
	}
	path, _ := filepath.Abs(pathFrom(child.Dir, child.Path)) // an empty path is not found either
	_, err := exec.LookPath(path)
	return err != nil
}

// program finds the command on the PATH that the file sets, if it sets one, as hosts do.
// Package exec would search only this process's.
func (s *Server) program() string {
	path := s.Env["PATH"]
	if path == nil || filepath.Base(s.Command) != s.Command {
		return withHome(s.Command)
	}
	for _, folder := range filepath.SplitList(*path) {
		if found, err := exec.LookPath(filepath.Join(pathFrom(s.Dir, folder), s.Command)); err == nil {
			return found
		}
	}
	return s.Command
}

// RoundTripper returns base, or the default transport if that is nil, with the server's
// headers added to the requests for its own origin and to no others.
func (s *Server) RoundTripper(base http.RoundTripper) http.RoundTripper {
	if s.signIn != nil {
		base = dial.NoteTokens(s.signIn, s.tokens)
	}
	if s.rereadHeader != nil {
		return newRenewer(s, base)
	}
	return dial.WithHeader(base, s.URL, s.Header)
}
