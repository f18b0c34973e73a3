package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"regexp"
	"strings"

	"github.com/mcpretry/mcpretry/internal/proxy"
	"github.com/mcpretry/mcpretry/internal/proxy/serve"
)

const proxyHelp = `Usage: mcpretry proxy [--listen ADDR] [OPTION]... SERVER
       mcpretry proxy --wrap FILE

Stand between an MCP host and its server. The proxy retries what is safe to
retry, adds idempotency keys, outlasts the server's restarts, and tells the model
when a call may have run. With several servers it offers their tools as
SERVER__TOOL. Interactive OAuth is not supported: give a token instead.

` + serverHelp + `
Options:
  --listen ADDR        serve streamable HTTP at /mcp, and not standard input and
                       output; ADDR is HOST:PORT, or a PORT on loopback
    --token-env VAR    hosts must send the variable's value as a bearer token;
                       needed on any address but loopback
    --allow-host NAME  also accept NAME in the Host and Origin headers; repeatable
    --max-sessions N   the most sessions at once (default 100)
  --server-log         copy a child's standard error, which may hold anything
  --wrap FILE          print a host's config with its servers behind the proxy,
                       and exit; the file is not changed
` + rulesHelp + `
Examples:
  mcpretry proxy -- npx @modelcontextprotocol/server-filesystem .
  mcpretry proxy --url https://mcp.example.com/mcp --bearer-env TOKEN
  mcpretry proxy --listen 8080 --config mcp.json
`

var hostName = regexp.MustCompile(`^[\w.-]+$`)

type proxyFlags struct {
	server      serverFlags
	rules       rulesFlag
	listen      string
	tokenEnv    string
	allowed     []string
	maxSessions int
	serverLog   bool
	wrap        string
}

func (f *proxyFlags) register(flags *flag.FlagSet) {
	f.server.register(flags)
	// A host fills in the headers of a wrapped entry, and one such as ${TEAM:-} may come to nothing.
	f.server.allowsEmptyHeaders = true
	flags.Var(&f.rules, "rules", "")
	flags.StringVar(&f.listen, "listen", "", "")
	flags.Func("token-env", "", func(variable string) error {
		if f.tokenEnv = variable; variable == "" {
			// A shell leaves this for an unset variable, and the user would think the port guarded.
			return errors.New("want the name of an environment variable")
		}
		return nil
	})
	flags.Func("allow-host", "", func(name string) error {
		// Only the name in a header is compared, so anything more would never match.
		if _, err := netip.ParseAddr(name); err != nil && !hostName.MatchString(name) {
			return errors.New("want a name such as mcp.example.com, with no scheme, port or wildcard; it is allowed on every port")
		}
		f.allowed = append(f.allowed, name)
		return nil
	})
	flags.IntVar(&f.maxSessions, "max-sessions", serve.DefaultMaxSessions, "")
	flags.BoolVar(&f.serverLog, "server-log", false, "")
	flags.StringVar(&f.wrap, "wrap", "", "")
}

func runProxy(ctx context.Context, args []string, std streams) int {
	var f proxyFlags
	flags := flag.NewFlagSet("proxy", flag.ContinueOnError)
	f.register(flags)
	// A server's own options may have the same names as the proxy's.
	command, exit, ok := parseLeadingFlags(flags, proxyHelp, args, std)
	if !ok {
		return exit
	}
	if f.wrap != "" {
		if flags.NFlag() > 1 || len(command) > 0 {
			return usageError(std, flags.Name(), errors.New("--wrap takes a file and nothing else"))
		}
		return runWrap(f.wrap, std)
	}
	address, opts, err := f.listening()
	if err = errors.Join(f.server.check(command), err); err != nil {
		return usageError(std, flags.Name(), err)
	}

	logger := slog.New(slog.NewTextHandler(std.err, nil))
	servers, err := f.servers(command, logger, std.err)
	if err != nil {
		return inputError(std, err)
	}
	p := proxy.New(servers, version())

	ctx, release := outlastSignals(ctx)
	defer release()

	if address == "" {
		serve.Stdio(ctx, p, std.in, std.out)
		return exitOK
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return inputError(std, err)
	}
	logger.Info("listening", "url", "http://"+listener.Addr().String()+serve.Path)
	if err := serve.HTTP(ctx, p, listener, opts); err != nil {
		return inputError(std, err)
	}
	return exitOK
}

// listening returns where and how to serve HTTP. The address is empty for stdio.
func (f *proxyFlags) listening() (address string, opts serve.Options, err error) {
	token := strings.TrimSpace(os.Getenv(f.tokenEnv))
	hasListenOption := f.tokenEnv != "" || len(f.allowed) > 0 || f.maxSessions != serve.DefaultMaxSessions
	switch {
	case f.listen == "" && hasListenOption:
		return "", opts, errors.New("--token-env, --allow-host and --max-sessions need --listen")
	case f.listen == "":
		return "", opts, nil
	case f.maxSessions < 1:
		return "", opts, errors.New("--max-sessions must be at least 1")
	case f.tokenEnv != "" && token == "":
		// What was given may be the token itself, so it is not repeated.
		return "", opts, errors.New("the variable that --token-env names is not set; give its name, not its value")
	}

	opts.MaxSessions = f.maxSessions
	address, opts.Access, err = serve.Access{Token: token, Names: f.allowed}.Address(f.listen)
	switch {
	case errors.Is(err, serve.ErrNeedsToken):
		return "", opts, fmt.Errorf("--listen: %w; name its variable with --token-env VAR", err)
	case err != nil:
		return "", opts, fmt.Errorf("--listen: %w", err)
	default:
		return address, opts, nil
	}
}
