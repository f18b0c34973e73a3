package interop

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
)

func TestFilesystemServer(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	// What a file holds is data, however much it looks like a failure.
	const content = `{"error": {"code": "RATE_LIMITED", "message": "Slow down."}}`
	existing := filepath.Join(dir, "reply.json")
	if err := os.WriteFile(existing, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	server := newProgram(t, []string{"node", "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js", dir})
	c := connect(t, overStdio(server), client.Options{})

	for _, test := range []struct {
		name, tool, path string
		class            classify.Class
		modelReads       string
	}{
		{"existing file", "read_text_file", existing, classify.Success, content},
		{"missing file", "read_text_file", filepath.Join(dir, "missing.txt"), classify.FixAndRetry, "missing.txt"},
		{"unknown tool", "read_txt_file", existing, classify.FixAndRetry, "The nearest are: read_text_file"},
	} {
		t.Run(test.name, func(t *testing.T) {
			outcome := call(t, c, test.tool, arguments{"path": test.path})
			expect(t, outcome, ending{class: test.class, attempts: 1})
			expectModelReads(t, outcome, test.modelReads)
		})
	}
}
