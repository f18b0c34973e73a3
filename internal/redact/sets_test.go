package redact_test

import (
	"encoding/base64"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/mcpretry/mcpretry/internal/redact"
)

var placeholder = regexp.MustCompile(`«\w+»`)

// invent makes a value for a placeholder, so that no file holds what looks like a key.
func invent(t *testing.T, random *rand.Rand, kind string) string {
	const digits, small, capitals = "0123456789", "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	pick := func(n int, alphabet string) string {
		picked := make([]byte, n)
		for i := range picked {
			picked[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(picked)
	}
	hex := func(n int) string { return pick(n, digits+"abcdef") }
	switch strings.Trim(kind, "«»") {
	case "gen":
		return pick(32, digits+small+capitals)
	case "short":
		return pick(5, small+capitals) + "7k2" + pick(6, digits+small+capitals)
	case "upper":
		return pick(6, capitals) + "7K2" + pick(11, digits+capitals)
	case "hex":
		return hex(32)
	case "digits":
		return pick(6, digits)
	case "uuid":
		return strings.Join([]string{hex(8), hex(4), hex(4), hex(4), hex(12)}, "-")
	case "base64":
		raw := make([]byte, 32)
		for i := range raw {
			raw[i] = byte(random.Uint32())
		}
		return base64.StdEncoding.EncodeToString(raw)
	case "word":
		return "swordfish"
	case "weak":
		return "hunter2"
	case "symbols":
		return "Tr0ub!dor#x$9&zz(q"
	}
	t.Fatalf("unknown placeholder %s", kind)
	return ""
}

// checkSet tries each line of a file with several invented values.
func checkSet(t *testing.T, path string, isRight func(text, cleaned string, values []string) bool) {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var right, total int
	for line := range strings.Lines(string(data)) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		total++
		right++
		for seed := range uint64(5) {
			random := rand.New(rand.NewPCG(seed, 0))
			var values []string
			text := placeholder.ReplaceAllStringFunc(strings.ReplaceAll(line, "⏎", "\n"), func(kind string) string {
				values = append(values, invent(t, random, kind))
				return values[len(values)-1]
			})
			// A model's text is cleaned twice, and the second time must change nothing.
			cleaned := redact.Mask(text)
			if again := redact.Mask(cleaned); !isRight(text, cleaned, values) || again != cleaned {
				t.Errorf("%q became %q, then %q", line, cleaned, again)
				right--
				break
			}
		}
	}
	t.Logf("%d of %d are right", right, total)
}

func TestSecretSet(t *testing.T) {
	checkSet(t, "testdata/secret.txt", func(_, cleaned string, values []string) bool {
		const piece = 6
		for _, value := range values {
			for i := range len(value) - piece + 1 {
				if strings.Contains(cleaned, value[i:i+piece]) {
					return false
				}
			}
		}
		return true
	})
}

func TestOrdinarySet(t *testing.T) {
	checkSet(t, "testdata/ordinary.txt", func(text, cleaned string, _ []string) bool { return cleaned == text })
}
