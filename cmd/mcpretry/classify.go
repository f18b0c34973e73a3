package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/mcpretry/mcpretry/classify"
)

const classifyHelp = `Usage: mcpretry classify [--json] [--tool NAME] [--rules PRESET|FILE]... [FILE]

Print the class of each response in FILE or, by default, on standard input.
The input is JSON, JSON Lines or an array. Each item is a JSON-RPC response, a
bare tool result or an A2A task. A bad item is reported on standard error with
its line, and the rest are still read.

Options:
  --json               print one JSON object per item
  --tool NAME          apply the rules for this tool
` + rulesHelp + `
Exit codes: 0 every item was classified, whatever its class; 1 an item or a
rule file is bad; 2 usage error.

Example:
  echo '{"isError":true,"structuredContent":{"code":"wait_busy"}}' | mcpretry classify
`

func runClassify(ctx context.Context, args []string, std streams) int {
	var layers rulesFlag
	flags := flag.NewFlagSet("classify", flag.ContinueOnError)
	flags.Var(&layers, "rules", "")
	asJSON := flags.Bool("json", false, "")
	tool := flags.String("tool", "", "")
	operands, exit, ok := parseFlags(flags, classifyHelp, args, std)
	if !ok {
		return exit
	}
	if len(operands) > 1 {
		return usageError(std, flags.Name(), errors.New("want at most one file"))
	}
	rules, err := layers.load()
	if err != nil {
		return inputError(std, err)
	}
	job := classifyJob{rules: rules, tool: *tool, name: "standard input", print: printVerdictText}
	if *asJSON {
		job.print = printVerdictJSON
	}
	if len(operands) == 1 && operands[0] != "-" {
		file, err := os.Open(operands[0])
		if err != nil {
			return inputError(std, err)
		}
		defer file.Close()
		job.name, std.in = operands[0], file
	}
	return job.run(ctx, std)
}

type classifyJob struct {
	rules *classify.Rules
	tool  string
	name  string // of the input
	print func(w io.Writer, line int, v classify.Verdict) error
}

func (job classifyJob) run(ctx context.Context, std streams) int {
	in := interruptible(ctx, std.in)
	defer in.Close()
	items := newItemScanner(in)
	exit := exitOK
	for {
		item, err := items.next()
		switch {
		case ctx.Err() != nil:
			return exitInterrupted
		case errors.Is(err, io.EOF):
			return exit
		case err != nil:
			return inputError(std, err)
		}
		var verdict classify.Verdict
		if item.err == nil {
			verdict, item.err = job.rules.ClassifyJSON(job.tool, item.data)
		}
		if item.err != nil {
			problem := strings.TrimPrefix(item.err.Error(), "classify: ")
			exit = inputError(std, fmt.Errorf("%s, line %d: %s", job.name, item.line, problem))
		} else if err := job.print(std.out, item.line, verdict); err != nil {
			return inputError(std, err)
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
	return json.NewEncoder(w).Encode(struct {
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
