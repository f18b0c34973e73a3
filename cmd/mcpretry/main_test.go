package main

import (
	"strings"
	"testing"
)

func TestHelpAndCompletion(t *testing.T) {
	tests := map[string]string{
		"--help":                             "Available Commands",
		"-h":                                 "Available Commands",
		"help":                               "Available Commands",
		"version":                            "mcpretry ",
		"journal help":                       "resolve",
		"help journal prune":                 "--older-than AGE",
		"completion bash":                    "__complete",
		"completion powershell":              "__complete",
		"__complete jo":                      "journal\t",
		"__complete proxy --bea":             "--bearer-env\t",
		"__complete call --job s":            "sume\n",
		"__complete journal list --state cr": "crashed-or-in-doubt\n",
	}
	for _, command := range newRootCommand(streams{}).Commands() {
		tests["help "+command.Name()] = "mcpretry " + command.Name()
	}
	for line, want := range tests {
		if out, _, exit := runOnInput(t, "", strings.Fields(line)...); exit != exitOK || !strings.Contains(out, want) {
			t.Errorf("%q: exit code %d and %q; want %q", line, exit, out, want)
		}
	}
}

func TestUsageErrorsNameTheMistakeAndQuoteNoValue(t *testing.T) {
	// Arguments are parted by commas here, so that one can hold a space.
	for line, want := range map[string]string{
		"":                                        "one of: call, check-key",
		"hunter2":                                 "one of: call, check-key",
		"journal,hunter2":                         "one of: list",
		"completion,bash,hunter2":                 "out of place",
		"rules,hunter2":                           "with --rules",
		"call,--attempts,hunter2":                 "--attempts takes a whole number",
		"call,--timeout=hunter2":                  "--timeout takes a duration",
		"call,--json=hunter2":                     "--json takes no value",
		"call,--tool":                             "needs an argument: --tool",
		"call,--api-key=hunter2":                  "unknown option --api-key\n",
		"call,--url https://hunter2@x.test":       "as two arguments",
		"call,---hunter2":                         "malformed",
		"call,--tool,t,psql,-phunter2":            "put -- before",
		"tools,-url=https://hunter2@x.test":       "two dashes",
		"tools,--url,hunter2":                     "http://",
		"proxy,--listen,hunter2,x":                "--listen",
		"proxy,--listen,x:hunter2,x":              "--listen",
		"proxy,--allow-host,u:hunter2@x,x":        "no scheme",
		"proxy,--max-sessions,hunter2":            "a whole number",
		"journal,resolve,j.db,-hunter2,done":      "put -- before",
		"journal,prune,j.db,--older-than,hunter2": "an age",
	} {
		args := strings.FieldsFunc(line, func(r rune) bool { return r == ',' })
		out, errs, exit := runOnInput(t, "", args...)
		if exit != exitUsage || out != "" || !strings.Contains(errs, want) || strings.Contains(errs, "unter2") {
			t.Errorf("%q: got %q, %q, exit %d; want %q", line, out, errs, exit, want)
		}
	}
}
