package configfile

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestAdministratorsPoliciesAreFound(t *testing.T) {
	folder := t.TempDir()
	if found := existing(claudePolicies(folder), "project"); len(found) > 0 {
		t.Errorf("an empty folder has %v", found)
	}
	want := []string{filepath.Join(folder, "managed-settings.d", "10-mcp.json"), filepath.Join(folder, "managed-settings.json")}
	for _, path := range want {
		_ = os.MkdirAll(filepath.Dir(path), 0o700)
		if err := os.WriteFile(path, []byte("{}"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if found := existing(claudePolicies(folder), "project"); !slices.Equal(found, want) {
		t.Errorf("found %v; want %v", found, want)
	}
}
