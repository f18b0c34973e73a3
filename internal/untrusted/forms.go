package untrusted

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

	// A webhook's address is its credential.
	newForm("hooks.slack.com", `hooks\.slack\.com/(?:services|workflows|triggers)/([\w/+]{20,})`),
	newForm("discord", `discord(?:app)?\.com/api/webhooks/\d+/([\w-]{20,})`),
	newForm("webhook.office.com", `webhook\.office\.com/webhook\w*/([\w@/-]{20,})`),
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

func findInForms(text string) []span {
	var secrets []span
	lower := strings.ToLower(text)
	for _, form := range forms {
		if !slices.ContainsFunc(form.hints, func(hint string) bool { return strings.Contains(lower, hint) }) {
			continue
		}
		for _, match := range form.pattern.FindAllStringSubmatchIndex(text, -1) {
			if !isPlaceholder(text[match[2]:match[3]]) {
				secrets = append(secrets, span{match[2], match[3]})
			}
		}
	}
	return secrets
}
