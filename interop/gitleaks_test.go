package interop

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"testing"

	"github.com/mcpretry/mcpretry/internal/untrusted"
)

// gitleaksModule is downloaded for its rule file alone, so it is not in go.mod.
const (
	gitleaksModule = "github.com/zricethezav/gitleaks/v8@v8.30.1"
	gitleaksSum    = "h1:PmEvCfVI7ti9dV3s5aMZUY7sS2GxRvG3yzih7E+cS3w="
)

// TestMasksWhatGitleaksFinds makes secrets from the patterns of a published scanner,
// and counts those that are masked.
//
// Many of its rules take a vendor's name, some padding and a value. With no padding,
// heroku=UUID has the shape of an ID, which must be kept, so both forms are counted.
func TestMasksWhatGitleaksFinds(t *testing.T) {
	rules := gitleaksRules(t)
	t.Run("vendor=value", func(t *testing.T) { checkMaskedShare(t, rules, "", 0.75) })
	t.Run("vendor_key=value", func(t *testing.T) { checkMaskedShare(t, rules, "_key", 0.9) })
}

func checkMaskedShare(t *testing.T, rules []scannerRule, padding string, leastShare float64) {
	const samplesPerRule = 20
	var masked, total int
	for _, rule := range rules {
		random := rand.New(rand.NewPCG(1, 0))
		var missed []string
		for range samplesPerRule {
			text, secret := rule.sample(random, padding)
			if secret == "" {
				continue
			}
			total++
			if cleaned := untrusted.Clean("upstream said "+text, 8<<10); showsPartOf(cleaned, secret) {
				missed = append(missed, cleaned)
			} else {
				masked++
			}
		}
		if len(missed) > 0 {
			t.Logf("%s: %d missed", rule.id, len(missed))
		}
	}
	share := float64(masked) / float64(total)
	t.Logf("masked %d of %d samples (%.1f%%) from %d rules", masked, total, 100*share, len(rules))
	if total < len(rules)*samplesPerRule*9/10 || share < leastShare {
		t.Error("too few samples were made, or too few masked")
	}
}

// showsPartOf reports whether text holds 16 characters of the secret in a row, or all
// of a shorter one. Less may be a vendor's prefix.
func showsPartOf(text, secret string) bool {
	size := min(16, len(secret))
	for i := range len(secret) - size + 1 {
		if strings.Contains(text, secret[i:i+size]) {
			return true
		}
	}
	return false
}

type scannerRule struct {
	id      string
	pattern *regexp.Regexp
	tree    *syntax.Regexp
}

// gitleaksRules returns every rule that applies to any text, whatever its file's name.
func gitleaksRules(t *testing.T) []scannerRule {
	download := exec.CommandContext(t.Context(), "go", "mod", "download", "-json", gitleaksModule)
	download.Dir = t.TempDir() // outside this module, whose go.sum must not change
	out, err := download.Output()
	var module struct{ Dir, Sum string }
	if err != nil || json.Unmarshal(out, &module) != nil || module.Sum != gitleaksSum {
		t.Fatalf("downloading %s: %v: %s", gitleaksModule, err, out)
	}
	file, err := os.ReadFile(filepath.Join(module.Dir, "config", "gitleaks.toml"))
	if err != nil {
		t.Fatal(err)
	}

	// The file is generated, with each setting on one line.
	settings := regexp.MustCompile(`(?ms)^id = "(.*?)"$.*?^regex = '''(.*?)'''$`)
	var rules []scannerRule
	for _, table := range strings.Split(string(file), "[[rules]]")[1:] {
		found := settings.FindStringSubmatch(table)
		if found == nil || strings.Contains(table, "\npath = ") {
			continue
		}
		tree, err := syntax.Parse(found[2], syntax.Perl)
		if err != nil {
			t.Fatal(err)
		}
		rules = append(rules, scannerRule{found[1], regexp.MustCompile(found[2]), tree})
	}
	if len(rules) < 200 {
		t.Fatalf("only %d rules were read", len(rules))
	}
	return rules
}

// sample returns a text that the rule matches, and the secret in it: its longest group,
// or else the whole match. Both are empty if it finds no such text.
func (r scannerRule) sample(random *rand.Rand, padding string) (text, secret string) {
	for range 50 {
		text = generate(r.tree, random, padding)
		groups := r.pattern.FindStringSubmatch(text)
		if groups == nil {
			continue
		}
		if len(groups) > 1 {
			groups = groups[1:]
		}
		return text, slices.MaxFunc(groups, func(a, b string) int { return len(a) - len(b) })
	}
	return "", ""
}

func generate(node *syntax.Regexp, random *rand.Rand, padding string) string {
	repeat := func(least, most int) string {
		var text strings.Builder
		for range least + random.IntN(most-least+1) {
			text.WriteString(generate(node.Sub[0], random, padding))
		}
		return text.String()
	}
	switch node.Op {
	case syntax.OpLiteral:
		if node.Flags&syntax.FoldCase != 0 {
			return strings.ToLower(string(node.Rune))
		}
		return string(node.Rune)
	case syntax.OpCharClass:
		return pickPrintable(node.Rune, random)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return pickPrintable([]rune{'a', 'z'}, random)
	case syntax.OpAlternate:
		return generate(node.Sub[random.IntN(len(node.Sub))], random, padding)
	case syntax.OpConcat, syntax.OpCapture:
		var text strings.Builder
		for _, sub := range node.Sub {
			text.WriteString(generate(sub, random, padding))
		}
		return text.String()
	case syntax.OpQuest:
		return repeat(0, 1)
	case syntax.OpPlus:
		return repeat(16, 32)
	case syntax.OpRepeat:
		if node.Min == 0 && node.Max == 20 {
			return padding // this is how the rules write the rest of a name
		}
		if node.Min == 0 {
			return ""
		}
		return repeat(node.Min, max(node.Min, min(node.Max, node.Min+32)))
	default:
		return ""
	}
}

// pickPrintable picks an ASCII character from pairs of bounds.
func pickPrintable(ranges []rune, random *rand.Rand) string {
	var choices []rune
	for bounds := range slices.Chunk(ranges, 2) {
		for r := max(bounds[0], ' '); r <= min(bounds[1], '~'); r++ {
			choices = append(choices, r)
		}
	}
	if len(choices) == 0 {
		return "\n"
	}
	return string(choices[random.IntN(len(choices))])
}
