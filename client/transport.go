package client

import (
	"net/http"

	"github.com/mcpretry/mcpretry/internal/delivery"
)

// HTTPTransport returns a transport for the HTTP client of go-sdk's streamable or older SSE
// transport. Nil means [http.DefaultTransport].
//
// It tells a [Client] what go-sdk drops: whether an attempt's POST was sent, its status and
// headers, the first 64 KiB of an error body, and any progress. It keeps net/http from
// replaying a POST that may have run, and an error status or a broken reply from ending the
// session. It refuses a reply in plain JSON of more than 64 MiB. Base must not retry.
func HTTPTransport(base http.RoundTripper) http.RoundTripper { return delivery.HTTP(base) }
