package config_test

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/config"
	"github.com/mcpretry/mcpretry/signin"
	"github.com/mcpretry/mcpretry/signin/testdata/mock"
)

func told(o client.Outcome) string { return o.ForModel().Content[0].(*mcp.TextContent).Text }

func TestSignIn(t *testing.T) {
	for _, c := range []struct{ keys, wantAsked, wantCause string }{
		{"", " read", ""},
		{"oauth: {clientId: ours, scopes: [a]}", "ours a", ""},
		{"oauth: false", "", "Unauthorized"},
		{"headers: {Authorization: Bearer stale}", "", "Unauthorized"},
		{"oauth: {authServerMetadataUrl: 'https://example.com'}", "", "authServerMetadataUrl"},
		{"oauth_resource: 'https://example.com'", "", "oauth_resource"},
	} {
		t.Run(c.keys, func(t *testing.T) {
			site := mock.Start(mock.Settings{})
			t.Cleanup(site.Close)
			opts := &signin.Options{Dir: t.TempDir(), Browser: mock.Browse, Prompt: func(context.Context, string, bool) string { return "" }}
			group := open(t, saveConfig(t, "mcpServers: {shop: {url: %q, %s}}", site.URL, c.keys), &config.Options{SignIn: opts})
			o := do(t.Context(), group, "shop__send")
			asked := site.Asked().Get("client_id") + " " + site.Asked().Get("scope")
			if c.wantCause == "" && (o.Class != classify.Success || !strings.HasSuffix(asked, c.wantAsked)) {
				t.Errorf("got %v after asking for %q", o, asked)
			}
			if c.wantCause != "" && (!strings.Contains(fmt.Sprint(o.Cause()), c.wantCause) || site.Counts() != mock.Counts{}) {
				t.Errorf("got %v (%v) after %+v", o, o.Cause(), site.Counts())
			}
		})
	}
}

func TestRenewedTokenIsReadAfterA401(t *testing.T) {
	for _, c := range []struct{ name, config, saved string }{
		{"mcp.json", `{"mcpServers": {"shop": {"url": %q, "envFile": %q, "headers": {"Authorization": "Bearer ${TOKEN}"}}}}`, "TOKEN=%s\r\n"},
		{"opencode.json", `{"mcp": {"shop": {"type": "remote", "url": %q, "headers": {"Authorization": "Bearer {file:%s}"}}}}`, "%s\n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			server, dir := newServer(t), t.TempDir()
			var valid atomic.Value
			url := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Authorization") != valid.Load() {
					w.WriteHeader(http.StatusUnauthorized)
					return
				}
				server.ServeHTTP(w, r)
			}))
			file := filepath.ToSlash(filepath.Join(dir, "token"))
			renew := func(token string) {
				save(t, file, fmt.Sprintf(c.saved, token))
				valid.Store("Bearer " + token)
			}
			renew("marmalade")
			group := open(t, save(t, filepath.Join(dir, c.name), fmt.Sprintf(c.config, url, file)), nil)
			for _, token := range []string{"marmalade", "gooseberry"} {
				renew(token)
				if o := do(t.Context(), group, "shop__send"); o.Class != classify.Success {
					t.Errorf("with %s: %v", token, o)
				}
			}

			valid.Store("revoked")
			save(t, file, "")
			if o := do(t.Context(), group, "shop__send"); o.Status != http.StatusUnauthorized || server.Executions("send") != 2 {
				t.Errorf("got %v after %d runs", o, server.Executions("send"))
			}

			renew("elderflower")
			server.Script("send", clienttest.Reply(&mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: "elderflower is over its quota"}}}))
			if text := told(do(t.Context(), group, "shop__send")); !strings.Contains(text, "[hidden] is over") {
				t.Errorf("the model is told %q", text)
			}
		})
	}
}
