package serve

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpretry/mcpretry/internal/untrusted"
)

// ErrNeedsToken is the reason for not listening where other machines could call.
var ErrNeedsToken = errors.New("an address that is not loopback needs a token")

// An Access says who may use the proxy over HTTP.
type Access struct {
	// Token, if set, must come with every request as its bearer token.
	Token string
	// Names are the host names, besides loopback's, under which the proxy may be reached or
	// from whose pages it may be called.
	Names []string

	public bool // it listens on more than loopback
}

// Address returns where to listen, given ADDR as a user wrote it, and the access that goes with
// it. With no host it is loopback.
func (a Access) Address(given string) (string, Access, error) {
	if !strings.Contains(given, ":") {
		given = ":" + given
	}
	host, port, err := net.SplitHostPort(given)
	if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil {
		return "", a, errors.New("want PORT or HOST:PORT, such as 8080 or 127.0.0.1:8080")
	}
	// Whatever a resolver makes of the name, it must not lead off this machine.
	if host == "" || strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	if a.public = !untrusted.IsLoopback(host); a.public && a.Token == "" {
		return "", a, ErrNeedsToken
	}
	a.Names = append(slices.Clip(a.Names), host)
	return net.JoinHostPort(host, port), a, nil
}

// check returns the status with which to refuse a request and why, or 0.
func (a Access) check(r *http.Request) (status int, reason string) {
	switch {
	case !a.allowsHost(r.Host):
		// A page whose own name has been made to resolve to this machine sends that name.
		return http.StatusForbidden, "the Host header names another server"
	case !a.allowsOrigin(r):
		return http.StatusForbidden, "requests from this Origin are not allowed"
	case !a.allowsCredentials(r.Header.Get("Authorization")):
		return http.StatusUnauthorized, "the proxy's bearer token is missing or wrong"
	default:
		return 0, ""
	}
}

func (a Access) allowsHost(authority string) bool {
	name := (&url.URL{Host: authority}).Hostname()
	_, err := netip.ParseAddr(name)
	// An address, unlike a name, cannot be made to lead here by someone else.
	isOwnAddress := a.public && err == nil
	return isOwnAddress || a.knows(name)
}

func (a Access) allowsOrigin(r *http.Request) bool {
	given := r.Header.Get("Origin")
	if given == "" {
		return true // only browsers send one
	}
	origin, err := url.Parse(given)
	if err != nil || origin.Host == "" {
		return false
	}
	return origin.Host == r.Host || a.knows(origin.Hostname())
}

func (a Access) knows(name string) bool {
	return untrusted.IsLoopback(name) || slices.ContainsFunc(a.Names, func(known string) bool { return strings.EqualFold(known, name) })
}

func (a Access) allowsCredentials(authorization string) bool {
	if a.Token == "" {
		return true
	}
	scheme, token, _ := strings.Cut(authorization, " ")
	// Digests are compared so that the time does not give away even the length.
	got, want := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(a.Token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && strings.EqualFold(scheme, "Bearer")
}
