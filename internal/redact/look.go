package redact

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/mcpretry/mcpretry/internal/words"
)

// A look is how much a value, taken by itself, looks like a secret. The less a name
// promises a secret, the higher the look that its value needs to be masked.
type look int

const (
	looksHarmless  look = iota // a placeholder, a place, a date or a small number
	looksPlain                 // swordfish
	looksMixed                 // hunter2
	looksGenerated             // 9f86d081884c7d65
)

var (
	placeholder = regexp.MustCompile(`^(?:` + strings.Join([]string{
		`\[?redacted\b.*`, // a joiner may take the mask's bracket for a list's
		`[^\pL\pN]*`,
		`[xX*.]+`,
		`\$[A-Z_]+|\$\{.*|\$\(.*|\{\{.*|%[A-Z_]+%|%[sv]`, // a variable
		`(?:<|&lt;)[\w -]+>`,
		`(?i:your)[_-][A-Za-z_-]+`,
		`(?:[A-Z]+_)*(?:KEY|TOKEN|SECRET|PASSWORD|ID)`,
	}, "|") + `)$`)
	dateOrCount = regexp.MustCompile(`^(?:\d{1,3}(?:[-.]\d{1,3})?|\d{4}-\d\d-\d\d(?:[T ][\d:.+Z-]+)?)$`)
	location    = regexp.MustCompile(`^(?:(?:jdbc:)?[a-z][a-z0-9+]*://|~?\.{0,2}/[a-zA-Z.][a-z._-]+(?:/|$)|[A-Z]:\\|[a-z]{3,}/[\w.-]+/[a-z]{3,}(?:/|$))`)
	fileName    = regexp.MustCompile(`(?:^|/)[a-z]{3,}/.*\.[a-z]{2,4}$`)
	participle  = regexp.MustCompile(`^[a-z]{2,11}(?:ed|ing)$`)
)

func lookOf(value string) look {
	switch {
	case placeholder.MatchString(value), dateOrCount.MatchString(value), location.MatchString(value):
		return looksHarmless
	case fileName.MatchString(value):
		return looksPlain
	case isGenerated(value):
		return looksGenerated
	case len(value) >= 4 && strings.ContainsAny(value, "0123456789!@#$%^*"):
		return looksMixed
	default:
		return looksPlain
	}
}

// isProse reports whether word is one that starts a remark.
func isProse(word string) bool {
	word = strings.ToLower(word)
	return verdictWords[word] || proseWords[word] || participle.MatchString(word)
}

// isGenerated reports whether a program is likely to have made up the value, as it
// does secrets and IDs alike.
func isGenerated(value string) bool {
	for run := range strings.FieldsFuncSeq(value, words.IsSeparator) {
		shape := measure(run)
		hasScatteredDigits := shape.length >= 10 && shape.digitEdges >= 3
		isLongHex := shape.length >= 16 && strings.Trim(run, "0123456789abcdefABCDEF") == ""
		if hasScatteredDigits || isLongHex || shape.looksGenerated() {
			return true
		}
	}
	isUUID := strings.ContainsAny(value, "0123456789") && uuidShape.MatchString(value)
	return isUUID || len(value) >= 16 && isRandom(value)
}

// isRandom reports whether value mixes small and capital letters as random text does.
// There the case changes every two or three characters, and few of them form
// syllables. In a name in camelCase most do.
func isRandom(value string) bool {
	var caseChanges, inSyllables int
	var previous rune
	for _, r := range value {
		if !unicode.IsLetter(r) {
			continue
		}
		if previous != 0 && unicode.IsUpper(r) != unicode.IsUpper(previous) {
			caseChanges++
		}
		previous = r
	}
	for letters := range strings.FieldsFuncSeq(value, func(r rune) bool { return !unicode.IsLower(r) }) {
		if len(letters) >= 3 && strings.ContainsAny(letters, "aeiou") {
			inSyllables += len(letters)
		}
	}
	return caseChanges*7 >= len(value) && inSyllables*2 < len(value)
}
