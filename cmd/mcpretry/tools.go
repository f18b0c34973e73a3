package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/internal/configfile"
)

const toolsHelp = `For each tool, show whether a call is safe to resend, why, and what happens if
its reply is lost. Point out likely mistakes, with the lines of config that mend
them. No tool is called, but for an AdCP seller's get_adcp_capabilities.

` + serverHelp + `

Exit codes: 0 every server was listed; 1 bad config file, or a server could not
be listed; 2 usage error.`

const (
	defaultToolsTimeout = 20 * time.Second
	// maxToolsAttempts is low because someone is waiting to hear that a server is down.
	maxToolsAttempts = 2
)

// An inspection is what was found out about one server.
type inspection struct {
	server  *server
	reports []client.ToolReport
	err     error
	done    chan struct{}
}

type toolsFlags struct {
	server  serverFlags
	json    bool
	timeout time.Duration
}

func newToolsCommand(std streams) *cobra.Command {
	var f toolsFlags
	command := &cobra.Command{
		Use:     "tools [flags] SERVER",
		Short:   "Show which of a server's tools are safe to resend, and why",
		Long:    toolsHelp,
		Example: "  mcpretry tools --config .mcp.json\n  mcpretry tools -- npx @modelcontextprotocol/server-filesystem .",
		RunE:    func(command *cobra.Command, child []string) error { return f.run(command.Context(), child, std) },
	}
	f.server.register(command)
	command.Flags().BoolVar(&f.json, "json", false, "print one JSON object a line for each tool")
	command.Flags().DurationVar(&f.timeout, "timeout", 0, "wait this long for each server (default its\ndial_timeout, or 20s)")
	return command
}

func (f *toolsFlags) check(command []string) error {
	namesConfig := len(command) == 1 && slices.Contains([]string{".json", ".jsonc", ".yaml", ".yml"}, filepath.Ext(command[0]))
	switch {
	case f.timeout < 0:
		return usageError("--timeout must not be negative")
	case namesConfig:
		return usageError("put --config before the name of a config file")
	default:
		return f.server.check(command)
	}
}

func (f *toolsFlags) run(ctx context.Context, command []string, std streams) error {
	if err := f.check(command); err != nil {
		return err
	}
	config, err := f.server.load(command, nil)
	if err != nil {
		return err
	}

	defer useSignIn(terminalSignIn(std), config.Offered()...)()
	ctx, release := outlastSignals(ctx)
	defer release()
	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var inspections []*inspection
	for _, each := range config.Servers {
		in := &inspection{server: newServer(each), done: make(chan struct{})}
		inspections = append(inspections, in)
		workers.Go(func() { in.run(ctx, f.timeout) })
	}
	exit := exitCode(exitOK)
	for _, in := range inspections {
		<-in.done
		if ctx.Err() != nil {
			return exitCode(exitInterrupted)
		}
		switch err := in.print(std, config.File, f.json); {
		case readerHasLeft(err):
			return exit
		case err != nil:
			printError(std.err, err)
			exit = exitBadInput
		}
	}
	return exit
}

func (in *inspection) run(ctx context.Context, timeout time.Duration) {
	defer close(in.done)
	opts := in.server.config.Options
	opts.DialTimeout = cmp.Or(timeout, opts.DialTimeout, defaultToolsTimeout)
	opts.Retry.MaxAttempts = min(cmp.Or(opts.Retry.MaxAttempts, maxToolsAttempts), maxToolsAttempts)
	ctx, cancel := context.WithTimeout(ctx, opts.DialTimeout)
	defer cancel()

	// Close then waits for a child that never answered, which a failed Connect would not.
	opts.Lazy = true
	c, err := client.Connect(ctx, in.server.dialer(), &opts)
	if in.err = err; err == nil {
		defer c.Close()
		in.reports, in.err = c.Inspect(ctx)
	}
}

// print shows the inspection, or returns why there is nothing to show.
func (in *inspection) print(std streams, file *configfile.File, asJSON bool) error {
	name := cmp.Or(in.server.config.Name, "the server")
	if failure, ok := errors.AsType[*client.Error](in.err); ok {
		return fmt.Errorf("cannot list the tools of %s: %s", name, strings.ReplaceAll(in.diagnosis(failure), "\n", "\n  "))
	}
	for _, warning := range in.unusedSettings(file) {
		fmt.Fprintln(std.err, "mcpretry:", warning)
	}
	if asJSON {
		return in.writeJSON(std.out)
	}
	return in.writeTable(std.out, file)
}

// diagnosis says all that is known of why the server could not be listed.
func (in *inspection) diagnosis(failure *client.Error) string {
	var text strings.Builder
	fmt.Fprintln(&text, in.server.secrets.Hide(failure.Outcome.String()))
	if message := failure.Outcome.Message(); message != "" {
		fmt.Fprintln(&text, "message:", in.server.cleanOutput(message))
	}
	printCause(&text, failure.Outcome, in.server)
	printLastWords(&text, in.server)
	if errors.Is(failure, context.DeadlineExceeded) {
		fmt.Fprintln(&text, "if it is only slow to start, give it longer with --timeout")
	}
	return strings.TrimSpace(text.String())
}
