package classify

import (
	"cmp"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// readChallenges reads WWW-Authenticate values (RFC 6750). Whatever its code,
// a challenge is about credentials, which a model cannot change.
func readChallenges[T any](values []T) evidence {
	var e evidence
	for _, value := range firstItems(values) {
		text := clip(asString(value), maxPatternBytes)
		if text == "" {
			continue
		}
		e.hint = Stop
		// A malformed challenge names no code, but it still stops the call.
		challenges, _ := oauthex.ParseWWWAuthenticate([]string{text})
		for _, challenge := range challenges {
			if code := challenge.Params["error"]; isCode(code) {
				e.code = cmp.Or(e.code, code)
			}
			e.message = cmp.Or(e.message, challenge.Params["error_description"])
		}
	}
	return e
}
