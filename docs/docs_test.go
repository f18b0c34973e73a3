// Package docs_test checks the manual against the code.
package docs_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// readAll returns the project's files that have the given extension, by path.
func readAll(t *testing.T, extension string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != ".." && (entry.Name() == "node_modules" || entry.Name()[0] == '.'):
			return filepath.SkipDir
		case filepath.Ext(path) != extension:
			return nil
		}
		text, err := os.ReadFile(path)
		files[path] = strings.ReplaceAll(string(text), "\r\n", "\n")
		return err
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("found no %s files: %v", extension, err)
	}
	return files
}

func withoutSpacing(text string) string { return strings.Join(strings.Fields(text), " ") }

func TestEverySnippetComesFromCompiledCode(t *testing.T) {
	if _, err := os.Stat("../interop"); err != nil {
		t.Skip("a module zip leaves out interop, where some snippets are")
	}
	var source strings.Builder
	for _, text := range readAll(t, ".go") {
		source.WriteString(withoutSpacing(text))
	}
	for path, page := range readAll(t, ".md") {
		for _, snippet := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(page, -1) {
			if !strings.Contains(source.String(), withoutSpacing(snippet[1])) {
				t.Errorf("%s has a snippet that is in no Go file:\n%s", path, snippet[1])
			}
		}
	}
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for path, page := range readAll(t, ".md") {
		for _, link := range regexp.MustCompile(`\]\(([\w./-]+)[)#]`).FindAllStringSubmatch(page, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), link[1])); err != nil && !strings.Contains(link[1], "interop") && !strings.Contains(link[1], "bench") {
				t.Errorf("%s links to %s, which is missing", path, link[1])
			}
		}
	}
}
