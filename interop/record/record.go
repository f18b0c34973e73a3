package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
)

// A server is an entry of servers.json. In its settings and bodies, $MOCK stands for the
// mock's URL, and $STATUS, $REASON, $CODE and $MESSAGE for those of the scene. "$NUMBER" is
// a code without its quotes.
type server struct {
	Name        string
	Args        []string // to node
	Env         []string
	Home        map[string]json.RawMessage // files that it reads from its home directory, by path
	Read, Write mcp.CallToolParams

	Error   json.RawMessage            // the API's body for an error
	Codes   map[string]string          // the API's codes, by scene
	Success json.RawMessage            // its body for a success
	Always  map[string]json.RawMessage // answers that no scene changes, such as a sign-in, by path
}

// A recording is one labelled answer of a server.
type recording struct {
	ID         string           `json:"id"`
	Server     string           `json:"server"`
	Tool       string           `json:"tool"`
	Write      bool             `json:"write"`
	Arguments  any              `json:"arguments"`
	Classes    []classify.Class `json:"classes"`
	MayHaveRun bool             `json:"may_have_run"`

	Result *mcp.CallToolResult `json:"result,omitempty"`
	Error  *jsonrpc.Error      `json:"error,omitempty"`
}

func recordAll(ctx context.Context, out io.Writer) error {
	file, err := os.ReadFile("servers.json")
	if err != nil {
		return err
	}
	var servers []server
	if err := json.Unmarshal(file, &servers); err != nil {
		return fmt.Errorf("servers.json: %w", err)
	}
	var errs []error
	for _, s := range servers {
		if err := s.record(ctx, json.NewEncoder(out)); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", s.Name, err))
		}
	}
	return errors.Join(errs...)
}

// record plays every scene to the server's read and to its write.
func (s server) record(ctx context.Context, out *json.Encoder) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	api := &mock{server: s, scene: scenes[0]}
	web := httptest.NewServer(api)
	defer web.Close()
	home, err := os.MkdirTemp("", "record")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)
	if err := s.furnish(home); err != nil {
		return err
	}

	host := mcp.NewClient(&mcp.Implementation{Name: "record", Version: "1"}, nil)
	// Some of these servers never answer the probe of a later version.
	options := &mcp.ClientSessionOptions{ProtocolVersion: "2025-11-25"}
	session, err := host.Connect(ctx, &mcp.CommandTransport{Command: s.command(ctx, web.URL, home)}, options)
	if err != nil {
		return err
	}
	defer session.Close()

	for _, scene := range scenes {
		for _, call := range []*mcp.CallToolParams{&s.Read, &s.Write} {
			r := recording{
				ID: s.Name + "/" + call.Name + "/" + scene.name, Server: s.Name, Tool: call.Name, Write: call == &s.Write,
				Arguments: call.Arguments, Classes: scene.classes, MayHaveRun: scene.mayHaveRun,
			}
			api.stage(scene, r.Write)
			r.Result, err = session.CallTool(ctx, call)
			if err != nil && !errors.As(err, &r.Error) {
				return fmt.Errorf("%s: %w", r.ID, err)
			}
			if err := out.Encode(r); err != nil {
				return err
			}
			if !api.hasPlayed() {
				return fmt.Errorf("%s: the call did not reach the mock, so its label is wrong", r.ID)
			}
		}
	}
	return nil
}

// furnish writes the server's files, since some take their token from nowhere else.
func (s server) furnish(home string) error {
	for name, content := range s.Home {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// command gives the server none of the user's environment, and so none of their credentials.
func (s server) command(ctx context.Context, mockURL, home string) *exec.Cmd {
	// Some servers log to their standard output, which go-sdk does not forgive.
	command := exec.CommandContext(ctx, "bash", "-c", `exec node "$@" > >(grep --line-buffered '"jsonrpc"')`, "node")
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "DO_NOT_TRACK=1", "MOCK=" + mockURL, "NODE_OPTIONS=--require=./redirect.cjs"}
	for _, arg := range s.Args {
		command.Args = append(command.Args, strings.ReplaceAll(arg, "$MOCK", mockURL))
	}
	for _, setting := range s.Env {
		command.Env = append(command.Env, strings.ReplaceAll(setting, "$MOCK", mockURL))
	}
	return command
}
