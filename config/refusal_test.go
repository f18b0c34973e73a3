package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpretry/mcpretry/config"
)

func TestErrorOfARefusedServerNamesTheKey(t *testing.T) {
	path := filepath.Join(t.TempDir(), ".mcp.json")
	if err := os.WriteFile(path, []byte(`{"mcpServers": {"a": {"url": "http://127.0.0.1:1", "headersHelper": "get-token"}}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	group, err := config.Open(t.Context(), path, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer group.Close()
	_, err = group.ListTools(t.Context(), nil)
	for _, err := range []error{err, group.Health()["a"]} {
		if !strings.Contains(fmt.Sprint(err), "headersHelper") {
			t.Errorf("got %v", err)
		}
	}
}
