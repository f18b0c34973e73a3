package main

import (
	"bufio"
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const (
	savedBusy    = `{"isError":true,"structuredContent":{"code":"wait_busy","message":"planted } \" ]"}}`
	savedSuccess = `{"content":[]}`
)

// runOnInput runs the command with the given standard input.
func runOnInput(t *testing.T, input string, args ...string) (stdout, stderr string, exit int) {
	t.Helper()
	var out, errs strings.Builder
	exit = run(t.Context(), args, streams{in: strings.NewReader(input), out: &out, err: &errs})
	return out.String(), errs.String(), exit
}

func saveFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestClassifyAWritesResult(t *testing.T) {
	const saved = `{"content":[{"type":"text","text":"Error: socket hang up"}]}`
	if out, _, _ := runOnInput(t, saved, "classify"); !strings.Contains(out, ": success") {
		t.Errorf("of an unknown tool: %s", out)
	}
	if out, _, _ := runOnInput(t, saved, "classify", "--write"); !strings.Contains(out, "network_error, may have run, inferred") {
		t.Errorf("of a write: %s", out)
	}
}

func TestClassifyOutput(t *testing.T) {
	for want, args := range map[string][]string{
		"line 1: retry-same-call wait_busy, wait 1s: found in structuredContent; built-in rule for wait_busy (Sume)\n":        {"classify"},
		`{"class":"retry-same-call","code":"wait_busy","retry_after_s":1,"throttle":true,"rule":"wait_busy","line":1}` + "\n": {"classify", "-", "--json"},
	} {
		if stdout, stderr, exit := runOnInput(t, savedBusy, args...); stdout != want || stderr != "" || exit != exitOK {
			t.Errorf("%v: exit %d, %q, %q", args, exit, stdout, stderr)
		}
	}
}

func TestClassifyFindsItemsAndGoesOnAfterBadOnes(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(savedBusy + "\r\n" + savedSuccess)
	if err != nil {
		t.Fatal(err)
	}
	lines := func(output string) string {
		var numbers []string
		for _, match := range regexp.MustCompile(`line (\d+):`).FindAllStringSubmatch(output, -1) {
			numbers = append(numbers, match[1])
		}
		return strings.Join(numbers, " ")
	}
	for _, test := range []struct{ name, input, good, bad string }{
		{"empty", " \n", "", ""},
		{"lines", "B\n\nS\r\nS", "1 3 4", ""},
		{"joined files", "\ufeffB\n\ufeffS", "1 2", ""},
		{"UTF-16", utf16, "1 2", ""},
		{"array", "[B,S,\n  S\n]\n[]", "1 1 2", ""},
		{"indented", "{\n  \"content\": [\n    {}\n  ]\n}\nS", "1 6", ""},
		{"not indented", "{\n\"content\": [\n{\n}\n]\n}\nS", "1 7", ""},
		{"junk line", "B\nplanted {\nS", "1 3", "2"},
		{"junk element", `[B,7,"a,]",S]`, "1 1", "1 1"},
		{"not a response", "{\"planted\":1}\nS", "2", "1"},
		{"syntax", "{\"content\":planted}\nS", "2", "1"},
		{"cut in a string", "{\"content\":\"planted\nS", "2", "1"},
		{"cut after a value", "{\"content\":[]\nS", "2", "1"},
		{"cut before a value", "{\"content\":[\nS\nB", "2 3", "1"},
		{"cut at the end", "S\n{\"content\":", "1", "2"},
		{"broken in an array", "[\n  {\n    \"a\": \"planted,\n    \"b\": S\n  },\n  S\n]", "6", "2"},
		{"open array", "[\nS,", "2", "1"},
	} {
		t.Run(test.name, func(t *testing.T) {
			input := test.input
			if input != utf16 {
				input = strings.NewReplacer("B", savedBusy, "S", savedSuccess).Replace(input)
			}
			stdout, stderr, exit := runOnInput(t, input, "classify")
			if lines(stdout) != test.good || lines(stderr) != test.bad || (exit == exitBadInput) != (test.bad != "") {
				t.Errorf("exit %d\nstdout: %s\nstderr: %s", exit, stdout, stderr)
			}
			if strings.Contains(stdout+stderr, "planted") {
				t.Errorf("the payload shows in %s%s", stdout, stderr)
			}
		})
	}
}

func TestClassifyAnswersBeforeInputEndsAndStopsWhenInterrupted(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	stdin, typing := io.Pipe()
	defer typing.Close()
	screen, stdout := io.Pipe()
	exit := make(chan int)
	go func() { exit <- run(ctx, []string{"classify"}, streams{in: stdin, out: stdout, err: io.Discard}) }()

	if _, err := io.WriteString(typing, savedSuccess+"\n"); err != nil {
		t.Fatal(err)
	}
	if line, err := bufio.NewReader(screen).ReadString('\n'); !strings.HasPrefix(line, "line 1: success") {
		t.Errorf("got %q, %v", line, err)
	}
	interrupt()
	if code := <-exit; code != exitInterrupted {
		t.Errorf("exit %d", code)
	}
}

func TestClassifyWithRules(t *testing.T) {
	input := saveFile(t, "in.json", `{"isError":true,"content":[{"type":"text","text":"Too many requests"}]}`)
	file := saveFile(t, "rules.yaml", "tools: {buy: {codes: {rate_limited: stop}}}")
	for want, args := range map[string][]string{
		"fix-and-retry":   {"--rules", "codes-only", "--rules", file},
		"retry-same-call": {"--rules", "prose", "--rules", file},
		"stop":            {"--rules", "prose", "--rules", file, "--tool", "buy"},
	} {
		stdout, stderr, _ := runOnInput(t, "", slices.Concat([]string{"classify", input}, args)...)
		if !strings.HasPrefix(stdout, "line 1: "+want) {
			t.Errorf("%v: %q, %q", args, stdout, stderr)
		}
	}
}

func TestClassifyAndRulesCommandLines(t *testing.T) {
	bad := saveFile(t, "bad.yaml", "codes:\n  a: stoq")
	for _, test := range []struct {
		args []string
		exit int
		want string
	}{
		{[]string{"classify", "--help"}, exitOK, "mcpretry classify [FILE]"},
		{[]string{"classify", "--jsno"}, exitUsage, "jsno"},
		{[]string{"classify", "a", "b"}, exitUsage, "at most one file"},
		{[]string{"classify", "absent.json"}, exitBadInput, "absent.json"},
		{[]string{"classify", t.TempDir()}, exitBadInput, "read "},
		{[]string{"classify", "--rules", "porse"}, exitBadInput, `did you mean "prose"?`},
		{[]string{"rules"}, exitOK, "wait_busy"},
		{[]string{"rules", "--rules", "unflagged"}, exitOK, "preset unflagged"},
		{[]string{"rules", "--rules", bad}, exitBadInput, `bad.yaml:2: unknown class "stoq"`},
		{[]string{"rules", "--rules", ""}, exitUsage, "takes a preset or a file"},
		{[]string{"rules", bad}, exitUsage, "with --rules"},
	} {
		stdout, stderr, exit := runOnInput(t, "", test.args...)
		output := stderr
		if test.exit == exitOK {
			output = stdout
		}
		if exit != test.exit || !strings.Contains(output, test.want) {
			t.Errorf("%v: exit %d, %.200q, %q", test.args, exit, stdout, stderr)
		}
	}
}

func TestClassifyMarksAnInferredCode(t *testing.T) {
	const (
		input = `{"isError":true,"content":[{"type":"text","text":"Shop API error: 401"}]}`
		want  = `{"class":"stop","code":"http_401","retry_after_s":0,"inferred":true,"rule":"http_401","line":1}` + "\n"
	)
	if stdout, _, _ := runOnInput(t, input, "classify", "--json"); stdout != want {
		t.Errorf("got %s", stdout)
	}
}
