package main

import (
	"bytes"
	"strings"
	"testing"
)

func TestHelpAndMistakesInTheCommandsName(t *testing.T) {
	type test struct {
		args string
		exit int
		want string // on standard output if the exit code is 0, and otherwise on standard error
	}
	tests := []test{
		{"", exitUsage, "COMMAND --help"},
		{"cal", exitUsage, `unknown command "cal"`},
		{"--help", exitOK, "COMMAND --help"},
	}
	for _, command := range subcommands() {
		tests = append(tests, test{"help " + command.name, exitOK, "mcpretry " + command.name})
	}
	for _, test := range tests {
		var stdout, stderr bytes.Buffer
		exit := run(t.Context(), strings.Fields(test.args), streams{in: strings.NewReader(""), out: &stdout, err: &stderr})
		said := stdout.String()
		if test.exit != exitOK {
			said = stderr.String()
		}
		if exit != test.exit || !strings.Contains(said, test.want) {
			t.Errorf("%q: exit code %d and %q; want %d and %q", test.args, exit, said, test.exit, test.want)
		}
	}
}
