package dial

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

// WithHeader returns base, or the default transport if that is nil, with a header added to the
// requests for the endpoint's origin and to no others.
func WithHeader(base http.RoundTripper, endpoint *url.URL, header http.Header) http.RoundTripper {
	if base == nil {
		base = delivery.DefaultBase()
	}
	return headerTransport{base, endpoint, header.Clone()}
}

type headerTransport struct {
	base     http.RoundTripper
	endpoint *url.URL
	header   http.Header
}

func (t headerTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	if req.URL.Scheme != t.endpoint.Scheme || req.URL.Host != t.endpoint.Host {
		// After a redirect these would give away the session, and any secret in the URL.
		req.Header.Del("Referer")
		req.Header.Del(rpc.SessionHeader)
		return t.base.RoundTrip(req)
	}
	for name, values := range t.header {
		if name = http.CanonicalHeaderKey(name); name == "Cookie" {
			values = []string{joinCookies(strings.Join(values, "; "), req)}
		}
		req.Header[name] = values
	}
	return t.base.RoundTrip(req)
}

// joinCookies returns the user's cookies with those that the server has set. Of two with one
// name the server's is the newer.
func joinCookies(given string, req *http.Request) string {
	var kept []string
	for cookie := range strings.SplitSeq(given, ";") {
		cookie = strings.TrimSpace(cookie)
		name, _, _ := strings.Cut(cookie, "=")
		if _, err := req.Cookie(name); err != nil && cookie != "" {
			kept = append(kept, cookie)
		}
	}
	return strings.Join(append(kept, req.Header.Values("Cookie")...), "; ")
}
