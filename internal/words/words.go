// Package words takes names and sentences apart, for the packages that judge a text by its words.
package words

import (
	"strings"
	"unicode"
)

// Set returns the set of the words in a text, which white space separates.
func Set(text string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(text) {
		set[word] = true
	}
	return set
}

// IsSeparator reports whether r is neither a letter nor a digit.
func IsSeparator(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

// Split returns the words of snake_case, camelCase or prose, in small letters.
func Split(text string) []string {
	var words []string
	for run := range strings.FieldsFuncSeq(text, IsSeparator) {
		start := 0
		for i := 1; i < len(run); i++ {
			if startsWord(run, i) {
				words, start = append(words, strings.ToLower(run[start:i])), i
			}
		}
		words = append(words, strings.ToLower(run[start:]))
	}
	return words
}

// startsWord reports whether a word starts at i, as at the K of apiKey and of APIKey,
// but not at the D of IDs.
func startsWord(run string, i int) bool {
	isCapital := func(i int) bool { return 'A' <= run[i] && run[i] <= 'Z' }
	isSmall := func(i int) bool { return i < len(run) && 'a' <= run[i] && run[i] <= 'z' }
	endsAcronym := isSmall(i+1) && isSmall(i+2)
	followsWord := !isCapital(i-1) || endsAcronym
	return isCapital(i) && followsWord
}
