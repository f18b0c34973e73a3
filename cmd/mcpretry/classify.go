package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpretry/mcpretry/classify"
)

const classifyHelp = `Print the class of each response in FILE or, by default, on standard input.
The input is JSON, JSON Lines or an array. Each item is a JSON-RPC response, a
bare tool result or an A2A task. A bad item is reported on standard error with
its line, and the rest are still read.

Exit codes: 0 every item was classified, whatever its class; 1 an item or a
rule file is bad; 2 usage error.`

type classifyFlags struct {
	rules rulesFlag
	tool  string
	write bool
	json  bool
}

func newClassifyCommand(std streams) *cobra.Command {
	var f classifyFlags
	command := &cobra.Command{
		Use:     "classify [FILE]",
		Short:   "Sort saved responses into the four classes",
		Long:    classifyHelp,
		Example: `  echo '{"isError":true,"structuredContent":{"code":"wait_busy"}}' | mcpretry classify`,
		RunE:    func(command *cobra.Command, files []string) error { return f.run(command.Context(), files, std) },
	}
	f.rules.register(command)
	command.Flags().StringVar(&f.tool, "tool", "", "apply the rules for the tool `NAME`")
	command.Flags().BoolVar(&f.write, "write", false, "the responses are a write's, so a result that is\nnothing but an error has failed even without isError")
	command.Flags().BoolVar(&f.json, "json", false, "print one JSON object per item")
	return command
}

func (f *classifyFlags) run(ctx context.Context, files []string, std streams) error {
	if len(files) > 1 {
		return usageError("want at most one file")
	}
	if f.write {
		// This preset takes every response for a write's.
		f.rules = append(f.rules, "unflagged")
	}
	rules, err := f.rules.load()
	if err != nil {
		return err
	}
	name := "standard input"
	if len(files) == 1 && files[0] != "-" {
		file, err := os.Open(files[0])
		if err != nil {
			return err
		}
		defer file.Close()
		name, std.in = files[0], file
	}
	return f.classifyItems(ctx, rules, name, std)
}

// classifyItems prints a verdict for each item of the input, which goes by name in errors.
func (f *classifyFlags) classifyItems(ctx context.Context, rules *classify.Rules, name string, std streams) error {
	printVerdict := printVerdictText
	if f.json {
		printVerdict = printVerdictJSON
	}
	in := interruptible(ctx, std.in)
	defer in.Close()
	items := newItemScanner(in)
	exit := exitCode(exitOK)
	for {
		item, err := items.next()
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, io.EOF):
			return exit
		case err != nil:
			return err
		}
		var verdict classify.Verdict
		if item.err == nil {
			verdict, item.err = rules.ClassifyJSON(f.tool, item.data)
		}
		if item.err != nil {
			printError(std.err, fmt.Errorf("%s, line %d: %s", name, item.line, strings.TrimPrefix(item.err.Error(), "classify: ")))
			exit = exitBadInput
		} else if err := printVerdict(std.out, item.line, verdict); err != nil {
			return err
		}
	}
}

// interruptible returns a reader of r that fails once ctx ends, which a read
// of a terminal would not do by itself.
func interruptible(ctx context.Context, r io.Reader) io.ReadCloser {
	out, in := io.Pipe()
	go func() {
		defer context.AfterFunc(ctx, func() { in.CloseWithError(ctx.Err()) })()
		_, err := io.Copy(in, r)
		in.CloseWithError(err)
	}()
	return out
}

func printVerdictText(w io.Writer, line int, v classify.Verdict) error {
	facts := v.String()
	if v.Wait > 0 {
		facts += ", wait " + v.Wait.String()
	}
	if v.MayHaveRun {
		facts += ", may have run"
	}
	if v.InFlight {
		facts += ", in flight"
	}
	if v.Inferred {
		facts += ", inferred"
	}
	_, err := fmt.Fprintf(w, "line %d: %s: %s\n", line, facts, v.Explain())
	return err
}

func printVerdictJSON(w io.Writer, line int, v classify.Verdict) error {
	return printJSON(w, struct {
		Class      classify.Class `json:"class"`
		Code       string         `json:"code"`
		RetryAfter float64        `json:"retry_after_s"`
		RPCCode    int64          `json:"rpc_code,omitempty"`
		Status     int            `json:"http_status,omitempty"`
		MayHaveRun bool           `json:"may_have_run,omitempty"`
		InFlight   bool           `json:"in_flight,omitempty"`
		Throttle   bool           `json:"throttle,omitempty"`
		Inferred   bool           `json:"inferred,omitempty"`
		Rule       string         `json:"rule"`
		Line       int            `json:"line"`
	}{v.Class, v.Code, v.Wait.Seconds(), v.RPCCode, v.Status, v.MayHaveRun, v.InFlight, v.Throttle, v.Inferred, v.Rule(), line})
}
