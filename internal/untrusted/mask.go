package untrusted

import (
	"regexp"
	"strings"
	"unicode"
)

const mask = "[redacted]"

// secretName matches the end of a name whose value is a secret.
const secretName = `(?:pass(?:word|wd|phrase)|pwd|secret|token|credentials?|signature|cookie|authorization` +
	`|(?:api|access|secret|private|account|signing|encryption|idempotency)[ _-]?key|session[ _-]?id|[_-]pass)`

var (
	privateKey = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|$)`)
	// A password may hold a slash, unless it then looks like a port and a path.
	urlPassword = regexp.MustCompile(`(:(?:\\?/){2}[^\s/:@]*:)(?:[^\s/"'<>]+|\d*[^\s\d/"'<>][^\s"'<>]*?)@`)
	urlToken    = regexp.MustCompile(`(:(?:\\?/){2})[\w.~%-]{16,}@`)
	dsnPassword = regexp.MustCompile(`(\w:)[^\s"'<>]+(@(?:tcp|unix)\()`)
	bareSecret  = regexp.MustCompile(`(?i)((?:\b|_|\\u0026)(?:key|sig|auth|pass)=)[^\s&"'<>]+`)
	cookies     = regexp.MustCompile(`(?i)(cookie:[ \t]*)[\w-]+=[^\n"']*`)
	authHeader  = regexp.MustCompile(`(?i)(authorization\\?["']?[ \t]*[:=][ \t]*\\?["']?(?:bearer|basic|token)[ \t]+)[\w.~+/=-]+`)
	authScheme  = regexp.MustCompile(`(?i)\b((?:bearer|basic)[ \t]+)([\w.~+/-]{6,}=*)`)
	// The value is in escaped quotes (JSON within JSON), in quotes, or bare. A
	// quote that never closes runs to the end of the line.
	namedSecret = regexp.MustCompile(`(?i)(` + secretName + `\\?["']?[ \t]*(?::|=>?)[ \t]*\[?)` +
		`(\\"(?:[^\\\n]|\\[^"\n])*|"(?:[^"\\\n]|\\.)*|'(?:[^'\\\n]|\\.)*|(?:[^\s"'&,;<>()\[\]{}]|[,;][^\s"'&,;<>()\[\]{}])+)`)
)

func maskSecrets(text string) string {
	text = privateKey.ReplaceAllLiteralString(text, mask)
	text = urlPassword.ReplaceAllString(text, "${1}"+mask+"@")
	text = urlToken.ReplaceAllString(text, "${1}"+mask+"@")
	text = dsnPassword.ReplaceAllString(text, "${1}"+mask+"${2}")
	text = bareSecret.ReplaceAllString(text, "${1}"+mask)
	text = cookies.ReplaceAllString(text, "${1}"+mask)
	text = authHeader.ReplaceAllString(text, "${1}"+mask)
	text = maskValues(text, authScheme, maskAfterScheme)
	text = keyShape.ReplaceAllString(text, "${1}"+mask)
	return maskValues(text, namedSecret, maskAfterName)
}

// maskValues rewrites the value in each match of pattern, whose two groups
// are a label and that value.
func maskValues(text string, pattern *regexp.Regexp, rewrite func(label, value string) string) string {
	return pattern.ReplaceAllStringFunc(text, func(match string) string {
		groups := pattern.FindStringSubmatch(match)
		return groups[1] + rewrite(groups[1], groups[2])
	})
}

// maskAfterScheme spares prose such as "basic authentication" and the
// parameters of a challenge, as in `Bearer error="invalid_token"`.
func maskAfterScheme(_, value string) string {
	word := strings.TrimRight(value, ".=")
	if isProse(word) || word == "resource_metadata" {
		return value
	}
	return mask
}

// maskAfterName spares prose such as "invalid token: expired".
func maskAfterName(label, value string) string {
	for _, quote := range []string{`\"`, `"`, `'`} {
		if value == quote {
			return value
		}
		if strings.HasPrefix(value, quote) {
			return quote + mask
		}
	}
	word := strings.TrimRight(value, ".:")
	assigned := strings.Contains(label, "=")
	isPassword := strings.HasPrefix(strings.ToLower(label), "p")
	if "["+word+"]" == mask || isExplanation(word) || isProse(word) && !assigned && !isPassword {
		return value
	}
	return mask
}

// isProse reports whether word is one that a sentence puts after "token:" or
// "Bearer". Any other word there may be the secret.
func isProse(word string) bool {
	switch word = strings.ToLower(word); word {
	case "token", "tokens", "authentication", "authorization", "credentials", "scheme", "header", "prefix", "bearer", "basic",
		"access", "account", "format", "information", "usage", "plan", "unknown", "mismatch", "empty", "bad", "wrong", "incorrect",
		"the", "this", "a", "an", "no", "please", "check", "use", "see", "has", "was", "does":
		return true
	}
	// Participles: expired, revoked, malformed, missing.
	return isExplanation(word) || len(word) <= 12 && !strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsLetter(r) }) &&
		(strings.HasSuffix(word, "ed") || strings.HasSuffix(word, "ing"))
}

// isExplanation reports whether word is how a validator starts its complaint
// about a field. Any other word after "password:" may be the password.
func isExplanation(word string) bool {
	switch strings.ToLower(word) {
	case "must", "should", "is", "not", "too", "cannot", "required", "missing", "invalid", "expected",
		"field", "value", "input", "string", "null", "none", "true", "false":
		return true
	}
	return false
}
