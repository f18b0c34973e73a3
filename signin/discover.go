package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/mcpretry/mcpretry/internal/bearer"
)

// go-sdk's handler makes its own discovery, but keeps the issuer to itself, and takes a server with
// no metadata, or with an inexact resource, for its own issuer. So this file looks first.

// ErrNoOAuth is the error of [Transport.Login] for a server that names no issuer.
var ErrNoOAuth = errors.New("the server does not offer OAuth")

// A site is where and for what a server's users sign in.
type site struct {
	resource    string
	metadataURL string // empty for a server of protocol 2025-03-26, which is its own issuer
	scopes      []string
	issuer      *oauthex.AuthServerMeta
	web         *http.Client
}

func (t *Transport) discover(ctx context.Context, c bearer.Challenge) (*site, error) {
	origin, path := originOf(t.server), t.server.EscapedPath()
	s := &site{resource: origin + path, scopes: c.Scopes, web: t.discoveryClient(ctx)}
	issuer := origin

	wellKnown := origin + "/.well-known/oauth-protected-resource"
	var failure error
	for _, address := range slices.Compact([]string{cmp.Or(c.MetadataURL, wellKnown+path), wellKnown + path, wellKnown}) {
		metadata, err := t.resourceMetadata(ctx, address, s)
		if err == nil {
			s.resource, s.metadataURL, issuer, failure = metadata.Resource, address, metadata.AuthorizationServers[0], nil
			if len(s.scopes) == 0 {
				s.scopes = metadata.ScopesSupported
			}
			break
		}
		if address == c.MetadataURL {
			failure = err // the others are only guesses
		}
	}
	if failure != nil {
		return nil, failure
	}

	var err error
	switch s.issuer, err = auth.GetAuthServerMetadata(ctx, issuer, s.web); {
	case s.issuer != nil:
		return s, nil
	case s.metadataURL == "":
		return nil, ErrNoOAuth
	default:
		return nil, cmp.Or(err, fmt.Errorf("the issuer %s publishes no metadata", issuer))
	}
}

// otherResource matches go-sdk's error for metadata whose resource is not the expected one.
var otherResource = regexp.MustCompile(`got metadata resource "([^"\\]+)"`)

// resourceMetadata accepts a resource that covers the server's URL, as the TypeScript SDK does.
// Servers commonly name only their origin, or differ from the URL by a slash.
func (t *Transport) resourceMetadata(ctx context.Context, address string, s *site) (*oauthex.ProtectedResourceMetadata, error) {
	metadata, err := oauthex.GetProtectedResourceMetadata(ctx, address, s.resource, s.web)
	if named := otherResource.FindStringSubmatch(fmt.Sprint(err)); named != nil && covers(named[1], t.server) {
		metadata, err = oauthex.GetProtectedResourceMetadata(ctx, address, named[1], s.web)
	}
	if err == nil && len(metadata.AuthorizationServers) == 0 {
		return nil, errors.New("the server's metadata names no issuer")
	}
	return metadata, err
}

func covers(resource string, server *url.URL) bool {
	parsed, err := url.Parse(resource)
	return err == nil && originOf(parsed) == originOf(server) &&
		strings.HasPrefix(server.Path+"/", strings.TrimSuffix(parsed.Path, "/")+"/")
}

// discoveryClient returns the client for the addresses that a server names. Given one without a
// transport, go-sdk refuses private networks, where a company's own server has its issuer.
func (t *Transport) discoveryClient(ctx context.Context) *http.Client {
	web := &http.Client{Transport: t.opts.Base, Timeout: requestTimeout}
	if web.Transport == nil {
		addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", t.server.Hostname())
		if err == nil && !slices.ContainsFunc(addresses, isPublic) {
			web.Transport = t.base
		}
	}
	return web
}

// sharedSpace is where VPNs such as Tailscale put their hosts (RFC 6598).
var sharedSpace = netip.MustParsePrefix("100.64.0.0/10")

func isPublic(address netip.Addr) bool {
	address = address.Unmap()
	return address.IsGlobalUnicast() && !address.IsPrivate() && !sharedSpace.Contains(address)
}
