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

	"github.com/mcpretry/mcpretry/internal/configfile"
	"github.com/mcpretry/mcpretry/internal/proxy"
	"github.com/mcpretry/mcpretry/internal/proxy/serve"
)

const proxyHelp = `Stand between an MCP host and its server. The proxy retries what is safe to
retry, adds idempotency keys, outlasts the server's restarts, and tells the model
when a call may have run. With several servers it offers their tools as
SERVER__TOOL. "mcpretry wrap" puts the proxy into a host's config file.

` + serverHelp

const proxyExamples = `  mcpretry proxy -- npx @modelcontextprotocol/server-filesystem .
  mcpretry proxy --url https://mcp.example.com/mcp --bearer-env TOKEN
  mcpretry proxy --listen 8080 --config mcp.json`

var hostName = regexp.MustCompile(`^[\w.-]+$`)

type proxyFlags struct {
	server serverFlags
	proxyTuning
	listen      string
	tokenEnv    string
	allowed     []string
	maxSessions int
	// These are what wrap tells the proxy.
	hostFile, name, stateHome string
	// withheld names the variables that are the proxy's own, and none of a child's business.
	withheld []string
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
	f.registerTuning(command)
	flags.StringVar(&f.hostFile, "host-file", "", "take the settings and the timeout of --name from this\nhost's config `FILE`")
	flags.StringVar(&f.name, "name", "", "the server's `NAME` in that file")
	flags.StringVar(&f.stateHome, "state-home", "", "the value of "+stateHomeVariable+", if that is not set")
	flags.StringArray("was", nil, "a note for unwrap")
	_, _ = flags.MarkHidden("state-home"), flags.MarkHidden("was") // they exist
	command.RunE = func(command *cobra.Command, child []string) error {
		switch {
		case (f.hostFile == "") != (f.name == ""), f.name != "" && f.server.config != "":
			return usageError("--host-file and --name go together, and not with --config")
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
	_, timeoutErr := f.timeout()
	if err = errors.Join(f.server.check(command), err, timeoutErr); err != nil {
		return err
	}

	f.withheld = []string{f.tokenEnv}
	if f.stateHome != "" && os.Getenv(stateHomeVariable) == "" {
		_ = os.Setenv(stateHomeVariable, f.stateHome) // an argument is a valid value
		f.withheld = append(f.withheld, stateHomeVariable)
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
	if config, err = f.adopt(config, logger); err != nil {
		return err
	}
	closeJournal := f.openJournal(ctx, config, logger)
	defer closeJournal()
	defer useSignIn(proxySignIn(log), config.Offered()...)()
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

// adopt gives a wrapped server the settings in its host's file. The command line says all that is
// needed to reach the server, so a file that has been moved or is being edited does not stop it.
func (f *proxyFlags) adopt(config *configfile.Config, logger *slog.Logger) (*configfile.Config, error) {
	if f.hostFile == "" {
		return config, nil
	}
	server := config.Servers[0]
	file, err := configfile.Parse(f.hostFile)
	if err != nil {
		logger.Warn("the host's file cannot be read, so no settings in it apply", "cause", err)
		server.Options.Name = f.name
		return config, nil
	}
	layers, err := f.rules.layers()
	if err != nil {
		return nil, err
	}
	return file.Adopt(server, f.name, configfile.Options{Rules: layers})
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
