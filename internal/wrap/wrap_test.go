package wrap_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/mcpretry/mcpretry/internal/configfile"
	"github.com/mcpretry/mcpretry/internal/document"
	"github.com/mcpretry/mcpretry/internal/wrap"
)

const (
	program = `/opt/my tools/mcpretry`
	secret  = "opensesame"
	// noBackups makes a test depend on the file alone.
	noBackups = wrap.Backups(os.DevNull)
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parse(path, text string) *configfile.File {
	return must(configfile.From(must(document.Parse(path, []byte(text)))))
}

func wrapped(t *testing.T, file *configfile.File) (*configfile.File, []wrap.Change) {
	t.Helper()
	doc, changes, err := wrap.Wrap(file, wrap.Options{Program: program})
	if err != nil {
		t.Fatal(err)
	}
	return doc, changes
}

func unwrapped(t *testing.T, file *configfile.File, backups wrap.Backups) *document.Document {
	t.Helper()
	doc, _, err := wrap.Unwrap(file, nil, backups)
	if err != nil {
		t.Fatal(err)
	}
	return doc.Document
}

func valueOf(n *document.Node) (value any) {
	_ = json.Unmarshal(must(n.MarshalJSON()), &value)
	return value
}

func encoded(e encoding.Encoding) func(string) string {
	return func(text string) string { return must(e.NewEncoder().String(text)) }
}

// asSaved are the ways in which editors save a file.
var asSaved = map[string]func(string) string{
	"as it is":      strings.Clone,
	"CRLF":          strings.NewReplacer("\n", "\r\n").Replace,
	"mixed ends":    func(text string) string { return strings.Replace(text, "\n", "\r\n", 5) },
	"no last break": strings.TrimSpace,
	"end spaces":    strings.NewReplacer("\n", " \t\n").Replace,
	"UTF-8 mark":    encoded(unicode.UTF8BOM),
	"UTF-16":        encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
	"UTF-16 BE":     encoded(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
	"minified": func(text string) string {
		if minified, err := hujson.Minimize([]byte(text)); err == nil {
			return string(minified)
		}
		return text
	},
}

func TestEveryHostsFileSurvivesWrapAndUnwrap(t *testing.T) {
	comment := regexp.MustCompile(`(?m)(^|\s)(//|#) .*\w`)
	for _, path := range must(filepath.Glob("testdata/*.*")) {
		for form, save := range asSaved {
			t.Run(filepath.Base(path)+"/"+form, func(t *testing.T) {
				text := save(string(must(os.ReadFile(path))))
				after, changes := wrapped(t, parse(path, text))
				if _, direct := wrap.Count(after); direct > 0 {
					t.Errorf("%d servers were left: %v", direct, changes)
				}
				for _, e := range append(after.Entries, after.OfProjects...) {
					if line := fmt.Sprint(valueOf(&document.Node{Kind: document.List, Items: e.CommandLine()})); strings.Contains(line, secret) || e.URLKey != "" {
						t.Errorf("%s starts %s", e.Name, line)
					}
				}
				for _, kept := range comment.FindAllString(text, -1) {
					if !strings.Contains(string(after.Bytes), strings.TrimSpace(kept)) {
						t.Errorf("the comment %q is lost", kept)
					}
				}
				if json.Valid([]byte(text)) && !json.Valid(after.Bytes) {
					t.Errorf("a strict host would refuse:\n%s", after.Bytes)
				}
				if form == "CRLF" && bytes.Count(after.Bytes, []byte("\n")) != bytes.Count(after.Bytes, []byte("\r\n")) {
					t.Error("the line ends are mixed")
				}
				if twice, _ := wrapped(t, after); !bytes.Equal(twice.Bytes, after.Bytes) {
					t.Errorf("wrapping twice gives:\n%s", twice.Bytes)
				}
				// Its "oauth" must be deleted, and so comes back with our spacing; see TestDeletedKeysComeBack.
				if filepath.Base(path) == "opencode.json" && (form == "minified" || form == "end spaces") {
					return
				}
				if got := unwrapped(t, after, noBackups); string(got.Bytes) != text {
					t.Errorf("unwrapping gives:\n%s\nfrom:\n%s", got.Bytes, after.Bytes)
				}
			})
		}
	}
}

func TestUnwrapOutlastsAHostThatRewritesItsFile(t *testing.T) {
	for _, path := range must(filepath.Glob("testdata/*.json")) {
		before := must(configfile.Parse(path))
		after, _ := wrapped(t, before)
		rewritten := parse(path, strings.ReplaceAll(string(must(json.MarshalIndent(valueOf(after.Root), "", "\t"))), secret, "renewed"))
		want := parse(path, strings.ReplaceAll(string(before.Bytes), secret, "renewed"))
		if got := unwrapped(t, rewritten, noBackups); !reflect.DeepEqual(valueOf(got.Root), valueOf(want.Root)) {
			t.Errorf("%s became:\n%s", path, got.Bytes)
		}
	}
}

func TestDeletedKeysComeBack(t *testing.T) {
	for name, text := range map[string]string{
		"a.json": `{"mcpServers": {"a": {"headers": {"A": "b"}, /* c, */ "env": {"K": "v"} // d
			, "url": "https://h"}}}`,
		"b.json": `{"mcp": {"a": {"oauth": false, "type": "remote", "url": "https://h"}}}`,
		"c.toml": "[mcp_servers.a]\nenv_http_headers = {A = 'B'} # c\nurl = 'https://h'\nbearer_token_env_var = 'T'",
		"d.toml": "[mcp_servers.a]\nurl = 'https://h'\n\n[mcp_servers.a.env_http_headers]\n# c\nA = 'B'\n[other]\nx = 1\n",
		"e.json": `{"mcpServers": {"a": {"command": "", "args": [], "env": {}, "url": "https://h", "headers": {},}}}`,
	} {
		path, backups := filepath.Join(t.TempDir(), name), wrap.Backups(t.TempDir())
		_ = os.WriteFile(path, []byte(text), 0o600)
		before := must(configfile.Parse(path))
		after, changes := wrapped(t, before)
		if !changes[0].IsMade || after.Entries[0].Node.Get("env_http_headers") != nil || after.Entries[0].Node.Get("headers") != nil {
			t.Errorf("%s became:\n%s", name, after.Bytes)
		}
		must(backups.Save("wrap", before.Document, after.Document))
		if got := unwrapped(t, after, backups); string(got.Bytes) != text {
			t.Errorf("%s came back as:\n%s", name, got.Bytes)
		}
		// Without the backup only their place, and keys that were empty, are lost.
		if got := unwrapped(t, after, noBackups); !reflect.DeepEqual(valueOf(got.Root), valueOf(before.Root)) && name != "e.json" {
			t.Errorf("with no backup %s came back as:\n%s", name, got.Bytes)
		}
	}
}

func TestWhatWouldNotWorkAsBeforeIsLeft(t *testing.T) {
	for entry, want := range map[string]string{
		`{"command": "npx -y files"}`:                            "only the program",
		`{"command": "npx -y", "args": ["files"]}`:               "only the program",
		`{"command": "x", "args": "y"}`:                          `a list of "args"`,
		`{"command": "x", "url": "https://h"}`:                   "either",
		`{"command": "x", "sandboxEnabled": true}`:               "sandboxEnabled",
		`{"command": "npx", "args": ["mcpretry", "proxy", "x"]}`: "already",
		`{"command": "denied"}`:                                  "by its command",
		`{"url": "https://denied.example/mcp"}`:                  "by its command or URL",
		`{"url": "wss://h"}`:                                     "WebSocket",
		`{"url": "https://h", "oauth": {"clientId": "c"}}`:       `"oauth"`,
		`{"url": "https://h", "headersHelper": "x"}`:             "headersHelper",
		`{"url": "https://h", "headers": ["a"]}`:                 `"headers"`,
		`{"url": "https://h", "bearer_token_env_var": "sk-1"}`:   "name of a variable",
		`{"url": "https://DENIED.example/mcp"}`:                  "by its command or URL",
		`{"url": "${SET_ONLY_FOR_THE_HOST}"}`:                    "by its command or URL",
		`{"url": "https://h", "auth": false}`:                    `"auth"`,
		`{"url": "https://h", "env": {"MCPRETRY_URL": "x"}}`:     "variable whose name",
		`{}`: "no command",
	} {
		text := `{"deniedMcpServers": [{"serverCommand": ["denied"]}, {"serverUrl": "https://denied.*"}], "mcpServers": {"a": ` + entry + "}}"
		after, changes := wrapped(t, parse("mcp.json", text))
		if string(after.Bytes) != text || string(unwrapped(t, after, noBackups).Bytes) != text || !strings.Contains(changes[0].Text, want) {
			t.Errorf("%s: got %v and %s", entry, changes, after.Bytes)
		}
	}
}

func TestProjectsOwnListsKeepItsServerUnwrapped(t *testing.T) {
	home, project := t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	_ = os.Mkdir(filepath.Join(project, ".claude"), 0o700)
	text := `{"projects": {` + document.Quote(project) + `: {"mcpServers": {"a": {"url": "https://h/mcp"}}}}}`
	for lists, isWrapped := range map[string]bool{
		`{}`: true,
		`{"deniedMcpServers": [{"serverUrl": "https://h/*"}]}`:                           false,
		`{"allowedMcpServers": [{"serverName": "a"}, {"serverUrl": "https://other/*"}]}`: false,
	} {
		_ = os.WriteFile(filepath.Join(project, ".claude", "settings.json"), []byte(lists), 0o600)
		if _, changes := wrapped(t, parse(filepath.Join(home, ".claude.json"), text)); changes[0].IsMade != isWrapped {
			t.Errorf("%s: got %v", lists, changes)
		}
	}
}

func TestSaveKeepsLinkAndModeAndYieldsToAnotherWriter(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("links need privileges")
	}
	folder, backups := t.TempDir(), wrap.Backups(filepath.Join(t.TempDir(), "backups"))
	target, link := filepath.Join(folder, "real.json"), filepath.Join(t.TempDir(), "mcp.json")
	_ = os.WriteFile(target, []byte(`{"mcpServers": {"a": {"command": "x"}}}`), 0o640)
	_ = os.Symlink(target, link)
	before := must(configfile.Parse(link))
	after, _ := wrapped(t, before)

	backup := must(backups.Save("wrap", before.Document, after.Document))
	if must(os.Readlink(link)) != target || must(os.Stat(target)).Mode() != 0o640 || !bytes.Equal(must(os.ReadFile(target)), after.Bytes) {
		t.Error("the link, the mode or the text is wrong")
	}
	if !bytes.Equal(must(os.ReadFile(backup)), before.Bytes) || must(os.Stat(backup)).Mode() != 0o600 {
		t.Error("the backup is wrong, or not private")
	}
	if _, err := backups.Save("wrap", before.Document, before.Document); !strings.Contains(fmt.Sprint(err), "meanwhile") {
		t.Errorf("saving over a change: %v", err)
	}
	if _, err := noBackups.Save("unwrap", after.Document, before.Document); err == nil {
		t.Error("it saved with no backup")
	}
	if len(must(os.ReadDir(folder))) != 1 || !bytes.Equal(must(os.ReadFile(target)), after.Bytes) {
		t.Error("a failure left its mark")
	}
}

func FuzzWrap(f *testing.F) {
	for _, path := range must(filepath.Glob("testdata/*.*")) {
		f.Add(must(os.ReadFile(path)))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		doc, err := document.Parse("servers", text)
		if err != nil {
			return
		}
		file, err := configfile.From(doc)
		if err != nil {
			return
		}
		_, _, _ = wrap.Unwrap(file, nil, noBackups) // it must not panic
		if after, _, err := wrap.Wrap(file, wrap.Options{Program: program}); err == nil {
			unwrapped(t, after, noBackups)
		}
	})
}
