package redact

import (
	"regexp"
	"strings"

	"github.com/mcpretry/mcpretry/internal/words"
)

// A joiner is the syntax between a name and its value.
type joiner int

const (
	assigned joiner = iota // name=value, "name": value, <name>value
	labelled               // name: value, --name value
	adjacent               // a sentence, or a value on the next line
	listed                 // "name", "value" or name || value, which may as well be two names
)

// neededLook is the least look at which a value is masked.
var neededLook = map[nameKind][4]look{
	passwordName: {assigned: looksPlain, labelled: looksPlain, adjacent: looksMixed, listed: looksMixed},
	secretName:   {assigned: looksPlain, labelled: looksPlain, adjacent: looksGenerated, listed: looksGenerated},
	tokenName:    {assigned: looksPlain, labelled: looksMixed, adjacent: looksGenerated, listed: looksGenerated},
	doubtfulName: {assigned: looksGenerated, labelled: looksGenerated, adjacent: looksGenerated, listed: looksGenerated},
}

const (
	quote = `(?:\\*["'` + "`" + `])`
	// opening is what printers put before a value: a list's bracket, or Rust's Some.
	opening = `(?:\[ ?|Some\()?`
	// filler is what a sentence puts between a name and its value.
	filler = `(?i:is|was|to|of|as|you|value|provided|given|supplied|used|received|sent|passed|entered|invalid|rejected|expired|revoked)`
)

// joiners are tried in order on the text that follows a name.
var joiners = []struct {
	joiner  joiner
	before  *regexp.Regexp // what must precede the name, if anything
	pattern *regexp.Regexp
}{
	// <name>value, <a name="name">value, and name: "name", value: value
	{assigned, regexp.MustCompile(`(?:<|&lt;)(?:\w+:)?$`), regexp.MustCompile(`^(?: [^<>\n]*[^/])?>(?:(?:<|&lt;)!\[CDATA\[)?`)},
	{assigned, regexp.MustCompile(`(?:name|key)=["']$`), regexp.MustCompile(`^["']>`)},
	{assigned, nil, regexp.MustCompile(`^` + quote + `?[,\s]+` + quote + `?(?i:value)` + quote + `? ?[:=] ?`)},
	// name=value with any sign of assignment, and "name": value
	{assigned, nil, regexp.MustCompile(`^` + quote + `?\]?[ \t]*(?::+=|\?=|=>|=+|%3[Dd])[ \t]*` + opening)},
	{assigned, nil, regexp.MustCompile(`^` + quote + `[ \t]*:\s*` + opening)},
	// YAML's two ways to put a value on the next line, and name: value, which may be in bold
	{labelled, nil, regexp.MustCompile(`^: [|>][+-]?\n\s+`)},
	{adjacent, nil, regexp.MustCompile(`^:[ \t]*\n\s*`)},
	{labelled, nil, regexp.MustCompile(`^\**[ \t]*(?::|：)\**[ \t]*` + opening)},
	// --name value, which may be printed as a list
	{labelled, regexp.MustCompile(`(?:^|[\s'"\[])--?$`), regexp.MustCompile(`^(?:` + quote + `,)? +`)},
	// "name", value, and the name provided was value
	{listed, nil, regexp.MustCompile(`^` + quote + `?[ \t]*(?:,|\|\||\?\?|-?>)[ \t]*` + opening)},
	{adjacent, nil, regexp.MustCompile(`^(?: +` + filler + `\b)*(?::\s*|,?[ \t]+[(\[]?|\()`)},
}

var (
	// A name may follow an escape such as %26 or \n, which is no part of it.
	namePattern = regexp.MustCompile(`%[0-9A-Fa-f]{2}|\\u00[0-9A-Fa-f]{2}|\\[nrt]|([A-Za-z][\w.-]*)`)
	inQuery     = regexp.MustCompile(`(?:[?&;]|\\u0026|%26|%3[Ff])$`)
	// queryNames are secrets as parameters of a URL or of a connection string.
	queryNames = map[string]nameKind{"key": secretName, "sig": secretName, "signature": secretName, "auth": secretName,
		"pass": passwordName, "pwd": passwordName, "pw": passwordName, "code": doubtfulName}
)

// findNamed finds the values that follow the name of a secret.
func findNamed(text string) (secrets []span) {
	var last span
	done := 0
	for _, name := range findAll(namePattern, 1, text, allOf(text)) {
		if name.start < done {
			continue // it is within a secret
		}
		if secret := secretAfter(text, name, qualifier(text, last, name)); secret != none {
			secrets, done = append(secrets, secret), secret.end
		}
		last = name
	}
	return secrets
}

// qualifier returns the word before a name if the two make one phrase, as "page token"
// does. They do not in "page=2&token=…", nor in "on start token=…".
func qualifier(text string, word, name span) string {
	if text[word.end:name.start] != " " {
		return ""
	}
	previous := strings.ToLower(word.of(text))
	if strings.HasPrefix(text[name.end:], "=") && harmlessTokens[previous] {
		return ""
	}
	return previous
}

// secretAfter returns the secret that a name introduces, or none.
func secretAfter(text string, name span, previous string) span {
	spelling := name.of(text)
	before, after := text[max(0, name.start-16):name.start], ahead(text, name.end)
	parts := words.Split(spelling)
	kind := kindOf(previous, parts)
	if inURL, ok := queryNames[strings.ToLower(spelling)]; ok && inQuery.MatchString(before) {
		kind = inURL
	}
	if secret := secretAfterScheme(text, name); secret != none || kind <= harmlessName {
		return secret
	}

	joiner, length, ok := joinerOf(before, after)
	if !ok {
		return none
	}
	start := name.end + length
	if joiner != adjacent && strings.HasPrefix(fromEnd(parts, 0), "auth") {
		if secret, hasScheme := secretInAuthorization(text, start); hasScheme {
			return secret
		}
	}

	value := readValue(ahead(text, start))
	needed := neededLook[kind][joiner]
	isInPath := strings.HasSuffix(before, "/") || strings.HasSuffix(before, ":")
	switch {
	case joiner == adjacent && startsParameter(ahead(text, start)):
		return none // that has a name of its own
	case joiner == labelled && isInPath && !strings.HasPrefix(after, ": "):
		needed = looksGenerated // as in an ARN's "…:secret:name"
	case joiner == adjacent && kind == passwordName && value.quoted:
		needed = looksPlain
	}
	return valueIf(value.look(joiner) >= needed, text, start)
}

func joinerOf(before, after string) (_ joiner, length int, ok bool) {
	for _, candidate := range joiners {
		if candidate.before != nil && !candidate.before.MatchString(before) {
			continue
		}
		if match := candidate.pattern.FindStringIndex(after); match != nil {
			return candidate.joiner, match[1], true
		}
	}
	return 0, 0, false
}

// longestValue bounds how far after a value its name is looked for.
const longestValue = 1 << 10

var (
	valueLabel = regexp.MustCompile(`(?i)\bvalue` + quote + `? ?[:=] ?`)
	laterName  = regexp.MustCompile(`^` + quote + `?[,\s]+` + quote + `?(?i:name|key)` + quote + `? ?[:=] ?` + quote + `?([A-Za-z][\w.-]*)`)
)

// findNamedLater finds the secrets in objects that give the value before its name, as
// {"value": "…", "name": "X-Api-Key"} does.
func findNamedLater(text string) (secrets []span) {
	for _, label := range valueLabel.FindAllStringIndex(text, -1) {
		start := label[1]
		value := readValue(text[start:min(len(text), start+longestValue)])
		name := laterName.FindStringSubmatch(value.rest)
		if name == nil {
			continue
		}
		needed, namesSecret := neededLook[kindOf("", words.Split(name[1]))]
		if namesSecret && value.look(assigned) >= needed[assigned] {
			secrets = append(secrets, span{start + value.start, start + value.end})
		}
	}
	return secrets
}
