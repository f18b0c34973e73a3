package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/toolname"
)

const callHelp = `Call one tool on an MCP server, and retry it when that is safe. Each attempt and
wait is shown on standard error, and the result on standard output.

` + serverHelp + `

Exit codes:
  0  success
  1  bad arguments, rule file or config file
  2  usage error
  3  retry-same-call: still busy when the attempts or the time ran out
  4  fix-and-retry
  5  stop
  6  any failure that may have run: check before you repeat it, or repeat it
     with the key that is printed, under the name that is printed; also a wait
     that was cut short, which prints the job's handle`

const callExamples = `  mcpretry call --tool read_text_file --args '{"path":"notes.txt"}' -- \
      npx @modelcontextprotocol/server-filesystem .
  mcpretry call --tool search --url https://mcp.example.com/mcp --bearer-env TOKEN
  mcpretry call --tool shop__get_order --config .mcp.json`

// The exit codes of call, beside the shared ones.
const (
	exitRetry   = 3
	exitFix     = 4
	exitStop    = 5
	exitUnknown = 6
)

// maxInputBytes limits the arguments or the handle on standard input.
const maxInputBytes = 16 << 20

type callFlags struct {
	server   serverFlags
	rules    rulesFlag
	tool     string
	args     string
	takesKey bool
	wait     bool
	job      string
	resume   string
	attempts int // zero leaves it to the config file
	timeout  time.Duration
	json     bool
}

func newCallCommand(std streams) *cobra.Command {
	var f callFlags
	command := &cobra.Command{
		Use:     "call --tool NAME [flags] SERVER",
		Short:   "Call a tool on a real server, with safe retries",
		Long:    callHelp,
		Example: callExamples,
		RunE: func(command *cobra.Command, child []string) error {
			if err := errors.Join(f.check(command), f.server.check(child)); err != nil {
				return err
			}
			return f.run(command.Context(), child, std)
		},
	}
	flags := command.Flags()
	flags.StringVar(&f.tool, "tool", "", "the `NAME` of the tool; SERVER__TOOL in a config file")
	flags.StringVar(&f.args, "args", "", "its arguments, a `JSON` object; - reads standard input")
	f.server.register(command)
	flags.BoolVar(&f.takesKey, "takes-key", false, "the tool honours idempotency_key though its schema\ndoes not declare it")
	flags.BoolVar(&f.wait, "wait", false, "if the call starts a task or a described job, wait\nfor its end and print its result")
	flags.StringVar(&f.job, "job", "", "use the job description `NAME`: adcp or sume")
	flags.StringVar(&f.resume, "resume", "", "in place of --tool, wait for the job whose `HANDLE` an\nearlier call printed; - reads standard input")
	flags.IntVar(&f.attempts, "attempts", 0, "make at most `N` attempts (default 5)")
	flags.DurationVar(&f.timeout, "timeout", 0, "give up after this long in all, such as 30s")
	flags.BoolVar(&f.json, "json", false, "print one JSON object with the outcome and the result")
	f.rules.register(command)
	completeWith(command, "job", "adcp", "sume")
	return command
}

func (f *callFlags) check(command *cobra.Command) error {
	switch {
	case f.resume != "" && f.tool+f.args != "":
		return usageError("--resume calls no tool, so it takes neither --tool nor --args")
	case f.resume == "" && f.tool == "":
		return usageError("--tool is required")
	case f.attempts < 1 && command.Flags().Changed("attempts"):
		return usageError("--attempts must be at least 1")
	case f.timeout < 0:
		return usageError("--timeout must not be negative")
	case f.job != "" && client.ShippedJobDescription(f.job) == nil:
		return usageError("--job must be adcp or sume")
	}
	return nil
}

func (f *callFlags) run(ctx context.Context, command []string, std streams) error {
	arguments, err := readArguments(f.args, std.in)
	if err != nil {
		return fmt.Errorf("--args: %w", err)
	}
	resumed, err := readHandle(f.resume, std.in)
	if err != nil {
		return fmt.Errorf("--resume: %w", err)
	}
	server, tool, err := f.server.serverFor(f.tool, resumed, command, f.rules)
	if err != nil {
		return err
	}
	for each := server; each != nil; each = each.fallback {
		f.override(&each.config.Options, tool)
		each.config.Options.OnAttempt = func(_ context.Context, a client.Attempt) { printAttempt(std.err, a, server) }
	}

	defer useSignIn(terminalSignIn(std), server.config)()
	ctx, release := outlastSignals(ctx)
	defer release()
	limited := ctx
	if f.timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, f.timeout)
		defer cancel()
	}
	var outcome client.Outcome
	c, err := server.connect(limited)
	if failure, ok := errors.AsType[*client.Error](err); ok {
		outcome = failure.Outcome
	} else {
		defer c.Close()
		outcome = f.call(limited, c, &mcp.CallToolParams{Name: tool, Arguments: arguments}, resumed, newProgressLine(std.err, server))
		// A child's last words are whole only once it has ended, but a handle must not wait for that.
		if outcome.Code != client.CodeJobRunning {
			_ = c.Close()
		}
	}

	waited := f.wait || !resumed.IsZero()
	printDiagnosis(std.err, outcome, server)
	printJobAdvice(std.err, outcome, waited)
	if err := printOutcome(std.out, outcome, server, openHandle(outcome, waited), f.json); err != nil && !readerHasLeft(err) {
		printError(std.err, err) // the exit code must still say what the call did
	}
	return exitCodeOf(outcome, ctx.Err() != nil)
}

// call makes the call, or waits for the resumed job in its place.
func (f *callFlags) call(ctx context.Context, c caller, params *mcp.CallToolParams, resumed client.Job, progress *progressLine) client.Outcome {
	defer progress.end()
	opts := &client.WaitOptions{OnProgress: progress.show}
	switch {
	case !resumed.IsZero():
		return c.Wait(ctx, resumed, opts)
	case f.wait:
		return c.DoAndWait(ctx, params, opts)
	default:
		return c.Do(ctx, params)
	}
}

// override lays the options that were given over those of a config file.
func (f *callFlags) override(opts *client.Options, called string) {
	// That setting is for a model. A person who gives a key is repeating a call under it.
	opts.HideKey = false
	override := func(tool client.Tool) client.Tool {
		tool.Retry.MaxAttempts = cmp.Or(f.attempts, tool.Retry.MaxAttempts)
		if f.takesKey {
			tool.TakesKey = new(true)
		}
		if f.job != "" {
			tool.Job = client.ShippedJobDescription(f.job)
		}
		return tool
	}
	opts.Retry.MaxAttempts = cmp.Or(f.attempts, opts.Retry.MaxAttempts)
	opts.AllTools = override(opts.AllTools)
	// A tool's own settings outrank those for all tools. The other tools keep theirs, since the
	// command line does not speak of the one that polls a job.
	if name, ok := toolname.Find(called, slices.Collect(maps.Keys(opts.Tools))); ok {
		opts.Tools[name] = override(opts.Tools[name])
	}
	// A wait outlasts an outage, also one that began before it.
	opts.Lazy = opts.Lazy || f.resume != ""
}

// readValue returns an option's value or, if that is "-", the text on standard input.
func readValue(value string, stdin io.Reader) ([]byte, error) {
	if value != "-" {
		return []byte(value), nil
	}
	text, err := io.ReadAll(io.LimitReader(decodeText(stdin), maxInputBytes+1))
	if len(text) > maxInputBytes {
		return nil, fmt.Errorf("standard input is over the limit of %d MiB", maxInputBytes>>20)
	}
	return text, err
}

// readArguments checks the arguments before any server is started.
func readArguments(value string, stdin io.Reader) (json.RawMessage, error) {
	text, err := readValue(value, stdin)
	if err != nil {
		return nil, err
	}
	arguments, err := idempotency.Freeze(json.RawMessage(text))
	return arguments.JSON(), err
}

// readHandle returns the job that the value of --resume names, or no job.
func readHandle(value string, stdin io.Reader) (job client.Job, err error) {
	text, err := readValue(value, stdin)
	if value == "" || err != nil {
		return job, err
	}
	if job.UnmarshalText(text) != nil || job.IsZero() {
		return job, errors.New(`this is not a handle; give what an earlier call printed after "job:"`)
	}
	return job, nil
}

func exitCodeOf(outcome client.Outcome, interrupted bool) exitCode {
	switch {
	case outcome.Class == classify.Success:
		return exitOK
	case outcome.Unknown:
		return exitUnknown
	case interrupted:
		return exitInterrupted
	case outcome.Class == classify.RetrySameCall:
		return exitRetry
	case outcome.Class == classify.FixAndRetry:
		return exitFix
	default:
		return exitStop
	}
}
