// Command mcpretry calls an MCP tool with safe retries, classifies saved
// responses, and shows the rules that it uses.
//
// Run "mcpretry --help" for its subcommands.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
)

// Exit codes that all subcommands share.
const (
	exitOK          = 0
	exitBadInput    = 1
	exitUsage       = 2
	exitInterrupted = 130
)

type streams struct {
	in       io.Reader
	out, err io.Writer
}

type subcommand struct {
	name    string
	summary string
	run     func(ctx context.Context, args []string, std streams) int
}

func subcommands() []subcommand {
	return []subcommand{
		{"call", "call a tool on a real server, with safe retries", runCall},
		{"classify", "sort saved responses into the four classes", runClassify},
		{"journal", "list, resolve and prune durable operations", runJournal},
		{"proxy", "give any MCP host the same safe retries", runProxy},
		{"rules", "print the rule table in force", runRules},
		{"tools", "show which of a server's tools are safe to resend, and why", runTools},
	}
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once, unless it has children; see outlastSignals.
	context.AfterFunc(ctx, stop)
	code := run(ctx, os.Args[1:], streams{in: os.Stdin, out: os.Stdout, err: os.Stderr})
	stop()
	os.Exit(code)
}

func run(ctx context.Context, args []string, std streams) int {
	if len(args) == 0 {
		printUsage(std.err)
		return exitUsage
	}
	if args[0] == "help" && len(args) > 1 {
		args = []string{args[1], "--help"}
	}
	switch args[0] {
	case "help", "-h", "-help", "--help":
		printUsage(std.out)
		return exitOK
	case "version", "-version", "--version":
		fmt.Fprintln(std.out, "mcpretry", version())
		return exitOK
	}
	for _, command := range subcommands() {
		if command.name == args[0] {
			return command.run(ctx, args[1:], std)
		}
	}
	fmt.Fprintf(std.err, "mcpretry: unknown command %q\n\n", args[0])
	printUsage(std.err)
	return exitUsage
}

func printUsage(w io.Writer) {
	fmt.Fprint(w, `mcpretry sorts the responses of MCP tools into success, retry-same-call,
fix-and-retry and stop.

Usage: mcpretry COMMAND [OPTION]...
       mcpretry --version

Commands:
`)
	for _, command := range subcommands() {
		fmt.Fprintf(w, "  %-10s%s\n", command.name, command.summary)
	}
	fmt.Fprint(w, "\nRun \"mcpretry COMMAND --help\" for a command's options.\n")
}

// parseFlags parses a subcommand's options, which may come before or after its
// operands; everything after "--" is an operand. If ok is false, it has printed
// help or an error, and the subcommand should return exit.
func parseFlags(flags *flag.FlagSet, help string, args []string, std streams) (operands []string, exit int, ok bool) {
	for {
		rest, exit, ok := parseLeadingFlags(flags, help, args, std)
		if !ok {
			return nil, exit, false
		}
		if parsed := len(args) - len(rest); len(rest) == 0 || parsed > 0 && args[parsed-1] == "--" {
			return append(operands, rest...), exitOK, true
		}
		operands, args = append(operands, rest[0]), rest[1:]
	}
}

// parseLeadingFlags is parseFlags, but leaves alone all that follows the first operand.
func parseLeadingFlags(flags *flag.FlagSet, help string, args []string, std streams) (rest []string, exit int, ok bool) {
	flags.SetOutput(io.Discard)
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		fmt.Fprint(std.out, help)
		return nil, exitOK, false
	case err != nil:
		return nil, usageError(std, flags.Name(), err), false
	default:
		return flags.Args(), exitOK, true
	}
}

func usageError(std streams, command string, err error) int {
	fmt.Fprintf(std.err, "mcpretry %s: %v\nRun \"mcpretry %[1]s --help\" for usage.\n", command, err)
	return exitUsage
}

// inputError reports a file, rule or item that cannot be used.
func inputError(std streams, err error) int {
	fmt.Fprintf(std.err, "mcpretry: %v\n", err)
	return exitBadInput
}
