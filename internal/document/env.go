package document

import (
	"fmt"
	"regexp"
	"strings"
)

// Go's dotenv libraries each change some values in silence: they expand the $WORD in a password,
// or drop the quotes in JSON. So this file reads the format itself, much as Node.js does.

var (
	// envEntry matches a blank line, a comment or NAME=value, up to the end of its last line.
	envEntry = regexp.MustCompile(`^[ \t]*(?:#.*|(?:export[ \t]+)?([\w.-]+)[ \t]*=` + envValue + `)?\n`)
	// unclearBackslash matches a sign that \n in the same value does not mean a line break.
	unclearBackslash = regexp.MustCompile(`^[A-Za-z]:\\|\\[^n]`)
)

const (
	envQuoted = `"[^"]*"|'[^']*'|` + "`[^`]*`"
	envPlain  = "[^\\s\"'`].*?"
	// envValue gives the value with its quotes. A comment needs a space before it.
	envValue = `(?:[ \t]+#.*|[ \t]*(` + envQuoted + `|` + envPlain + `)?(?:[ \t]+#.*|[ \t]*))`
)

// ReadEnv reads a file of NAME=value lines. A value comes out as it is typed, less the spaces or
// quotes around it and any comment after it. The one escape is \n, within double quotes.
func ReadEnv(path string) (map[string]string, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	values := map[string]string{}
	rest := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text) + "\n"
	for line := 1; rest != ""; {
		match := envEntry.FindStringSubmatch(rest)
		if match == nil {
			return nil, fmt.Errorf("%s:%d: want NAME=value; a value that starts with a quote must end at the next one of that kind", path, line)
		}
		entry, name := match[0], match[1]
		value, isClear := unquoteEnv(match[2])
		if !isClear {
			return nil, fmt.Errorf(`%s:%d: it is not clear whether \n means a line break here; put the value in single quotes, which keep it as typed`, path, line)
		}
		if name != "" {
			values[name] = value
		}
		rest, line = rest[len(entry):], line+strings.Count(entry, "\n")
	}
	return values, nil
}

func unquoteEnv(written string) (value string, isClear bool) {
	if strings.IndexAny(written, "\"'`") != 0 {
		return written, true
	}
	value = written[1 : len(written)-1]
	if written[0] != '"' || !strings.Contains(value, `\n`) {
		return value, true
	}
	// A private key is commonly written with \n, but so is a path such as C:\new.
	return strings.ReplaceAll(value, `\n`, "\n"), !unclearBackslash.MatchString(value)
}
