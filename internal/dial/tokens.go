package dial

import (
	"net/http"

	"github.com/mcpretry/mcpretry/internal/redact"
)

// NoteTokens returns base, and notes the tokens that base adds to its requests, so that they can be
// hidden if the server echoes them.
func NoteTokens(base http.RoundTripper, tokens *redact.Recent) http.RoundTripper {
	return tokenWitness{base, tokens}
}

type tokenWitness struct {
	base   http.RoundTripper
	tokens *redact.Recent
}

func (w tokenWitness) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := w.base.RoundTrip(req)
	if err == nil && resp.Request != nil {
		w.tokens.Add(resp.Request.Header.Get("Authorization"))
	}
	return resp, err
}
