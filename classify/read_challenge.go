package classify

import (
	"cmp"
	"regexp"
)

// challengeParam matches every parameter in turn, so that "error=" within
// another parameter's quotes is passed over.
var challengeParam = regexp.MustCompile(`([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*))`)

// readChallenges reads WWW-Authenticate values (RFC 6750). Whatever its code,
// a challenge is about credentials, which a model cannot change.
func readChallenges[T any](challenges []T) evidence {
	var e evidence
	for _, challenge := range firstItems(challenges) {
		text := clip(asString(challenge), maxPatternBytes)
		if text == "" {
			continue
		}
		e.hint = Stop
		for _, param := range challengeParam.FindAllStringSubmatch(text, maxItems) {
			switch value := cmp.Or(param[2], param[3]); fold(param[1]) {
			case "error":
				if isCode(value) {
					e.code = cmp.Or(e.code, value)
				}
			case "errordescription":
				e.message = cmp.Or(e.message, value)
			}
		}
	}
	return e
}
