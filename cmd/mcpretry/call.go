package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/toolname"
)

const callHelp = `Usage: mcpretry call --tool NAME [OPTION]... --url URL
       mcpretry call --tool NAME [OPTION]... -- COMMAND [ARG]...
       mcpretry call --tool SERVER__TOOL [OPTION]... --config FILE

Call one tool on an MCP server, over streamable HTTP or the standard input and
output of COMMAND, and retry it when that is safe. Each attempt and wait is shown
on standard error, and the result on standard output.

Options:
  --tool NAME          the tool to call
  --args JSON          its arguments, a JSON object; - reads standard input
  --config FILE        an MCP host's config file, JSON or YAML
  --server NAME        the server in it, if --tool does not start with SERVER__
  --url URL            the server's endpoint
  --sse                it speaks the older SSE transport
  --bearer-env VAR     send the variable's value as a bearer token
  --header-env NAME=VAR
                       send the variable's value as the header NAME; repeatable
  --takes-key          the tool honours idempotency_key though its schema does
                       not declare it
  --wait               if the call starts an MCP task, an AdCP task or a
                       described job, wait for its end and print its result
  --job NAME           use the job description adcp or sume
  --resume HANDLE      in place of --tool, wait for the job that an earlier call
                       printed; - reads standard input
  --attempts N         the most attempts (default 5)
  --timeout DURATION   give up after this long in all, such as 30s (default none)
  --json               print one JSON object with the outcome and the exact result
` + rulesHelp + `
Exit codes:
  0  success
  1  bad arguments, rule file or config file
  2  usage error
  3  retry-same-call: still busy when the attempts or the time ran out
  4  fix-and-retry
  5  stop
  6  any failure that may have run: check before you repeat it, or repeat it
     with the key that is printed, under the name that is printed; also a wait
     that was cut short, which prints the job's handle

Examples:
  mcpretry call --tool read_text_file --args '{"path":"notes.txt"}' -- \
      npx @modelcontextprotocol/server-filesystem .
  mcpretry call --tool search --url https://mcp.example.com/mcp --bearer-env TOKEN
`

// The exit codes of call, beside the shared ones.
const (
	exitRetry   = 3
	exitFix     = 4
	exitStop    = 5
	exitUnknown = 6
)

const maxArgumentBytes = 16 << 20

type callFlags struct {
	server   serverFlags
	job      jobFlags
	tool     string
	args     string
	takesKey bool
	attempts int
	timeout  time.Duration
	json     bool
	rules    rulesFlag
}

func runCall(ctx context.Context, args []string, std streams) int {
	var f callFlags
	flags := flag.NewFlagSet("call", flag.ContinueOnError)
	f.server.register(flags)
	f.job.register(flags)
	flags.StringVar(&f.tool, "tool", "", "")
	flags.StringVar(&f.args, "args", "", "")
	flags.BoolVar(&f.takesKey, "takes-key", false, "")
	flags.IntVar(&f.attempts, "attempts", 5, "")
	flags.DurationVar(&f.timeout, "timeout", 0, "")
	flags.BoolVar(&f.json, "json", false, "")
	flags.Var(&f.rules, "rules", "")
	command, exit, ok := parseFlags(flags, callHelp, args, std)
	if !ok {
		return exit
	}
	if err := errors.Join(f.check(), f.job.check(), f.server.check(command)); err != nil {
		return usageError(std, flags.Name(), err)
	}
	arguments, err := readArguments(f.args, std.in)
	if err != nil {
		return inputError(std, fmt.Errorf("--args: %w", err))
	}
	resumed, err := f.job.resumed(std.in)
	if err != nil {
		return inputError(std, fmt.Errorf("--resume: %w", err))
	}
	server, err := f.server.serverFor(f.tool, resumed, command, f.rules)
	if err != nil {
		return inputError(std, err)
	}
	opts := func(base client.Options) *client.Options { return f.options(base, server, flags, std) }

	ctx, release := outlastSignals(ctx)
	defer release()
	limited := ctx
	if f.timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, f.timeout)
		defer cancel()
	}
	waited := f.job.wait || !resumed.IsZero()
	outcome, hangUp := withClient(limited, server, opts, func(c caller) client.Outcome {
		return f.job.run(limited, c, &mcp.CallToolParams{Name: server.tool, Arguments: arguments}, resumed, newProgressLine(std.err, server))
	})
	defer hangUp()
	// A child's last words are whole only once it has ended, but a handle must not wait for that.
	if outcome.Code != client.CodeJobRunning {
		hangUp()
	}
	printDiagnosis(std.err, outcome, server)
	printJobAdvice(std.err, outcome, waited)
	if err := printOutcome(std.out, outcome, server, openHandle(outcome, waited), f.json); err != nil && !readerHasLeft(err) {
		inputError(std, err) // the exit code must still say what the call did
	}
	if ctx.Err() != nil && outcome.Class != classify.Success && !outcome.Unknown {
		return exitInterrupted
	}
	return exitCodeOf(outcome)
}

func (f *callFlags) check() error {
	switch {
	case f.job.resume != "" && f.tool+f.args != "":
		return errors.New("--resume calls no tool, so it takes neither --tool nor --args")
	case f.job.resume == "" && f.tool == "":
		return errors.New("--tool is required")
	case f.attempts < 1:
		return errors.New("--attempts must be at least 1")
	case f.timeout < 0:
		return errors.New("--timeout must not be negative")
	}
	return nil
}

// options lays the options that were given over those of a config file.
func (f *callFlags) options(opts client.Options, server *server, flags *flag.FlagSet, std streams) *client.Options {
	opts.OnAttempt = func(_ context.Context, a client.Attempt) { printAttempt(std.err, a) }
	var attempts int
	flags.Visit(func(given *flag.Flag) {
		if given.Name == "attempts" {
			attempts = f.attempts
		}
	})
	override := func(tool client.Tool) client.Tool {
		tool.Retry.MaxAttempts = cmp.Or(attempts, tool.Retry.MaxAttempts)
		if f.takesKey {
			tool.TakesKey = new(true)
		}
		if f.job.shipped != "" {
			tool.Job = client.ShippedJobDescription(f.job.shipped)
		}
		return tool
	}
	opts.Retry.MaxAttempts = cmp.Or(attempts, opts.Retry.MaxAttempts)
	opts.AllTools = override(opts.AllTools)
	// A tool's own settings outrank those for all tools. The other tools keep theirs, since the
	// command line does not speak of the one that polls a job.
	if name, ok := toolname.Find(server.tool, slices.Collect(maps.Keys(opts.Tools))); ok {
		opts.Tools[name] = override(opts.Tools[name])
	}
	// A wait outlasts an outage, also one that began before it.
	opts.Lazy = opts.Lazy || f.job.resume != ""
	return &opts
}

// readArguments checks the arguments before any server is started.
func readArguments(value string, stdin io.Reader) (json.RawMessage, error) {
	text := []byte(value)
	if value == "-" {
		var err error
		if text, err = io.ReadAll(io.LimitReader(decodeText(stdin), maxArgumentBytes+1)); err != nil {
			return nil, err
		}
	}
	if len(text) > maxArgumentBytes {
		return nil, fmt.Errorf("the arguments are over the limit of %d MiB", maxArgumentBytes>>20)
	}
	arguments, err := idempotency.Freeze(json.RawMessage(text))
	return arguments.JSON(), err
}

// withClient connects, and returns what use makes of the client. HangUp may be called twice.
func withClient(ctx context.Context, server *server, opts func(client.Options) *client.Options, use func(caller) client.Outcome) (_ client.Outcome, hangUp func()) {
	c, err := server.connect(ctx, opts)
	if failure, ok := errors.AsType[*client.Error](err); ok {
		return failure.Outcome, func() {}
	}
	return use(c), sync.OnceFunc(func() { _ = c.Close() })
}

func exitCodeOf(outcome client.Outcome) int {
	switch {
	case outcome.Class == classify.Success:
		return exitOK
	case outcome.Unknown:
		return exitUnknown
	case outcome.Class == classify.RetrySameCall:
		return exitRetry
	case outcome.Class == classify.FixAndRetry:
		return exitFix
	default:
		return exitStop
	}
}
