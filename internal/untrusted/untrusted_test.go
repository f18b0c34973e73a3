package untrusted_test

import (
	"fmt"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/mcpretry/mcpretry/internal/redact"
	"github.com/mcpretry/mcpretry/internal/untrusted"
)

// keys returns made-up keys. They are joined here so that no scanner takes
// this file for a leak.
func keys() []string {
	const body = "Zq81Lm04Xw77Rt29Vb53"
	return []string{
		"sk-" + body, "sk-ant-api03-" + body, "sk_" + "live_" + body, "ghp_" + body, "github_pat_" + body,
		"xoxb-" + body, "AKIA" + strings.ToUpper(body), "AIza" + body, "eyJ" + body + "." + body + "." + body,
	}
}

func TestKeys(t *testing.T) {
	for _, key := range keys() {
		for _, text := range []string{key, "job_" + key, "x%3D" + key} {
			if !redact.IsCredential(text) || !redact.HasKeyShape(text) {
				t.Errorf("%s is not recognised", text)
			}
		}
		if got := untrusted.Clean("bad key ("+key+").", 100); got != "bad key ([redacted])." {
			t.Errorf("%s became %q", key, got)
		}
	}
}

func TestRandomTokensAreCredentialsButHaveNoKeyShape(t *testing.T) {
	for _, token := range []string{
		"7d444840-9dc0-41d1-b245-5ffdce74fad2", "9f86d081884c7d65", "4242-4242-4242-4242", "tok_a8Kd93Lq0Zx1",
		"wJalrXUtnFEMIKxMDENGbPxRfiCY", "qwhdkzmvbxlcpeorutyagsjfnd", "a1b2-c3d4-e5f6", "SECRET1234567890",
	} {
		if !redact.IsCredential(token) || redact.HasKeyShape(token) {
			t.Errorf("%s: IsCredential = %t, HasKeyShape = %t", token, redact.IsCredential(token), redact.HasKeyShape(token))
		}
	}
}

func TestCodesAreNotCredentials(t *testing.T) {
	for _, code := range []string{
		"", "EC2ThrottledException", "X_ACME_FLOOR", "ProvisionedThroughputExceededException", "-32602", "http_429",
		"FORMAT_DECLARATION_V1_LOSSY_MULTI_SIZE", "secret_key_required", "task-failed-after-several-tries", "E1042",
		"InvalidAccessKeyId", "S3NoSuchKey", "AADSTS50076", "x402/error", "IDEMPOTENCYINFLIGHT",
	} {
		if redact.IsCredential(code) {
			t.Errorf("%q is taken for a credential", code)
		}
	}
}

func TestCleanMasks(t *testing.T) {
	for text, want := range map[string]string{
		`{"value":"marlin","name":"DB_PASSWORD"}`:                                `{"value":"[redacted]","name":"DB_PASSWORD"}`,
		`{"value":"text/csv","name":"Accept"}`:                                   `{"value":"text/csv","name":"Accept"}`,
		"Authorization: Bearer abcdef":                                           "Authorization: Bearer [redacted]",
		"sent Basic dXNlcjpwYXNz, refused":                                       "sent Basic [redacted], refused",
		"postgres://ann:p@ss@db/x failed":                                        "postgres://ann:[redacted]@db/x failed",
		"GET /a?key=abc&page=2&access_token=def":                                 "GET /a?key=[redacted]&page=2&access_token=[redacted]",
		"DB_PASSWORD=hunter user=ann":                                            "DB_PASSWORD=[redacted] user=ann",
		"dial app:S3c@tcp(db:3306)/shop":                                         "dial app:[redacted]@tcp(db:3306)/shop",
		`postgres:\/\/app:S3c@db\/shop`:                                          `postgres:\/\/app:[redacted]@db\/shop`,
		"postgres://app:S3c/r3t@db/shop":                                         "postgres://app:[redacted]@db/shop",
		"https://a81f9c0d7e6b5a4c3d2e1f@git.example/x":                           "https://[redacted]@git.example/x",
		"DB_PASS=a ENCRYPTION_KEY=b key=9f86d081884c7d65 monkey=d":               "DB_PASS=[redacted] ENCRYPTION_KEY=[redacted] key=[redacted] monkey=d",
		"Invalid API key: a81f9c, sorry":                                         "Invalid API key: [redacted], sorry",
		"password=S3c;r3t rejected":                                              "password=[redacted] rejected",
		"Cookie: theme=dark; sid=a81f\nnext":                                     "Cookie: [redacted]\nnext",
		`x?a=1\u0026sig=a81f failed`:                                             `x?a=1\u0026sig=[redacted] failed`,
		"Bearer supersecret, api_key: supersecret":                               "Bearer [redacted], api_key: [redacted]",
		`"X-Api-Key":["a81f"] map[X-Api-Key:[a81f]]`:                             `"X-Api-Key":["[redacted]"] map[X-Api-Key:[[redacted]]]`,
		"failed (session ID: A81F)":                                              "failed (session ID: [redacted])",
		"token=[redacted]":                                                       "token=[redacted]",
		"password: swordfish":                                                    "password: [redacted]",
		"x-api-key: k-123":                                                       "x-api-key: [redacted]",
		`{"idempotency_key":"a \" b","n":1}`:                                     `{"idempotency_key":"[redacted]","n":1}`,
		`{'clientSecret': 'a b'}`:                                                `{'clientSecret': '[redacted]'}`,
		`"{\"token\":\"abc\"}"`:                                                  `"{\"token\":\"[redacted]\"}"`,
		`"token":"never closed`:                                                  `"token":"[redacted]`,
		"pass\u200bword=a\u202eb\x1bc":                                           "password=[redacted]",
		"a -----BEGIN EC PRIVATE KEY-----\nAAAA\n-----END EC PRIVATE KEY----- b": "a [redacted] b",
		"a -----BEGIN PRIVATE KEY-----\nAAAA":                                    "a [redacted]",
		"a\x1b[2J\r\x00\xff\U000e0041\ufeff\u0085b":                              "a[2Jb",
	} {
		if got := untrusted.Clean(text, 1000); got != want {
			t.Errorf("Clean(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestCleanSparesOrdinaryText(t *testing.T) {
	for _, text := range []string{
		"No job 7d444840-9dc0-41d1-b245-5ffdce74fad2.\n\tTry 別の id.",
		"Invalid token: expired. Use basic authentication or a bearer token.",
		"password: must be 12 characters; max_tokens=100",
		"idempotency_key is required; see https://example.com:8080/a@b",
		`Bearer error="invalid_token"`,
		"the task-runner-with-a-long-name failed",
	} {
		if got := untrusted.Clean(text, 1000); got != text {
			t.Errorf("Clean(%q) = %q", text, got)
		}
	}
}

func TestCleanLeavesNoHalfOfASecret(t *testing.T) {
	text := "é " + keys()[0] + " http://ann:Zq81@db"
	for limit := -1; limit <= len(text); limit++ {
		got := untrusted.Clean(text, limit)
		if len(got) > max(limit, 0) || !utf8.ValidString(got) || strings.Contains(got, "Z") {
			t.Errorf("limit %d: %q", limit, got)
		}
	}
	// Masking a long secret pulls the end of what was read under the limit.
	for length := 8240; length < 8300; length++ {
		text := "token=" + strings.Repeat("7", length) + " http://ann:ZZZZZZZZZZZZZZZZZZZZ@db " + strings.Repeat("x ", 100)
		if got := untrusted.Clean(text, 100); strings.ContainsAny(got, "Z7") {
			t.Errorf("length %d: %q", length, got)
		}
	}
}

func FuzzClean(f *testing.F) {
	f.Add(`Bearer abc123 "token":"a\"b" http://a:b@c `+"\u200b\xff", 40)
	f.Add("Authorization: A b=\"c\", d=e\n<password>x</password> --token 'y' mysql -pz Cookie: a=b", 400)
	f.Fuzz(func(t *testing.T, text string, limit int) {
		got := untrusted.Clean(text, limit)
		hidden := strings.ContainsFunc(got, func(r rune) bool {
			return unicode.In(r, unicode.Cc, unicode.Cf) && r != '\n' && r != '\t'
		})
		if len(got) > max(limit, 0) || !utf8.ValidString(got) || hidden {
			t.Fatalf("Clean(%q, %d) = %q", text, limit, got)
		}
	})
}

func BenchmarkClean10MB(b *testing.B) {
	text := strings.Repeat("the token=abc was bad ", 10<<20/22)
	for b.Loop() {
		untrusted.Clean(text, 4096)
	}
}

// The time for a byte must be about the same at both sizes.
func BenchmarkCleanIsLinear(b *testing.B) {
	for _, unit := range []string{"the order was not found ", "key=", "token:", "a=", "sk-", "://a:", "mysql ", "curl ", "Bearer ", "auth: A b=", `token="`} {
		for _, size := range []int{8 << 10, 128 << 10} {
			text := strings.Repeat(unit, size/len(unit))
			b.Run(fmt.Sprintf("%s/%d", strings.ReplaceAll(unit, "/", "_"), size), func(b *testing.B) {
				b.SetBytes(int64(size))
				for b.Loop() {
					untrusted.Clean(text, size)
				}
			})
		}
	}
}
