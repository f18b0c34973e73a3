package main

import (
	"context"
	"flag"
	"fmt"
	"io"
)

const rulesCommandHelp = `Usage: mcpretry rules [--rules PRESET|FILE]...

Print the rule table in force, with the source of each rule. Use it also to
check a rule file.

Options:
` + rulesHelp + `
Exit codes: 0 printed, 1 a rule file is bad, 2 usage error.
`

func runRules(_ context.Context, args []string, std streams) int {
	var layers rulesFlag
	flags := flag.NewFlagSet("rules", flag.ContinueOnError)
	flags.Var(&layers, "rules", "")
	operands, exit, ok := parseFlags(flags, rulesCommandHelp, args, std)
	if !ok {
		return exit
	}
	if len(operands) > 0 {
		return usageError(std, flags.Name(), fmt.Errorf("unexpected argument %q; name a rule file with --rules", operands[0]))
	}
	rules, err := layers.load()
	if err != nil {
		return inputError(std, err)
	}
	if _, err := io.WriteString(std.out, rules.Describe()); err != nil {
		return inputError(std, err)
	}
	return exitOK
}
