package redact

import (
	"regexp"
	"slices"
	"strings"
)

// A form is a syntax that has a place for a secret.
type form struct {
	// hints spare the cost of the pattern: it cannot match a text that has none.
	hints   []string
	pattern *regexp.Regexp // its one group is the secret
}

func newForm(hints, pattern string) form {
	return form{strings.Fields(hints), regexp.MustCompile(pattern)}
}

// argument matches one argument of a command, which may be quoted.
const argument = `['"]?([^\s'"<-][^\s'"]*)`

var forms = []form{
	newForm("-----begin", `(?is)(-----BEGIN[ A-Z0-9]*PRIVATE KEY[ A-Z]*-----.*?(?:-----END [A-Z0-9 ]*-----|$))`),
	newForm("cookie:", `(?i)cookie:[ \t]*([\w.-]+=(?:"[^"\s]*")?(?:[^\n"'=]|="[^"\s]*"|=)*)`),

	// A password in a URL may hold a slash, unless it then looks like a port and a path.
	newForm("@", `:(?:\\?/){2}[^\s/:"']*:([^\s/"'<>]+|\d*[^\s\d/"'<>][^\s"'<>]*?)@`),
	newForm("@", `:(?:\\?/){2}([\w.~%-]{16,})(?::[\w-]*)?@`),
	newForm("@", `(?:^|[\s"'=(])[\w.-]+:([^\s"'<>/]+)@[\w.-]+:\d{2,5}\b`),
	newForm("@tcp( @unix(", `\w:([^\s"'<>]+)@(?:tcp|unix)\(`),
	newForm("oracle: sqlplus", `(?:oracle:\w+:|sqlplus )\w+/([^\s@]+)@`),

	// These addresses are credentials, in ways that findInWebhooks does not see.
	newForm("services", `/services\\?/(T[A-Z0-9]{6,}\\?/B[A-Z0-9]{6,}\\?/\w+)`), // Slack's, which is often quoted without its host
	newForm("hooks.zapier.com", `hooks\.zapier\.com/hooks/catch/\d+/(\w+)`),
	newForm("infura.io alchemy.com", `(?:infura\.io|alchemy\.com)/(?:ws/)?v\d/([\w-]{20,})`),
	newForm(":aa", `\d{6,}:(AA[\w-]{30,})`), // a Telegram bot's

	// A one-letter flag means a password only to certain commands.
	newForm("mysql mariadb", `\b(?:mysql|mariadb)[\w-]*(?: [^\n|;&]*?)?? -p`+argument),
	newForm("sshpass mongo login", `\b(?:sshpass|mongo\w*|(?:docker|podman|az|oc|registry) login)(?: [^\n|;&]*?)?? -p ?`+argument),
	newForm("sqlcmd", `\bsqlcmd(?: [^\n|;&]*?)?? -P ?`+argument),
	newForm("ldap", `\bldap[a-z]+(?: [^\n|;&]*?)?? -w `+argument),
	newForm("-cli", `\b(?:redis|valkey)-cli(?: [^\n|;&]*?)?? -a `+argument),
	newForm("curl http", `\b(?:curl|https?)(?: [^\n|;]*?)?? (?:-u ?|-a |--(?:proxy-)?user[ =])['"]?[^\s:'"]*:([^\s'"]+)`),

	newForm("identified", `(?i)\bidentified (?:with \w+ )?by ['"]([^'"\n]+)`),
	newForm("machine", `\bmachine \S+\s+login \S+\s+password (\S+)`),
}

func findInForms(text string) (secrets []span) {
	lower := strings.ToLower(text)
	for _, form := range forms {
		if slices.ContainsFunc(form.hints, func(hint string) bool { return strings.Contains(lower, hint) }) {
			secrets = append(secrets, findAll(form.pattern, 1, text, allOf(text))...)
		}
	}
	return slices.DeleteFunc(secrets, func(place span) bool { return placeholder.MatchString(place.of(text)) })
}

var (
	// webhookPath matches the rest of a path, once its host or a segment has said that it is a
	// webhook's or that a key follows.
	webhookPath = regexp.MustCompile(`(?i)(?:\b((?:web)?hooks?\.[\w.:-]+)|` + slash + `(?:(?:incoming[_-]?)?(?:web[_-]?)?hooks?(?:b2|-test)?|triggers?|key|token|secret))(` + slash + `[\w.~@=%/\\-]+)`)
	pathSegment = regexp.MustCompile(slash + `([\w.~@=-]*[\w=])`)
)

const slash = `(?:\\*/|%2[Ff])`

// findInWebhooks finds the tokens in a webhook's path. Whoever has them can post to it.
func findInWebhooks(text string) (secrets []span) {
	for _, match := range webhookPath.FindAllStringSubmatchIndex(text, -1) {
		onOwnHost, path := match[2] >= 0, span{match[4], match[5]}
		for _, place := range findAll(pathSegment, 1, text, path) {
			token := place.of(text)
			// On any other host, words with hyphens more often name a page or a source file.
			isSecret := isGenerated(token) || onOwnHost && isToken(token)
			if isSecret && !ordinaryValue.MatchString(token) {
				secrets = append(secrets, place)
			}
		}
	}
	return secrets
}
