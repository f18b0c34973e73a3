package redact

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/mcpretry/mcpretry/internal/words"
)

var (
	keyPrefix = regexp.MustCompile(`^(?:[sr]k[_-]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|whsec_|AKIA|AIza|eyJ)`)
	uuidShape = regexp.MustCompile(`(?i)[0-9a-f]{8}(?:[_-][0-9a-f]{4}){3}[_-][0-9a-f]{12}`)
)

// IsCredential reports whether a single token could be a secret: a well-known
// key, a UUID, or anything that looks generated rather than made of words.
func IsCredential(token string) bool {
	if keyPrefix.MatchString(token) || HasKeyShape(token) || uuidShape.MatchString(token) {
		return true
	}
	var digits, digitEdges int
	for run := range strings.FieldsFuncSeq(token, words.IsSeparator) {
		shape := measure(run)
		if shape.looksGenerated() {
			return true
		}
		digits += shape.digits
		digitEdges += shape.digitEdges
	}
	// Separators must not hide a card number or a key written in groups.
	return digits >= 12 || digitEdges >= 6
}

// runShape describes an unbroken run of letters and digits.
type runShape struct {
	length     int
	digits     int
	digitEdges int // changes between a letter and a digit
	humps      int // changes from a small letter to a capital
}

func measure(run string) runShape {
	var shape runShape
	var previous rune
	for _, r := range run {
		if unicode.IsDigit(r) {
			shape.digits++
		}
		if shape.length > 0 && unicode.IsDigit(r) != unicode.IsDigit(previous) {
			shape.digitEdges++
		}
		if unicode.IsLower(previous) && unicode.IsUpper(r) {
			shape.humps++
		}
		shape.length++
		previous = r
	}
	return shape
}

// looksGenerated allows a name one number, as in EC2ThrottledException, and
// any length as long as it breaks into words.
func (s runShape) looksGenerated() bool {
	averageWord := float64(s.length) / float64(s.humps+s.digitEdges+1)
	isUnlikeWords := s.digits >= 6 || averageWord < 3.7 || averageWord > 25
	return s.length >= 10 && s.digitEdges >= 4 || s.length >= 16 && isUnlikeWords
}
