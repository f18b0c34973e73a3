package untrusted

import (
	"regexp"
	"strings"
)

// A link is the syntax between a name and its value.
type link int

const (
	assigned link = iota // name=value, "name": value, <name>value
	labelled             // name: value, --name value
	adjacent             // a sentence, or a value on the next line
	listed               // "name", "value", which may as well be two names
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

// links are tried in order on the text that follows a name.
var links = []struct {
	link    link
	before  *regexp.Regexp // what must precede the name, if anything
	pattern *regexp.Regexp
}{
	{assigned, regexp.MustCompile(`(?:<|&lt;)(?:\w+:)?$`), regexp.MustCompile(`^(?: [^<>\n]*[^/])?>(?:(?:<|&lt;)!\[CDATA\[)?`)},
	{assigned, regexp.MustCompile(`(?:name|key)=["']$`), regexp.MustCompile(`^["']>`)},
	{assigned, nil, regexp.MustCompile(`^` + quote + `?[,\s]+` + quote + `?(?i:value)` + quote + `? ?[:=] ?`)},
	{assigned, nil, regexp.MustCompile(`^` + quote + `?\]?[ \t]*(?::=|=>|=|%3[Dd])[ \t]*` + opening)},
	{assigned, nil, regexp.MustCompile(`^` + quote + `[ \t]*:\s*` + opening)},
	{labelled, nil, regexp.MustCompile(`^: [|>][+-]?\n\s+`)},
	{adjacent, nil, regexp.MustCompile(`^:[ \t]*\n\s*`)},
	{labelled, nil, regexp.MustCompile(`^\**[ \t]*(?::|：)\**[ \t]*` + opening)},
	{labelled, regexp.MustCompile(`(?:^|[\s'"\[])--?$`), regexp.MustCompile(`^(?:` + quote + `,)? +`)},
	{listed, nil, regexp.MustCompile(`^` + quote + `, ?` + opening)},
	{adjacent, nil, regexp.MustCompile(`^(?: +` + filler + `\b)*(?::\s*|[ \t]+[(\[]?|\()`)},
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
func findNamed(text string) []span {
	var secrets []span
	var previous string
	done := 0
	for _, match := range namePattern.FindAllStringSubmatchIndex(text, -1) {
		name := span{match[2], match[3]}
		if name.start < done {
			continue // it is an escape, or within a secret
		}
		if secret, ok := secretAfter(text, name, previous); ok {
			secrets, done = append(secrets, secret), secret.end
		}
		previous = strings.ToLower(text[name.start:name.end])
	}
	return secrets
}

// secretAfter returns the secret that a name introduces, if it does.
func secretAfter(text string, name span, previous string) (span, bool) {
	spelling := text[name.start:name.end]
	before, after := text[max(0, name.start-16):name.start], ahead(text, name.end)
	words := splitWords(spelling)
	kind := kindOf(previous, words)
	if inURL, ok := queryNames[strings.ToLower(spelling)]; ok && inQuery.MatchString(before) {
		kind = inURL
	}
	if secret, ok := secretAfterScheme(text, name); ok {
		return secret, true
	}
	if kind == otherName || kind == harmlessName {
		return span{}, false
	}

	link, length, ok := linkOf(before, after)
	if !ok {
		return span{}, false
	}
	start := name.end + length
	if link != adjacent && strings.HasPrefix(fromEnd(words, 0), "auth") {
		if secret, hasScheme := secretInAuthorization(text, start); hasScheme {
			return secret, secret.end > secret.start
		}
	}

	value := readValue(ahead(text, start))
	needed := neededLook[kind][link]
	isInPath := strings.HasSuffix(before, "/") || strings.HasSuffix(before, ":")
	switch {
	case link == adjacent && startsParameter(ahead(text, start)):
		return span{}, false // that has a name of its own
	case link == labelled && isInPath && !strings.HasPrefix(after, ": "):
		needed = looksGenerated // as in an ARN's "…:secret:name"
	case link == adjacent && kind == passwordName && value.quoted:
		needed = looksPlain
	}
	if value.look(link) < needed {
		return span{}, false
	}
	return valueSpan(text, start), true
}

func linkOf(before, after string) (_ link, length int, ok bool) {
	for _, candidate := range links {
		if candidate.before != nil && !candidate.before.MatchString(before) {
			continue
		}
		if match := candidate.pattern.FindStringIndex(after); match != nil {
			return candidate.link, match[1], true
		}
	}
	return 0, 0, false
}
