package main

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/configfile"
)

const maxServerLog = 16 << 10

// A server is an endpoint or a command to dial.
type server struct {
	config *configfile.Server

	mu  sync.Mutex
	log []byte // the end of the latest child's standard error
}

// serverFor returns the server that a tool is called on.
func (f *serverFlags) serverFor(command []string, rules rulesFlag) (*server, error) {
	config, err := f.load(command, rules)
	if err != nil {
		return nil, err
	}
	offered := config.Offered()
	if len(offered) > 1 {
		return nil, fmt.Errorf("%s has several servers; choose one with --server", f.config)
	}
	return &server{config: offered[0]}, nil
}

func (s *server) dial(ctx context.Context) (*mcp.ClientSession, error) {
	s.mu.Lock()
	s.log = nil
	s.mu.Unlock()
	// A child is in a process group of its own, which a Ctrl-C does not reach. It
	// ends because an interrupt closes the client, or cancels ctx during a dial.
	transport := s.config.Transport(ctx, s, nil)
	if streamable, ok := transport.(*mcp.StreamableClientTransport); ok {
		streamable.DisableStandaloneSSE = true
	}
	return mcp.NewClient(&mcp.Implementation{Name: "mcpretry", Version: version()}, nil).Connect(ctx, transport, nil)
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

// withoutSecrets removes the URL, the header values and the variables, which errors may quote.
func (s *server) withoutSecrets(text string) string { return s.config.Hide(text) }
