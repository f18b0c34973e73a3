package redact

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"strings"
	"unicode"

	"github.com/mcpretry/mcpretry/internal/rpc"
)

const (
	// minSecret is the length below which a value is in many texts by chance.
	minSecret = 6
	// maxSecret bounds the size of a pattern. It is several times that of any private key.
	maxSecret = 16 << 10
)

// Secrets are credentials to hide. The zero value hides nothing, and two are joined with append.
// They are safe for concurrent use, and printing them shows none.
type Secrets []func(text string) (places []span, label string)

// Of returns the given values as secrets, less any of under six bytes.
func Of(values ...string) Secrets {
	var secrets Secrets
	for _, value := range values {
		secrets = secrets.with(value, hidden)
	}
	return secrets
}

func (s Secrets) with(value, label string) Secrets {
	if len(value) < minSecret {
		return s
	}
	find := finderOf(value[:min(len(value), maxSecret)])
	return append(s, func(text string) ([]span, string) { return find(text), label })
}

// Hide puts "[hidden]" in place of each secret in text, whether it stands as it was given, in
// base64, or with the escapes of JSON, a URL, HTML or a program's source, to any depth.
func (s Secrets) Hide(text string) string {
	var all []span
	labels := map[span]string{}
	for _, find := range s {
		places, label := find(text)
		for _, place := range places {
			all, labels[place] = append(all, place), label
		}
	}
	return replace(text, all, func(place span) string { return labels[place] })
}

// HideJSON is [Secrets.Hide] for each value in a JSON text. The result is still JSON of the same
// structure, and a value without a secret keeps its bytes. What is not JSON is hidden as text.
func (s Secrets) HideJSON(raw []byte) []byte {
	if len(s) == 0 || !json.Valid(raw) {
		return []byte(s.Hide(string(raw)))
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var places []span
	values := map[span]string{}
	var previous json.Token
	for {
		start := int(decoder.InputOffset())
		token, err := decoder.Token()
		if err != nil {
			// The text is valid, so this is its end.
			return []byte(replace(string(raw), places, func(place span) string { return values[place] }))
		}
		end := int(decoder.InputOffset())
		isName := bytes.HasPrefix(bytes.TrimLeft(raw[end:], " \t\r\n"), []byte(":"))
		if value, changed := s.hideToken(token, previous, isName); changed {
			place := span{end - len(bytes.TrimLeft(raw[start:end], " \t\r\n,:")), end}
			places, values[place] = append(places, place), string(rpc.Encode(value))
		}
		previous = token
	}
}

func (s Secrets) hideToken(token, previous json.Token, isName bool) (value string, changed bool) {
	switch token := token.(type) {
	case json.Number:
		// A number that only contains a secret's digits does so by chance.
		return hidden, s.Hide(token.String()) == hidden
	case string:
		isWord := !strings.ContainsFunc(token, func(r rune) bool { return !unicode.IsLetter(r) })
		if isName && isWord {
			// A weak password must not rename a member such as "message", which a reader needs.
			return "", false
		}
		value = s.Hide(token)
		if value != token && previous == "blob" {
			// A host would refuse the whole result if a resource's bytes were no longer base64.
			return base64.StdEncoding.EncodeToString([]byte(hidden)), true
		}
		return value, value != token
	default:
		return "", false
	}
}
