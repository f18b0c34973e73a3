package toolname_test

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mcpretry/mcpretry/internal/toolname"
)

func TestPlainNamesStayAsTheyAre(t *testing.T) {
	prefixes := toolname.Prefixes([]string{"my api", "my_api", "io.github.acme/shop", "7zip"})
	if got := toolname.Join(prefixes[1], "read-file_2"); got != "my_api__read-file_2" || !slices.Equal(prefixes[2:], []string{"io_github_acme_shop", "mcp_7zip"}) {
		t.Errorf("got %q and %q", got, prefixes)
	}
}

func TestEveryNameIsFitAndLeadsBack(t *testing.T) {
	random, fit := rand.New(rand.NewPCG(1, 2)), regexp.MustCompile(`^[A-Za-z][\w-]{0,63}$`)
	names := func() (all []string) {
		parts := []string{"a", "_", "-", ".", " ", "1", "é", "mcp", strings.Repeat("x", 30)}
		for range 12 {
			var name string
			for range 1 + random.IntN(4) {
				name += parts[random.IntN(len(parts))]
			}
			all = append(all, name)
		}
		return slices.Compact(slices.Sorted(slices.Values(all)))
	}
	for range 100 {
		prefixes, tools := toolname.Prefixes(names()), names()
		// A group is given prefixes that were made for a whole file.
		if again := toolname.Prefixes(prefixes); !slices.Equal(again, prefixes) {
			t.Fatalf("%q became %q", prefixes, again)
		}
		for i, prefix := range prefixes {
			for _, tool := range tools {
				name := toolname.Join(prefix, tool)
				start, rest, _ := toolname.Split(name)
				found, _ := toolname.Find(name, tools)
				needsList := rest != tool && !toolname.MayBeChanged(name)
				if !fit.MatchString(name) || slices.Index(prefixes, start) != i || found != tool || needsList {
					t.Fatalf("%q of %q is %q, which leads to %q of %q", tool, prefix, name, found, start)
				}
			}
		}
	}
}
