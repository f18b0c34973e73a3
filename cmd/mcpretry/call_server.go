package main

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/internal/configfile"
	"github.com/mcpretry/mcpretry/internal/dial"
	"github.com/mcpretry/mcpretry/internal/identity"
	"github.com/mcpretry/mcpretry/internal/job"
	"github.com/mcpretry/mcpretry/internal/redact"
)

// A server is an endpoint or a command to dial.
type server struct {
	config   *configfile.Server
	fallback *server // may be nil
	// secrets are the credentials that it and its fallback were given. Its arguments are secrets
	// only in what a child prints, since an answer may need to name a folder.
	secrets, arguments redact.Secrets
	// cameUp means that a dial has worked.
	cameUp atomic.Bool
	// log has the latest child's standard error.
	log atomic.Pointer[childLog]
}

func newServer(config *configfile.Server) *server {
	s := &server{config: config}
	for each := config; each != nil; each = each.Fallback {
		s.secrets = append(s.secrets, each.Secrets()...)
		s.arguments = append(s.arguments, redact.Arguments(each.Args)...)
	}
	if config.Fallback != nil {
		s.fallback = newServer(config.Fallback)
	}
	return s
}

// serverFor returns the server that a tool is called on, or that has a resumed job, and the
// name under which its caller knows the tool. Of a file's servers it resolves only that one, so
// the others' variables need not be set.
func (f serverFlags) serverFor(tool string, resumed client.Job, command []string, rules rulesFlag) (*server, string, error) {
	if f.config == "" {
		config, err := f.load(command, rules)
		if err != nil {
			return nil, "", err
		}
		return newServer(config.Servers[0]), tool, nil
	}

	file, err := configfile.Parse(f.config)
	if err != nil {
		return nil, "", err
	}
	name, found := file.ServerOf(tool)
	if !resumed.IsZero() {
		name, found = serverOfJob(file, resumed)
	}
	isChosen := len(f.only) == 0 || slices.Contains(f.only, name)
	namesServer := found && isChosen
	if namesServer {
		f.only = []string{name}
	}
	config, err := f.resolve(file, rules)
	if err != nil {
		return nil, "", err
	}

	offered := config.Offered()
	if len(offered) > 1 && !resumed.IsZero() {
		return nil, "", fmt.Errorf("--resume: none of these servers in %s started the job; give the server options of the call that did", f.config)
	}
	if len(offered) > 1 {
		var prefixes []string
		for _, each := range offered {
			prefixes = append(prefixes, each.Prefix)
		}
		return nil, "", fmt.Errorf("%s has several servers; write --tool SERVER__TOOL, where SERVER is one of: %s", f.config, strings.Join(prefixes, ", "))
	}
	if !namesServer {
		tool = offered[0].Prefix + "__" + tool
	}
	return newServer(offered[0]), tool, nil
}

// serverOfJob returns the name of the file's server that started a job.
func serverOfJob(file *configfile.File, started client.Job) (name string, ok bool) {
	// A job that has been read from a handle can be written and read again.
	text, _ := started.MarshalText()
	handle, _ := job.ParseHandle(string(text))
	for _, entry := range file.Entries {
		if (identity.ServerID{Given: entry.Name}).HasFingerprint(handle.Server) {
			return entry.Name, true
		}
	}
	return "", false
}

// A caller is a client, or a group of one server and its fallback.
type caller interface {
	Do(context.Context, *mcp.CallToolParams) client.Outcome
	DoAndWait(context.Context, *mcp.CallToolParams, *client.WaitOptions) client.Outcome
	Wait(context.Context, client.Job, *client.WaitOptions) client.Outcome
	Close() error
}

// connect dials. A failure is a [*client.Error].
func (s *server) connect(ctx context.Context) (caller, error) {
	if s.config.Name == "" {
		return client.Connect(ctx, s.dialer(), &s.config.Options)
	}
	var config configfile.Config
	dials := map[*configfile.Server]dial.Func{}
	for each := s; each != nil; each = each.fallback {
		config.Servers, dials[each.config] = append(config.Servers, each.config), each.dialer()
	}
	return config.Start(ctx, func(each *configfile.Server) dial.Func { return dials[each] }, nil)
}

func (s *server) dialer() dial.Func {
	sdk := mcp.NewClient(&mcp.Implementation{Name: "mcpretry", Version: version()}, nil)
	connect := s.target().Dialer(sdk)
	return func(ctx context.Context) (*mcp.ClientSession, error) {
		session, err := connect(ctx)
		if err == nil {
			s.cameUp.Store(true)
		}
		return session, err
	}
}

func (s *server) target() dial.Target {
	target := s.config.Target(nil, nil)
	target.NoStream = true
	if target.Command != nil {
		// A child is in a process group of its own, which a Ctrl-C does not reach. It
		// ends because an interrupt closes the client, or cancels ctx during a dial.
		target.Command = func(ctx context.Context) *exec.Cmd {
			child, log := s.config.Cmd(ctx), new(childLog)
			child.Stderr = log
			s.log.Store(log)
			return child
		}
	}
	return target
}
