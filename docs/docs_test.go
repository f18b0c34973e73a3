// Package docs_test checks the manual against the code.
package docs_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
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
	pages := readAll(t, ".md")
	for path, page := range pages {
		for _, link := range regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`).FindAllStringSubmatch(page, -1) {
			target, anchor := path, link[2]
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			// A module zip leaves out the modules within it.
			isOtherModule := regexp.MustCompile(`interop|bench|mcpgo`).MatchString(link[1])
			if _, err := os.Stat(target); err != nil && !isOtherModule {
				t.Errorf("%s links to %s, which is missing", path, link[1])
			}
			if anchor != "" && !slices.Contains(anchorsOf(pages[target]), anchor) {
				t.Errorf("%s links to %s#%s, which is no heading", path, link[1], anchor)
			}
		}
	}
}

// anchorsOf returns the names that GitHub gives to a page's headings.
func anchorsOf(page string) []string {
	var anchors []string
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func TestReadmeLinksToEveryPage(t *testing.T) {
	pages := readAll(t, ".md")
	for path := range pages {
		isInManual := filepath.Dir(path) == filepath.Join("..", "docs")
		if isInManual && !strings.Contains(pages[filepath.Join("..", "README.md")], "(docs/"+filepath.Base(path)) {
			t.Errorf("the README does not link to %s", path)
		}
	}
}
