package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcpretry/mcpretry/internal/configfile"
	"github.com/mcpretry/mcpretry/internal/proxy"
	"github.com/mcpretry/mcpretry/internal/redact"
	"github.com/mcpretry/mcpretry/internal/rpc"
	"github.com/mcpretry/mcpretry/internal/untrusted"
)

const (
	// outerConfigs is the variable that tells a child which files the proxies above it serve.
	outerConfigs = "MCPRETRY_PROXY_CONFIGS"
	maxCause     = 2 << 10
)

// servers makes a file's servers ready for the proxy. Configs is what configChain has returned.
func (f *proxyFlags) servers(config *configfile.Config, configs string, logger *slog.Logger, stderr io.Writer) []*proxy.Server {
	made := map[*configfile.Server]*proxy.Server{}
	for _, s := range config.Servers {
		behind := &proxied{config: s, secrets: s.Secrets(), logger: logger, withheld: f.withheld, configs: configs}
		// An audit record names the server already.
		if len(config.Servers) > 1 && !s.Options.Audit {
			behind.logger = logger.With("server", s.Prefix)
		}
		if f.serverLog {
			behind.stderr = stderr
		}
		target := s.Target(nil, nil)
		if s.Type == configfile.Stdio {
			target.Command = behind.command
		}
		s.Options.Logger = behind.logger
		made[s] = &proxy.Server{HostTimeout: f.hostTimeoutOf(s), Target: &target, Prefix: s.Prefix, Setup: setupOf(s), Options: s.Options, OnDial: behind.dialled, OnExit: behind.exited, Secrets: behind.secrets}
	}
	var offered []*proxy.Server
	for _, s := range config.Offered() {
		made[s].Fallback = made[s.Fallback]
		offered = append(offered, made[s])
	}
	return offered
}

func (f *proxyFlags) hostTimeoutOf(s *configfile.Server) func(string) (time.Duration, bool) {
	return func(hostName string) (time.Duration, bool) {
		switch {
		case f.hostTimeout != "":
			timeout, _ := f.timeout() // it has been checked
			return timeout, false
		case f.listen != "":
			// The host may be on another machine, where its files can raise its default.
			return s.HostTimeout("")
		default:
			return s.HostTimeout(hostName)
		}
	}
}

// configChain returns the value of outerConfigs for this proxy's children. A host's own file
// may list a proxy that serves that very file, which would start itself without end.
func configChain(path string) (string, error) {
	chain := filepath.SplitList(os.Getenv(outerConfigs))
	if path != "" {
		absolute, err := filepath.Abs(path)
		if err != nil {
			return "", err
		}
		if slices.Contains(chain, absolute) {
			return "", fmt.Errorf("%s lists a proxy that serves this same file; keep that entry in another file", path)
		}
		chain = append(chain, absolute)
	}
	return strings.Join(chain, string(filepath.ListSeparator)), nil
}

// A proxied is a server behind the proxy. It starts its children, and says why it cannot be had.
type proxied struct {
	config   *configfile.Server
	secrets  redact.Secrets
	logger   *slog.Logger
	stderr   io.Writer // for a child's standard error, or nil
	withheld []string
	configs  string

	mu        sync.Mutex
	startup   *childLog // of the latest child, until its dial has ended: what it prints later may quote a call
	explained bool      // the log has the cause of this outage
}

func (p *proxied) command(context.Context) *exec.Cmd {
	// The proxy ends its children itself, so no context needs to.
	child := p.config.Cmd(context.Background())
	child.Env = slices.DeleteFunc(child.Env, func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return name != "" && slices.Contains(p.withheld, name)
	})
	if p.configs != "" {
		child.Env = append(child.Env, outerConfigs+"="+p.configs)
	}
	if child.Stderr = p.stderr; p.stderr == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.startup = new(childLog)
		child.Stderr = p.startup
	}
	return child
}

// dialled logs the cause of an outage's first failed dial. No call has been sent by then, so
// the cause holds no payload.
func (p *proxied) dialled(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	startup, isNews := p.startup, !p.explained
	p.startup, p.explained = nil, err != nil
	lastWords := startup.end()
	if err == nil || !isNews {
		return
	}

	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	var attrs []any
	if _, isServersText := errors.AsType[*rpc.Refusal](err); !isServersText {
		attrs = append(attrs, "cause", p.clean(err.Error()))
	}
	if lastWords != "" {
		attrs = append(attrs, "stderr", p.clean(lastWords))
	}
	if len(attrs) > 0 {
		p.logger.Warn("the server is not available", attrs...)
	}
}

// exited logs the end of a child that was not asked to end. What it printed last may quote a
// call, and so is shown only on request.
func (p *proxied) exited(status error) {
	attrs := []any{"status", "exit status 0"}
	if status != nil {
		attrs[1] = status.Error()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stderr == nil {
		attrs = append(attrs, "hint", "add --server-log to see what it printed")
	}
	// A child that cannot start is tried again and again, and the log has said why.
	if !p.explained {
		p.logger.Warn("the server's process has ended", attrs...)
	}
}

func (p *proxied) clean(text string) string {
	text = untrusted.Clean(slices.Concat(p.secrets, redact.Arguments(p.config.Args)).Hide(text), maxServerLog)
	return strings.ToValidUTF8(text[max(0, len(text)-maxCause):], "")
}
