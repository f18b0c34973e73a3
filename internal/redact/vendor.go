package redact

import (
	"regexp"
	"slices"
	"strings"
)

// keyShapes are the keys of well-known vendors. Each has a fixed prefix, so ordinary
// words and IDs do not match. A key that is not here is still masked if it has a
// name or looks random.
var keyShapes = []string{
	`sk-[\w-]{16,}`, // OpenAI, Anthropic and others
	`(?:sk|rk|pk)[_-](?:live|test|prod|proj|ant)[_-][\w-]{4,}`, // Stripe and others
	`(?:sk|whsec|secret)_[A-Za-z0-9]{20,}`,
	`(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16,}`, // AWS
	`AIza[\w-]{20,}`,                       // Google
	`ya29\.[\w.-]{16,}`,
	`GOCSPX-[\w-]{20,}`,
	`gh[pousr]_[A-Za-z0-9]{20,}`, // GitHub
	`github_pat_\w{20,}`,
	`gl(?:pat|ptt|dt|rt|cbt|ft|ffct|oas|soat|imt|agent)-[\w-]{16,}(?:\.\w+)*`, // GitLab
	`(?:xox[a-z]|xapp)-[\w-]{8,}`,                             // Slack
	`SG\.[\w-]{16,}\.[\w-]{16,}`,                              // SendGrid
	`key-[0-9a-f]{32}`,                                        // Mailgun
	`[0-9a-f]{32}-us\d{1,2}`,                                  // Mailchimp
	`xkeysib-[\w-]{32,}`,                                      // Brevo
	`SK[0-9a-f]{32}`,                                          // Twilio
	`shp(?:at|ca|pa|ss)_[A-Za-z0-9]{20,}`,                     // Shopify
	`sq0(?:atp|csp)-[\w-]{20,}`,                               // Square
	`pat-(?:na|eu)\d-[0-9a-f-]{36}`,                           // HubSpot
	`pat[A-Za-z0-9]{14}\.[0-9a-f]{64}`,                        // Airtable
	`(?:ntn|lin_api)_[A-Za-z0-9]{20,}`,                        // Notion, Linear
	`ATATT3[\w=-]{32,}`,                                       // Atlassian
	`figd_[\w-]{32,}`,                                         // Figma
	`PMAK-[\w-]{32,}`,                                         // Postman
	`sntry[su]_[\w+/=]{32,}`,                                  // Sentry
	`gl(?:c|sa)_[\w+/=]{32,}`,                                 // Grafana
	`NR(?:AK|II|JS)-[\w-]{19,}`,                               // New Relic
	`do[opr]_v1_[0-9a-f]{32,}`,                                // DigitalOcean
	`[\w.~-]{3}\dQ~[\w.~-]{30,}`,                              // Microsoft Entra
	`LTAI[A-Za-z0-9]{16,}`,                                    // Alibaba Cloud
	`sha256~[\w-]{40,}`,                                       // OpenShift
	`pscale_(?:tkn|pw|oauth)_[\w.=-]{32,}`,                    // PlanetScale
	`A3-[A-Z0-9]{6}(?:-[A-Z0-9]{5,11}){4,5}`,                  // 1Password
	`FLWSECK[\w-]{12,}`,                                       // Flutterwave
	`access-(?:sandbox|development|production)-[0-9a-f-]{36}`, // Plaid
	`dapi[0-9a-f]{32}`,                                        // Databricks
	`(?:sbp|sgp|rubygems|pul)[_-][0-9a-f]{40,}`,               // Supabase, Sourcegraph, RubyGems, Pulumi
	`hv[sb]\.[\w-]{24,}`,                                      // Vault
	`dp\.(?:pt|st|sa|ct)\.[\w.-]{32,}`,                        // Doppler
	`tskey-[\w-]{16,}`,                                        // Tailscale
	`AGE-SECRET-KEY-1[A-Z0-9]{32,}`,
	`npm_[A-Za-z0-9]{20,}`,
	`pypi-AgE[\w-]{32,}`,
	`dckr_pat_[\w-]{20,}`,                   // Docker
	`(?:hf|gsk|r8)_[A-Za-z0-9]{20,}`,        // Hugging Face, Groq, Replicate
	`(?:pplx|xai|tvly|fc)-[A-Za-z0-9]{32,}`, // Perplexity, xAI, Tavily, Firecrawl
	`eyJ[\w-]{8,}\.[\w-]{2,}(?:\.[\w-]*)*`,  // JSON Web Tokens
}

var (
	// A key may follow an underscore, where \b sees no boundary.
	keyShape = regexp.MustCompile(`(?:^|[^A-Za-z0-9]|%[0-9A-Fa-f]{2}|\\[nrt])(` + strings.Join(keyShapes, "|") + `)`)
	// phrase matches short words with hyphens, which only happen to start as a key does.
	phrase = regexp.MustCompile(`^[a-z]{1,12}(?:-[a-z]{1,12}){3,}$`)
	// longWord matches the stretches that can hold a key, as keyShape is slow.
	longWord = regexp.MustCompile(`[\w.+/=%\\-]{12,}`)
)

// HasKeyShape reports whether text holds a key of a well-known vendor or a
// JSON Web Token. UUIDs and other random ids do not count.
func HasKeyShape(text string) bool {
	return len(findVendorKeys(text)) > 0
}

func findVendorKeys(text string) (keys []span) {
	for _, word := range findAll(longWord, 0, text, allOf(text)) {
		keys = append(keys, findAll(keyShape, 1, text, word)...)
	}
	return slices.DeleteFunc(keys, func(key span) bool { return phrase.MatchString(key.of(text)) })
}
