package stdio

import (
	"errors"
	"regexp"
	"strings"
)

var (
	// plainArgument matches what means nothing to cmd.exe.
	plainArgument = regexp.MustCompile(`^[\w#$*+./:?@\\-]*[\w#$*+./:?@-]$`)
	// beforeQuote matches the backslashes that a program would take for the escape of a quote.
	beforeQuote = regexp.MustCompile(`(\\+)("|$)`)
	// Within quotes, cmd.exe still acts on a quote and on a percent sign. No escape keeps it from
	// filling in %NAME%, so each sign is followed by an empty part of the variable cd.
	insideQuotes = strings.NewReplacer(`"`, `""`, `%`, `%%cd:~,%`)
)

// batchLine returns the command line on which cmd.exe runs a Windows batch file, such as npx.cmd,
// with exactly these arguments. Package exec quotes them by other rules, under which a space in
// the path keeps the file from starting, and an "&" in a URL starts a second command.
func batchLine(path string, args []string) (string, error) {
	words := make([]string, 0, 1+len(args))
	for _, word := range append([]string{path}, args...) {
		if strings.ContainsAny(word, "\r\n") {
			return "", errors.New("a batch file cannot be given an argument with a line break")
		}
		if !plainArgument.MatchString(word) {
			word = `"` + insideQuotes.Replace(beforeQuote.ReplaceAllString(word, `$1$1$2`)) + `"`
		}
		words = append(words, word)
	}
	// The switches allow the empty part above, turn off !NAME! and the user's start-up
	// commands, and have only the outermost quotes removed.
	return `cmd.exe /e:on /v:off /d /s /c "` + strings.Join(words, " ") + `"`, nil
}
