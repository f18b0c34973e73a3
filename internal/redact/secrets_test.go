package redact_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/mcpretry/mcpretry/internal/redact"
)

func inJSON(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted[1 : len(quoted)-1])
}

func inBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func TestSecretIsHiddenInAnyEscaping(t *testing.T) {
	inPHP := func(text string) string { return strings.ReplaceAll(inJSON(text), "/", `\/`) }
	inSource := func(text string) string { quoted := strconv.QuoteToASCII(text); return quoted[1 : len(quoted)-1] }
	escapings := map[string]func(string) string{
		"none": func(text string) string { return text }, "JSON": inJSON, "PHP": inPHP, "source": inSource,
		"query": url.QueryEscape, "path": url.PathEscape, "HTML": html.EscapeString,
		"JSON twice":    func(text string) string { return inJSON(inPHP(text)) },
		"query twice":   func(text string) string { return url.QueryEscape(url.QueryEscape(text)) },
		"HTML in JSON":  func(text string) string { return inJSON(html.EscapeString(text)) },
		"query in HTML": func(text string) string { return html.EscapeString(url.PathEscape(text)) },
		"JSON in query": func(text string) string { return url.QueryEscape(inJSON(text)) },
		"base64":        inBase64,
		"basic":         func(text string) string { return inBase64("ann:" + text) },
		"longer basic":  func(text string) string { return inBase64("anna:" + text + "\n") },
	}
	characters := []rune("abcXYZ0189 &<>\"'/\\+=%$#@:.-_\n\té密😀")
	random := rand.New(rand.NewPCG(1, 0))
	for range 60 {
		secret := make([]rune, 6+random.IntN(12))
		for i := range secret {
			secret[i] = characters[random.IntN(len(characters))]
		}
		secrets := redact.Of(string(secret))
		for name, escape := range escapings {
			if got := secrets.Hide("got (" + escape(string(secret)) + ") here"); got != "got ([hidden]) here" {
				t.Errorf("%q in %s: %s", string(secret), name, got)
			}
		}
	}
}

func TestOverlappingSecretsLeaveNoPart(t *testing.T) {
	if got := redact.Of("tulip-garden", "garden-walrus", "hidden", "a").Hide("a tulip-garden-walrus!"); got != "a [hidden]!" {
		t.Error(got)
	}
}

func TestGivenCredentialsAreFound(t *testing.T) {
	const word, token = "opensesame", "Zq81mXw40pLk73Rt5Yb9"
	address := func(text string) *url.URL { parsed, _ := url.Parse(text); return parsed }
	env := func(pair string) redact.Given { return redact.Given{Env: []string{pair}} }
	header := func(name, value string) redact.Given { return redact.Given{Header: http.Header{name: {value}}} }
	for secret, givens := range map[string][]redact.Given{
		word: {
			env("ANY=" + word), env("DB_PASSWORD= " + word + "\n"), env("AUTH_HEADER=Bearer " + word), env("LOGIN=ann:" + word),
			env("DATABASE_URL=postgres://ann:" + word + "@db/shop"), env("DSN=host=db password=" + word + " user=ann"),
			env(`EXTRA_HEADERS={"Authorization": "Bearer ` + word + `", "Accept": "text/csv"}`), env("DB=ann:" + word + "@tcp(db)/shop"),
			header("Authorization", "Basic "+inBase64("ann:"+word)), header("Cookie", "lang=en; sid="+word), header("X-Shop", word),
			env("ALERT_WEBHOOK_URL=https://chat.example.com/in/" + word),
			{Inherited: []string{"MYSQL_PWD=" + word}}, {Inherited: []string{"OPENAIKEY=" + word}},
			{Args: []string{"--api-key", word}}, {Args: []string{"--header=X-Shop: " + word}}, {Args: []string{"--db", "redis://:" + word + "@db"}},
		},
		token: {
			env("SLACK_WEBHOOK_URL=https://chat.example.com/in/" + token), env("FACEBOOK_PAGE_TOKEN=" + token), env("API_HASH=" + token), env("API_KEYS=first," + token),
			env("TLS_KEY=-----BEGIN PRIVATE KEY-----\n" + token + "\n-----END PRIVATE KEY-----"),
			env(`ACCOUNT={"private_key": "-----BEGIN PRIVATE KEY-----\n` + token + `\n-----END PRIVATE KEY-----\n"}`),
			{URL: address("https://h/s/" + token + "/mcp")}, {URL: address("https://" + token + "@h")}, header("Authorization", "Basic "+inBase64(token+":")),
		},
		"p@ss word": {
			{URL: address("https://ann:p%40ss%20word@h")}, {URL: address("https://h?k=p%40ss+word")},
			env("DB_URL=jdbc:postgresql://h/db?password=p%40ss+word&ssl=true"), {Args: []string{"Server=db;Password=p@ss word;Encrypt=true"}},
		},
		"plum-walrus-harbour": {{URL: address("https://h/plum-walrus-harbour/mcp")}},
		"/usual/path":         {env("PASSWORD=/usual/path")},
		"739184":              {env("CARD_PIN=739184")},
		inBase64("ann:pw"):    {{URL: address("https://ann:pw@h")}},
	} {
		for _, given := range givens {
			secrets := given.Secrets()
			if got := secrets.Hide("bad " + secret + "."); got != "bad [hidden]." {
				t.Errorf("%+v: %s", given, got)
			}
			if printed := fmt.Sprintf("%v %#v", secrets, secrets); strings.Contains(printed, secret) {
				t.Errorf("printing shows a secret: %s", printed)
			}
		}
	}
}

func TestHarmlessSettingsAreLeftAlone(t *testing.T) {
	for _, pair := range []string{
		"NODE_ENV=production", "STAGE_OF=production", "AWS_REGION=eu-west-1", "WHERE=eu-west-1", "ALLOWED=/srv/files", `ALLOWED=C:\Users\ann`,
		"DB_NAME=orders", "PGDATABASE=orders", "PGUSER=postgres", "PGHOST=db.internal", "DEFAULT_TABLE=customers", "GOOGLE_CLOUD_PROJECT=acme-shop-prod",
		"MODEL=gpt-4o-mini", "MAX_TOKENS=100000", "TIMEOUT_MS=300000", "AUTH_MODE=service", "SORT_KEY=created_at", "X-Tenant=acme-corp",
		"GOOGLE_APPLICATION_CREDENTIALS=/home/ann/key.json", "API=https://api.example.com/v2/projects", "Accept=application/json", "OUT=D:/work/out", "MONGO=mongodb+srv://db.example.net/shop?w=majority",
		"TEAM_ID=7d444840-9dc0-41d1-b245-5ffdce74fad2", "FROM=ann@example.com", "PATH=/usr/local/bin:/usr/bin", "Notion-Version=2022-06-28",
	} {
		name, value, _ := strings.Cut(pair, "=")
		given := redact.Given{Env: []string{pair}, Header: http.Header{name: {value}}, Args: []string{"--" + name, value}}
		if got := given.Secrets().Hide(value); got != value {
			t.Errorf("%s became %s", pair, got)
		}
	}
	const text = "reader cannot open orders_of_last_year on db.internal, says Annabel; try --verbose on warehouse"
	given := redact.Given{
		Args:      []string{"warehouse", "--no-auth", "--verbose", "postgres://reader:opensesame@db.internal/orders_of_last_year?w=warehouse"},
		Inherited: []string{"GIT_AUTHOR_NAME=Annabel", "DESKTOP_SESSION=warehouse"},
		Header:    http.Header{"Mcp-Param-Key": {"warehouse"}},
	}
	if got := given.Secrets().Hide(text); got != text {
		t.Error(got)
	}
}

func TestHideJSON(t *testing.T) {
	secrets := redact.Of(`tu"lip&`, "message", "739184")
	for raw, want := range map[string]string{
		`{ "a" : [1.50, "\u003c" ,"x tu\"lip\u0026 <b>"] }`:  `{ "a" : [1.50, "\u003c" ,"x [hidden] <b>"] }`,
		`{"text":"{\"got\":\"tu\\\"lip\\u0026\"}"}`:          `{"text":"{\"got\":\"[hidden]\"}"}`,
		`{"message":"message","tu\"lip&":null}`:              `{"message":"[hidden]","[hidden]":null}`,
		`[739184, 17391840]`:                                 `["[hidden]", 17391840]`,
		`{"blob":"` + inBase64(`the key is tu"lip&.`) + `"}`: `{"blob":"` + inBase64("[hidden]") + `"}`,
		`<p>tu&quot;lip&amp;</p>`:                            `<p>[hidden]</p>`,
	} {
		if got := secrets.HideJSON([]byte(raw)); string(got) != want {
			t.Errorf("%s became %s, want %s", raw, got, want)
		}
	}
}

func FuzzHideJSON(f *testing.F) {
	f.Add(`a\"b&c`+"\xff", `{"a":["a\\\"b\u0026c",1e3]}`)
	f.Fuzz(func(t *testing.T, value, raw string) {
		secrets := redact.Given{Env: []string{"A=" + value}, Args: []string{value, value}}.Secrets()
		if got := secrets.HideJSON([]byte(raw)); json.Valid([]byte(raw)) && !json.Valid(got) {
			t.Errorf("%s became %s", raw, got)
		}
	})
}

func BenchmarkHide(b *testing.B) {
	secrets := redact.Of("plum-walrus-harbour", "Zq81mXw40pLk73Rt5Yb9")
	text := strings.Repeat("compiling a package\n", 50_000) + "plum-walrus-harbour"
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		secrets.Hide(text)
	}
}

// This is paid for each HTTP error.
func BenchmarkSecretsOfARequest(b *testing.B) {
	endpoint, _ := url.Parse("https://shop.example.com/v1/mcp")
	given := redact.Given{URL: endpoint, Header: http.Header{
		"Authorization": {"Bearer Zq81mXw40pLk73Rt5Yb9"}, "Accept": {"application/json, text/event-stream"}, "Content-Type": {"application/json"},
	}}
	for b.Loop() {
		given.Secrets().HideJSON([]byte(`{"error":"rate_limited"}`))
	}
}
