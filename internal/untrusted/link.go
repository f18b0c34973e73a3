package untrusted

import (
	"net/netip"
	"net/url"
	"strings"
	"unicode"
)

const maxLink = 2 << 10

// Link vets a URL that a person is to open, such as a consent page, and returns it if
// it can be shown whole. Nothing in it is masked, since the link must still work.
//
// It must be https, or http on loopback, and at most 2 KiB. It may have no user name
// or password, and no space, quote, angle bracket, backslash or invisible character.
func Link(raw string) (string, bool) {
	if len(raw) > maxLink || strings.ContainsFunc(raw, breaksLink) {
		return "", false
	}
	link, err := url.Parse(raw)
	if err != nil || link.User != nil || link.Hostname() == "" {
		return "", false
	}
	isLocal := link.Scheme == "http" && IsLoopback(link.Hostname())
	if link.Scheme != "https" && !isLocal {
		return "", false
	}
	return raw, true
}

// breaksLink reports whether r could end a link early, or hide where it leads. A
// browser reads a backslash as a slash, and so may see another host than we do.
func breaksLink(r rune) bool {
	return !isVisible(r) || unicode.IsSpace(r) || strings.ContainsRune("<>\"`\\", r)
}

// IsLoopback reports whether a host's name or address, without a port, is this machine's own.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	if err != nil {
		return strings.EqualFold(host, "localhost")
	}
	return address.IsLoopback()
}
