package configfile_test

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"golang.org/x/text/encoding/unicode"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/internal/configfile"
	"github.com/mcpretry/mcpretry/internal/document"
	"github.com/mcpretry/mcpretry/internal/redact"
	"github.com/mcpretry/mcpretry/retry"
)

// secret has no look that would get it masked, so only care keeps it out of a message.
const secret = "opensesame"

// save writes files, given as names and texts in turn, and returns the path of the first.
func save(t testing.TB, files ...string) string {
	t.Helper()
	folder := t.TempDir()
	for file := range slices.Chunk(files, 2) {
		path := filepath.Join(folder, file[0])
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(file[1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(folder, files[0])
}

func load(t *testing.T, path string) *configfile.Config {
	t.Helper()
	config, err := configfile.Load(path, configfile.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func describe(config *configfile.Config) string {
	var lines []string
	for _, s := range config.Servers {
		line := fmt.Sprint(s.Prefix, " ", s.Type, " ")
		if s.Type != configfile.Stdio {
			lines = append(lines, fmt.Sprint(line, s.URL, " ", s.Header))
			continue
		}
		env := map[string]string{}
		for name, value := range s.Env {
			env[name] = *value
		}
		lines = append(lines, fmt.Sprint(line, s.Command, " ", s.Args, " ", env, " in ", s.Dir))
	}
	return filepath.ToSlash(strings.Join(lines, "\n"))
}

func TestHostsFiles(t *testing.T) {
	setHome(t, t.TempDir())
	t.Setenv("TOKEN", "t${NOT_AGAIN}")
	t.Setenv("EMPTY", "")
	t.Setenv("MCPRETRY_INPUT_API_KEY", "typed")
	for _, c := range []struct {
		files []string
		want  string
	}{
		{[]string{"claude_desktop_config.json", `{"globalShortcut": "", "mcpServers": {
			"Brave Search": {"command": "npx", "args": ["-y", "a\/b", "\ud83d\ude00", 8080], "env": {"N": 1.10}, "autoApprove": []},
			"off": {"command": "x", "env": {"A": "${UNSET}"}, "disabled": true},
			"also-off": {"url": "${UNSET}", "enabled": false}}}`},
			"Brave_Search stdio npx [-y a/b 😀 8080] map[N:1.10] in ROOT"},
		{[]string{".mcp.json", `{"mcpServers": {
			"z": {"type": "streamable-http", "url": "${BASE:-https://h}/mcp", "headers": {"authorization": "Bearer ${TOKEN}"}},
			"a": {"command": "sh", "args": ["$TOKEN ${1} $${X}", "${EMPTY:-${UNSET:-d}}${EMPTY}"], "cwd": "sub"}}}`},
			"z http https://h/mcp map[Authorization:[Bearer t${NOT_AGAIN}]]\na stdio sh [$TOKEN ${1} ${X} d] map[] in ROOT/sub"},
		{[]string{".vscode/mcp.json", `// Servers.
			{"inputs": [{"id": "api-key", "password": true}, {"id": "region", "default": "eu"},],
			 "servers": {"db": {"type": "stdio", /* ours */ "command": "${workspaceFolder}${/}db", "args": ["${input:region}", "${env:B}"],
				"envFile": "${workspaceFolder}/.env", "env": {"A": "${input:api-key}"},},},} // End.`,
			".env", "\ufeff# Keys.\r\nA=lost\r# Old.\rexport B=\"pa$WORD\"\r\n"},
			"db stdio ROOT/db [eu pa$WORD] map[A:typed B:pa$WORD] in ROOT"},
		{[]string{"mcp_config.json", `{"mcpServers": {"new": {"serverUrl": "https://h/mcp"}, "old": {"url": "https://h/sse", "command": ""}}}`},
			"new http https://h/mcp map[]\nold sse https://h/sse map[]"},
		{[]string{"settings.json", `{"editor.tabSize": 2, "mcp": {"servers": {"a": {"type": "sse", "url": "http://h"}}}}`}, "a sse http://h map[]"},
		{[]string{"servers", "base: &base {command: uvx, args: [one]}\nmcpServers:\n  a: *base\n  b:\n    <<: *base\n    args: [010, no]\n"},
			"a stdio uvx [one] map[] in ROOT\nb stdio uvx [010 no] map[] in ROOT"},
	} {
		for _, form := range []func(string) string{strings.Clone, asWindowsSavesIt} {
			path := save(t, slices.Concat([]string{c.files[0], form(c.files[1])}, c.files[2:])...)
			root := strings.TrimSuffix(filepath.ToSlash(path), "/"+c.files[0])
			if got := strings.ReplaceAll(describe(load(t, path)), root, "ROOT"); got != c.want {
				t.Errorf("%s: got\n%s\nwant\n%s", c.files[0], got, c.want)
			}
		}
	}
}

func TestEnvFileKeepsAValueAsTypedOrNamesItsLine(t *testing.T) {
	read := func(line string) (*configfile.Config, error) {
		text := "# Keys.\nFIRST='one\ntwo'\n\n" + line + "\nLAST=\"z\""
		return configfile.Load(save(t, "mcp.yaml", "servers: {a: {command: x, envFile: .env}}", ".env", text), configfile.Options{})
	}
	values := map[string]string{
		`"C:\Users\x\"`: `C:\Users\x\`, `"pa$WORD" # a comment`: "pa$WORD", `'a\n "b" # c'`: `a\n "b" # c`, "`it's \"so\"`": `it's "so"`,
		"\"-----BEGIN\r\nabc\n-----END\"": "-----BEGIN\nabc\n-----END", `"BEGIN\nabc\n"`: "BEGIN\nabc\n",
		"  a b\t# a comment": "a b", " # a comment": "", `""`: "",
	}
	for _, typed := range []string{`{"type":"sa","n":"a b"}`, `pa"ss"word`, "it's", `C:\new\x`, "pa$$w#rd", "p$1${B}$WORD", "#x", "a=b==", "é", ""} {
		values[typed] = typed
	}
	for written, want := range values {
		config, err := read("export A =" + written)
		if err != nil {
			t.Errorf("%s: %v", written, err)
		} else if env := config.Servers[0].Env; len(env) != 3 || *env["A"] != want {
			t.Errorf("%s: got %s, want %q", written, describe(config), want)
		}
	}
	for _, line := range []string{`SECRET`, `A="SECRET`, `A='it's SECRET'`, `A="{\"a\":\"SECRET\"}"`, `A="C:\new"`, `A="\\SECRET\new"`} {
		_, err := read(strings.ReplaceAll(line, "SECRET", secret))
		if got := fmt.Sprint(err); !strings.Contains(got, ".env:5: ") || strings.Contains(got, secret) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func asWindowsSavesIt(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
	return encoded
}

func TestEverySetting(t *testing.T) {
	config := load(t, "testdata/everything.yaml")
	folder, _ := filepath.Abs("testdata")
	if j := config.Journal; j.SQLite != filepath.Join(folder, "journal.db") || j.ReplayWindow != 48*time.Hour {
		t.Errorf("the journal is %q with a window of %v", j.SQLite, j.ReplayWindow)
	}
	shop, spare := config.Servers[0], config.Servers[1]
	if shop.Fallback != spare || !spare.Standby || spare.Options.Retry.MaxAttempts != 7 {
		t.Errorf("the fallback is %v with %+v", shop.Fallback, spare.Options.Retry)
	}

	sume := client.ShippedJobDescription("sume")
	sume.StatusTool = "status"
	got := shop.Options
	got.Rules = nil // see the test of package config
	want := client.Options{
		Name:        "shop",
		Retry:       retry.Policy{MaxAttempts: 3, InitialWait: 500 * time.Millisecond, MaxWait: time.Minute, MaxElapsed: 10 * time.Minute},
		IdleTimeout: 30 * time.Second, DialTimeout: 90 * time.Second, SettleTime: 45 * time.Second, MaxInFlight: 4, RetryBudget: 50, MaxRepeats: -1,
		DisablePacing: true, IgnoreAnnotations: true, ForModel: true, HideKey: true, HoldUntilReleased: true, Audit: true,
		AllTools: client.Tool{Paid: new(true), Job: client.ShippedJobDescription("adcp")},
		Tools: map[string]client.Tool{
			"get": {ReadOnly: new(true), Idempotent: new(false), IdleTimeout: -1, AttemptTimeout: time.Second},
			"pay": {TakesKey: new(true), KeyArgument: "token", Retry: retry.Policy{MaxAttempts: 9}, Job: sume},
			"render": {Job: &client.JobDescription{
				ID: "job.id", StatusTool: "poll", ResultTool: "fetch", CancelTool: "stop", IDArgument: "id", NumericID: true, Carry: []string{"account"},
				StatusArguments: map[string]any{"depth": json.Number("2")}, State: "state",
				Succeeded: []string{"done"}, Failed: []string{"failed", "expired"}, Canceled: []string{"stopped"}, Blocked: []string{"held"},
				Result: "out", Error: "error", Message: "note", Percent: "percent", PollAfter: "after", PollInterval: 2 * time.Second,
			}},
		},
	}
	got.Redact = nil // functions cannot be compared
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got\n%+v\nwant\n%+v", got, want)
	}
}

func TestSettingsMayStandBesideVSCodesServers(t *testing.T) {
	const nested = "mcp: {servers: {a: {command: x}}, mcpretry: {hide_key: true, journal: {sqlite: j.db}}}\n"
	if config := load(t, save(t, "settings.yaml", nested)); !config.Servers[0].Options.HideKey || !config.Journal.IsDurable() {
		t.Error("the settings were ignored")
	}
	if _, err := configfile.Load(save(t, "settings.yaml", nested+"mcpretry: {}"), configfile.Options{}); !strings.Contains(fmt.Sprint(err), "given twice") {
		t.Errorf("with settings in both places: got %v", err)
	}
}

func TestMistakesAreNamedWithTheirLine(t *testing.T) {
	const server = "mcpServers:\n  a:\n    command: x\n"
	const own = server + "    mcpretry:\n      "
	for text, want := range map[string]string{
		own + "retyr: {}":                                                         `:5: unknown key "retyr" (did you mean "retry"?); want one of: all_tools, attempt_timeout,`,
		own + "journal: {}":                                                       `:5: unknown key "journal"`,
		own + "attempt_timeout: 30":                                               ":5: the value is not valid here; want a duration with its unit",
		own + "retry: {max_attempts: 0}":                                          ":5: the value is not valid here; want a whole number from 1 up",
		own + "tools: {t: {read_only: }}":                                         ":5: got nothing; want true or false",
		own + "tools: {t: {paid: SECRET}}":                                        "want true or false",
		own + "hide_key: true\n      hideKey: false":                              `:6: "hide_key" is given twice (see line 5)`,
		own + "rules: porse":                                                      `:5: unknown preset "porse" (did you mean "prose"?)`,
		own + "rules: [none.yaml]":                                                ":5: open ",
		own + "rules:\n        codes:\n\n          x: retyr":                      `:8: unknown class "retyr"`,
		own + "all_tools: {job: {id: id}}":                                        ":5: the job description names no status tool",
		own + "fallback: b":                                                       `:5: unknown server "b"`,
		own + "fallback: a":                                                       ":5: a server cannot be its own fallback",
		own + "fallback: b\n  b: {command: x, mcpretry: {fallback: a}}":           "is a fallback, and so cannot have one",
		server + "mcpretyr: {}":                                                   `:4: unknown key "mcpretyr" (did you mean "mcpretry"?)`,
		server + "mcpretry: {journal: {sqlite: a, postgres: SECRET}}":             ":4: a journal is in",
		server + "    args: --key SECRET":                                         ":4: the value is not valid here; want a list of arguments",
		server + "    env: {A: '${NOT_SET}', B: '${env:NOR}'}":                    ":4: the environment variable NOR is not set",
		server + "    env: {A: '${input:api-key}'}":                               "set the environment variable MCPRETRY_INPUT_API_KEY",
		server + "    env: {A: '${sk-SECRET}'}":                                   "not its value",
		server + "    env: {A=SECRET: ''}":                                        ":4: want a variable's name",
		server + "    env: {A: *SECRET}":                                          ":4: invalid YAML",
		server + "    env:\n      A: !SECRET\n":                                   ":5: invalid YAML: an unknown tag",
		server + "    args: !include [SECRET]":                                    ":4: invalid YAML: an unknown tag",
		server + "    type: websocket":                                            "want one of: stdio, http, streamable-http, sse",
		server + "    url: http://h":                                              `:2: the server "a" has both`,
		server + "  a: {command: y}":                                              `:4: "a" is given twice (see line 2)`,
		server + "    disabled: true":                                             "every server is disabled",
		server + "\tcwd: x":                                                       "tab",
		server + "---\n" + server:                                                 ":5: a second YAML document",
		"servers: {a: {comand: x}}":                                               `needs "command" or "url"`,
		"servers: {a: {url: 'h/?key=SECRET'}}":                                    "want an http:// or https:// URL",
		"servers: {a: {url: 'http://h', headers: {'Authorization: SECRET': ''}}}": "want a header's name",
		"servers: {a: {url: 'http://h', headers: {A: \"a\\nSECRET\"}}}":           "line break",
		"servers: {a: {url: 'http://h', headers: {Idempotency-Key: a}}}":          "send a call again",
		"":                                 "lists no server",
		"{\"servers\": {\n\"a\": SECRET}}": ":2: invalid JSON",
		"{\"servers\": {\n\"a\": \"C:\\SECRET\"}}":          `write each backslash`,
		"{\"servers\": {\n“a”: {}}}":                        "curly quotes",
		"{\"servers\": {":                                   "ends too soon",
		"servers:\n  a:\n    command:\u00a0x\n    args: []": "line 3 has a no-break space",
		"a: caf\xe9":                         "not UTF-8",
		"a: &a [*a]":                         "over the limit",
		"{\"a\":" + strings.Repeat("[", 3e5): "over the limit",
		strings.Repeat(" ", 16<<20+1):        "over the limit of 16 MiB",
	} {
		path := save(t, "servers", strings.ReplaceAll(text, "SECRET", secret))
		_, err := configfile.Load(path, configfile.Options{})
		if got := fmt.Sprint(err); !strings.HasPrefix(got, path) || !strings.Contains(got, want) || strings.Contains(got, secret) {
			t.Errorf("%.100q:\ngot  %v\nwant %s", text, err, want)
		}
	}
}

func TestNoSecretIsPrinted(t *testing.T) {
	t.Setenv("WORD", secret)
	config := load(t, save(t, "mcp.yaml", strings.ReplaceAll(`
mcpServers:
  a: {command: x, args: [--password, SECRET]}
  b: {command: x, args: [--api-key=SECRET]}
  c: {command: x, args: ["${WORD}"]}
  d: {command: x, args: ["postgres://u:SECRET@h/db"]}
  e: {command: x, env: {ANY: SECRET}}
  f: {url: "http://h/?a=1&k=SECRET"}
  g: {url: "http://u:SECRET@h"}
  h: {url: "http://h", headers: {Authorization: Basic SECRET}}
  i: {url: "http://h", headers: {Cookie: "sid=SECRET; lang=en"}}
  j: {url: "http://h", headers: {X-Pair: 'Digest user="me", response="SECRET"'}}
  k: {command: x, args: [--header, "X-Custom: SECRET"]}
  l: {command: x, args: [-H, "Authorization:Bearer SECRET"]}
  m: {command: x, args: ["https://h/mcp?k=SECRET"]}
  n: {command: x, args: [-e, API_KEY=SECRET]}
  o: {command: x, args: [--no-auth-cache, --api-key=SECRET]}
  p: {command: x, args: ["postgres://db/app?password=SECRET"]}
  q: {command: x, args: ["/p:ApiKey=SECRET"]}
mcpretry: {journal: {postgres: password=SECRET}}`, "SECRET", secret)))
	var printed strings.Builder
	for _, s := range config.Servers {
		fmt.Fprintf(&printed, "%v %+v %#v %s\n", s, *s, s, s.Secrets().Hide("cannot use "+secret))
		slog.New(slog.NewJSONHandler(&printed, nil)).Info("", "server", s)
	}
	if fmt.Fprintf(&printed, "%+v", config.Journal); strings.Contains(printed.String(), secret) {
		t.Error(printed.String())
	}
}

func TestUsageErrorShowsArgumentsByNumber(t *testing.T) {
	t.Setenv("T_INHERITED_TOKEN", "inherited-"+secret)
	t.Setenv("GIT_AUTHOR_NAME", "served") // which is no secret, and so stays in the answer below
	const token = "Zq81mXw40pLk73Rt"
	args := []string{"/srv/files", "--verbose", "-p", secret, "--db=a" + secret, "https://h/s/" + token + "/mcp", secret + "==", "-k" + secret}
	s := &configfile.Server{Type: configfile.Stdio, Command: "x", Args: args}
	const want = "[argument 1] --verbose -p [argument 4] --db=[argument 5] [argument 6] [argument 7] [argument 8] [hidden]"
	if got := append(s.Secrets(), redact.Arguments(args)...).Hide(strings.Join(args, " ") + " inherited-" + secret); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if got := s.Secrets().Hide("only /srv/files is served at /s/" + token + "/mcp"); got != "only /srv/files is served at /s/[hidden]/mcp" {
		t.Errorf("an answer became %q", got)
	}
}

func TestCommandThatHoldsItsArgumentsIsNotQuoted(t *testing.T) {
	for _, command := range []string{"/no/such " + secret, "no-such -p " + secret, "KEY=" + secret + " ./no-such"} {
		err := (&configfile.Server{Command: command}).Cmd(t.Context()).Run()
		if got := fmt.Sprint(err); strings.Contains(got, secret) || !strings.Contains(got, "only the program") {
			t.Errorf("%s: got %v", command, err)
		}
	}
	spaced := save(t, "my server.exe", "")
	if err := os.Chmod(spaced, 0o700); err != nil {
		t.Fatal(err)
	}
	for _, command := range []string{spaced, "./my server.exe"} {
		if err := (&configfile.Server{Command: command, Dir: filepath.Dir(spaced)}).Cmd(t.Context()).Err; err != nil {
			t.Errorf("%s: got %v", command, err)
		}
	}
}

func TestSecretInTheWrongPlaceIsNotQuoted(t *testing.T) {
	const address = "postgres://u:" + secret + "@h/db"
	t.Setenv("WORD", secret)
	t.Setenv("LONG", strings.Repeat(secret+"/", 20))
	t.Setenv("ADDRESS", address)
	file, err := configfile.Parse("testdata/everything.yaml")
	if err != nil {
		t.Fatal(err)
	}
	server := file.Entries[0].Node
	// Rules that are written in place are quoted as those in a rule file are.
	*server.Get("mcpretry").Get("rules") = document.Node{}
	*file.Root.Get("mcpretry").Get("rules") = document.Node{}
	for _, key := range []string{"type", "envFile", "cwd"} {
		if server.Get(key) == nil {
			server.Members = append(server.Members, document.Member{Key: key, Value: new(document.Node)})
		}
	}

	mistakes := 0
	eachValue(file.Root, func(n *document.Node) {
		defer func(original document.Node) { *n = original }(*n)
		for _, text := range []string{"${WORD}", "${LONG}", "${ADDRESS}", address} {
			n.Kind, n.Text = document.String, text
			config, err := file.Resolve(configfile.Options{})
			if err == nil && strings.Contains(config.Journal.SQLite, "postgres:") {
				t.Errorf("%s passes for the path of a journal", text)
			}
			if err != nil {
				mistakes++
			}
			if strings.Contains(fmt.Sprint(err), secret) {
				t.Errorf("for %s: %v", text, err)
			}
		}
	})
	if mistakes < 100 {
		t.Errorf("only %d of the files were refused", mistakes)
	}
}

func eachValue(n *document.Node, visit func(*document.Node)) {
	visit(n)
	for _, item := range n.Items {
		eachValue(item, visit)
	}
	for _, member := range n.Members {
		eachValue(member.Value, visit)
	}
}

func TestRedirectCarriesNothingToAnotherOrigin(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "got ", r.Header) }))
	defer other.Close()
	own := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	defer own.Close()
	s := load(t, save(t, "mcp.yaml", fmt.Sprintf("servers: {a: {url: '%s?k=%s', headers: {X-Key: %[2]s}}}", own.URL, secret))).Servers[0]
	resp, err := (&http.Client{Transport: s.RoundTripper(nil)}).Get(s.URL.String())
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if seen, _ := io.ReadAll(resp.Body); !strings.HasPrefix(string(seen), "got ") || strings.Contains(string(seen), secret) {
		t.Errorf("the other origin %s", seen)
	}
}

func TestWhatAChildInherits(t *testing.T) {
	for _, name := range []string{"T_PAY_KEY", "T_BEARER_WORD", "T_REGION", "T_OTHER"} {
		t.Setenv(name, "value")
	}
	config := load(t, save(t, "mcp.yaml", `
mcpServers:
  payer: {command: x, env: {T_KEY: "${T_PAY_KEY}", T_PLACE: "${T_REGION}", T_OTHER: null}}
  plain: {command: x}
  docker: {command: x, args: [-e, T_PAY_KEY]}
  all: {command: x, mcpretry: {inherit_env: true}}
  none: {command: x, mcpretry: {inherit_env: false}}
  remote: {url: "http://h", headers: {Authorization: "${T_BEARER_WORD}"}, disabled: true}`))
	for i, want := range []string{
		"[PATH T_KEY T_PAY_KEY T_PLACE T_REGION]", "[PATH T_OTHER T_REGION]", "[PATH T_OTHER T_PAY_KEY T_REGION]",
		"[PATH T_BEARER_WORD T_OTHER T_PAY_KEY T_REGION]", "[PATH]",
	} {
		var names []string
		for _, pair := range config.Servers[i].Cmd(t.Context()).Env {
			if name, _, _ := strings.Cut(strings.ToUpper(pair), "="); name == "PATH" || strings.HasPrefix(name, "T_") {
				names = append(names, name)
			}
		}
		if slices.Sort(names); fmt.Sprint(names) != want {
			t.Errorf("%v gets %v; want %s", config.Servers[i], names, want)
		}
	}
}

func TestCommandIsFoundOnTheFilesPath(t *testing.T) {
	config := load(t, save(t, "mcp.yaml", fmt.Sprintf("servers: {a: {command: %q, env: {PATH: %q}}}", filepath.Base(os.Args[0]), filepath.Dir(os.Args[0]))))
	if cmd := config.Servers[0].Cmd(t.Context()); cmd.Path != os.Args[0] {
		t.Errorf("got %s, %v", cmd.Path, cmd.Err)
	}
}

func TestMissingFolderIsNotBlamedOnTheProgram(t *testing.T) {
	config := load(t, save(t, "mcp.yaml", "servers: {a: {command: go, cwd: nowhere}}"))
	if err := config.Servers[0].Cmd(t.Context()).Run(); !strings.Contains(fmt.Sprint(err), "nowhere") {
		t.Errorf("got %v", err)
	}
}

func TestSchemaAgreesWithTheLoader(t *testing.T) {
	text, err := os.ReadFile("../../docs/config.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	var schema jsonschema.Schema
	if err := json.Unmarshal(text, &schema); err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	validate := func(path string) error {
		doc, err := document.Read(path)
		if err != nil {
			return err
		}
		var value any
		text, _ := doc.Root.MarshalJSON()
		_ = json.Unmarshal(text, &value)
		return resolved.Validate(value)
	}
	for _, path := range []string{"testdata/everything.yaml", "../../examples/manyservers/mcp.json"} {
		if err := validate(path); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}

	// The loader lists its keys when it meets one that it does not know.
	for definition, settings := range map[string]string{
		"topSettings":    "{command: x}}\nmcpretry: {nonsense: 1}",
		"serverSettings": "{command: x, mcpretry: {nonsense: 1}}}",
		"retry":          "{command: x, mcpretry: {retry: {nonsense: 1}}}}",
		"tool":           "{command: x, mcpretry: {all_tools: {nonsense: 1}}}}",
		"job":            "{command: x, mcpretry: {all_tools: {job: {nonsense: 1}}}}}",
		"journal":        "{command: x}}\nmcpretry: {journal: {nonsense: 1}}",
	} {
		path := save(t, "mcp.yaml", "servers: {a: "+settings)
		_, err := configfile.Load(path, configfile.Options{})
		_, known, _ := strings.Cut(fmt.Sprint(err), "want one of: ")
		var described []string
		for _, part := range append(schema.Defs[definition].AllOf, schema.Defs[definition]) {
			if part.Ref != "" {
				part = schema.Defs[strings.TrimPrefix(part.Ref, "#/$defs/")]
			}
			for name := range part.Properties {
				described = append(described, name)
			}
		}
		if slices.Sort(described); strings.Join(described, ", ") != known || validate(path) == nil {
			t.Errorf("%s: the schema has %v; the loader has %s", definition, described, known)
		}
	}
}

func FuzzLoad(f *testing.F) {
	everything, _ := os.ReadFile("testdata/everything.yaml")
	f.Add(string(everything))
	f.Add(`{"servers": {"a": {"command": "${A:-${B}}", "mcpretry": {"rules": {"codes": {"x": "stop"}}}}}}`)
	path := save(f, "servers", "")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if config, err := configfile.Load(path, configfile.Options{}); err == nil && len(config.Offered()) == 0 {
			t.Error("a file with nothing to offer was accepted")
		}
	})
}
