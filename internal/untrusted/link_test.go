package untrusted_test

import (
	"strings"
	"testing"

	"github.com/mcpretry/mcpretry/internal/untrusted"
)

func TestLink(t *testing.T) {
	const site = "https://auth.example/"
	longest := site + strings.Repeat("a", 2048-len(site))
	for _, raw := range []string{
		site + "authorize?client_id=" + strings.Repeat("Zq81", 8) + "&state=a%20b&login=ann@example.com#x",
		"HTTPS://auth.example:8443", "http://localhost:8080/a", "http://127.0.0.1/", "http://[::1]:80/", longest,
	} {
		if got, ok := untrusted.Link(raw); !ok || got != raw {
			t.Errorf("Link(%q) = %q, %t", raw, got, ok)
		}
	}
	for _, raw := range []string{
		"", "/relative", "//auth.example", "https:auth.example", "https://:443/", "javascript:alert(1)", "ftp://localhost/",
		"http://auth.example/", "http://localhost.example/", "http://127.0.0.1.example/", "http://0.0.0.0/",
		"https://ann:pw@auth.example/", "https://@auth.example/", longest + "a",
		site + "a b", site + "\n", site + "\u00a0", site + "\u202e", site + "\x1b", site + "\xff", site + "<b>", site + `\a`, site + `"`,
	} {
		if got, ok := untrusted.Link(raw); ok || got != "" {
			t.Errorf("Link(%q) = %q, %t", raw, got, ok)
		}
	}
}
