// Command mcpretry gives any MCP host safe retries, as a proxy that it can put into the host's
// config file. It also calls a tool, classifies saved responses, and shows the rules that it uses.
//
// Run "mcpretry --help" for its subcommands.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"
)

// Exit codes that all subcommands share.
const (
	exitOK          = 0
	exitBadInput    = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// An exitCode ends a subcommand that has already said all that there is to say.
type exitCode int

func (code exitCode) Error() string { return fmt.Sprint("exit code ", int(code)) }

type streams struct {
	in       io.Reader
	out, err io.Writer
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once, unless it has children; see outlastSignals.
	context.AfterFunc(ctx, stop)
	code := run(ctx, os.Args[1:], streams{in: os.Stdin, out: os.Stdout, err: os.Stderr})
	stop()
	os.Exit(code)
}

// run runs a command line, and returns the exit code. A subcommand chooses that by its error:
// an [exitCode], a [usageError], or any other for input that cannot be used.
func run(ctx context.Context, args []string, std streams) int {
	root := newRootCommand(std)
	root.SetArgs(append([]string{}, args...)) // cobra takes nil to mean os.Args
	parsed := false
	root.PersistentPreRun = func(*cobra.Command, []string) { parsed = true }

	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	if !parsed {
		err = parseError(err)
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	if _, ok := errors.AsType[usageError](err); ok {
		fmt.Fprintf(std.err, "%s: %v\nRun \"%[1]s --help\" for usage.\n", command.CommandPath(), err)
		return exitUsage
	}
	if ctx.Err() != nil {
		return exitInterrupted
	}
	printError(std.err, err)
	return exitBadInput
}

func newRootCommand(std streams) *cobra.Command {
	root := &cobra.Command{
		Use:           "mcpretry",
		Long:          "mcpretry sorts the responses of MCP tools into success, retry-same-call,\nfix-and-retry and stop.",
		Version:       version(),
		Args:          cobra.ArbitraryArgs,
		RunE:          needsSubcommand,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(std.out)
	root.SetErr(std.err)
	root.SetVersionTemplate("mcpretry {{.Version}}\n")
	root.AddCommand(
		newCallCommand(std),
		newCheckKeyCommand(std),
		newClassifyCommand(std),
		newJournalCommand(std),
		newLoginCommand(std),
		newLogoutCommand(std),
		newProxyCommand(std),
		newRulesCommand(std),
		newStatusCommand(std),
		newToolsCommand(std),
		newUnwrapCommand(std),
		newWrapCommand(std),
		&cobra.Command{Use: "version", Hidden: true, Run: func(*cobra.Command, []string) { fmt.Fprintln(std.out, "mcpretry", version()) }},
	)
	return root
}

// released is set by the linker for a release.
var released string

// version returns the release's version, or else the module's as the go command recorded it.
func version() string {
	if released != "" {
		return released
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
