package main

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpretry/mcpretry/internal/proxy"
	"github.com/mcpretry/mcpretry/internal/proxy/serve"
)

const proxyHelp = `Stand between an MCP host and its server. The proxy retries what is safe to
retry, adds idempotency keys, outlasts the server's restarts, and tells the model
when a call may have run. With several servers it offers their tools as
SERVER__TOOL. Interactive OAuth is not supported: give a token instead.

` + serverHelp

const proxyExamples = `  mcpretry proxy -- npx @modelcontextprotocol/server-filesystem .
  mcpretry proxy --url https://mcp.example.com/mcp --bearer-env TOKEN
  mcpretry proxy --listen 8080 --config mcp.json
  mcpretry proxy --wrap ~/.cursor/mcp.json`

var hostName = regexp.MustCompile(`^[\w.-]+$`)

type proxyFlags struct {
	server      serverFlags
	rules       rulesFlag
	listen      string
	tokenEnv    string
	allowed     []string
	maxSessions int
	serverLog   bool
	journal     string
	wrap        string
}

func newProxyCommand(std streams) *cobra.Command {
	// A host fills in the headers of a wrapped entry, and one such as ${TEAM:-} may come to nothing.
	f := proxyFlags{server: serverFlags{allowsEmptyHeaders: true}}
	command := &cobra.Command{
		Use:     "proxy [flags] SERVER",
		Short:   "Give any MCP host the same safe retries",
		Long:    proxyHelp,
		Example: proxyExamples,
	}
	flags := command.Flags()
	// A server's own options may have the same names as the proxy's.
	flags.SetInterspersed(false)
	f.server.register(command)
	flags.StringVar(&f.listen, "listen", "", "serve streamable HTTP at /mcp, and not stdio; `ADDR`\nis HOST:PORT, or a PORT on loopback")
	flags.StringVar(&f.tokenEnv, "token-env", "", "hosts must send the value of `VAR` as a bearer token;\nneeded on any address but loopback")
	flags.StringArrayVar(&f.allowed, "allow-host", nil, "also accept `NAME` in Host and Origin; repeatable")
	flags.IntVar(&f.maxSessions, "max-sessions", serve.DefaultMaxSessions, "serve at most `N` sessions at once")
	flags.StringVar(&f.journal, "journal", "", "keep the calls in doubt in this SQLite `FILE`, or in\n\"memory\" (default: the config's journal, or on stdio\nmcpretry/journal.db in the user's state folder)")
	flags.BoolVar(&f.serverLog, "server-log", false, "copy a child's standard error, which may hold anything")
	flags.StringVar(&f.wrap, "wrap", "", "print a host's config `FILE` with its servers behind\nthe proxy, and exit; the file is not changed")
	f.rules.register(command)
	command.RunE = func(command *cobra.Command, child []string) error {
		switch {
		case f.wrap != "" && (flags.NFlag() > 1 || len(child) > 0):
			return usageError("--wrap takes a file and nothing else")
		case f.wrap != "":
			return runWrap(f.wrap, std)
		case f.tokenEnv == "" && flags.Changed("token-env"):
			// A shell leaves this for an unset variable, and the user would think the port guarded.
			return usageError("--token-env takes the name of an environment variable")
		default:
			return f.run(command.Context(), child, std)
		}
	}
	return command
}

func (f *proxyFlags) run(ctx context.Context, command []string, std streams) error {
	address, opts, err := f.listening()
	if err = errors.Join(f.server.check(command), err); err != nil {
		return err
	}

	configs, err := configChain(f.server.config)
	if err != nil {
		return err
	}
	config, err := f.server.load(command, f.rules)
	if err != nil {
		return err
	}

	log := &lossyLog{out: std.err}
	defer log.flush()
	logger := slog.New(slog.NewTextHandler(log, nil))
	closeJournal := f.openJournal(ctx, config, logger)
	defer closeJournal()
	p := proxy.New(f.servers(config, configs, logger, log), version())

	ctx, release := outlastSignals(ctx)
	defer release()

	if address == "" {
		serve.Stdio(ctx, p, runOf(config, f.server.config), std.in, std.out)
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	logger.Info("listening", "url", "http://"+listener.Addr().String()+serve.Path)
	return serve.HTTP(ctx, p, listener, opts)
}

// listening returns where and how to serve HTTP. The address is empty for stdio.
func (f *proxyFlags) listening() (address string, opts serve.Options, err error) {
	token := strings.TrimSpace(os.Getenv(f.tokenEnv))
	hasListenOption := f.tokenEnv != "" || len(f.allowed) > 0 || f.maxSessions != serve.DefaultMaxSessions
	switch {
	case slices.ContainsFunc(f.allowed, func(name string) bool { return !isHostName(name) }):
		// Only the name in a header is compared, so anything more would never match.
		return "", opts, usageError("--allow-host takes a name such as mcp.example.com, with no scheme, port or wildcard; it is allowed on every port")
	case f.listen == "" && hasListenOption:
		return "", opts, usageError("--token-env, --allow-host and --max-sessions need --listen")
	case f.listen == "":
		return "", opts, nil
	case f.maxSessions < 1:
		return "", opts, usageError("--max-sessions must be at least 1")
	case f.tokenEnv != "" && token == "":
		// What was given may be the token itself, so it is not repeated.
		return "", opts, usageError("the variable that --token-env names is not set; give its name, not its value")
	}

	opts.MaxSessions = f.maxSessions
	address, opts.Access, err = serve.Access{Token: token, Names: f.allowed}.Address(f.listen)
	switch {
	case errors.Is(err, serve.ErrNeedsToken):
		return "", opts, usageError("--listen: " + err.Error() + "; name its variable with --token-env VAR")
	case err != nil:
		return "", opts, usageError("--listen: " + err.Error())
	default:
		return address, opts, nil
	}
}

func isHostName(name string) bool {
	_, err := netip.ParseAddr(name)
	return err == nil || hostName.MatchString(name)
}
