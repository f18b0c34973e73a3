package delivery

import (
	"crypto/tls"
	"errors"
	"net"
	"net/url"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/resend"
)

// readUnsent recognises every error that proves that a request never left.
func (a *Attempt) readUnsent(err error, seen exchange) (Report, bool) {
	if report, ok := readTokenFailure(err); ok {
		return report, true
	}
	// The session's requests pass through our transport, and this one failed on the way there.
	stoppedEarly := a.plan.Wire.Seen() && seen.requests == 0 && !seen.strayPost
	stayedHere := stoppedEarly || seen.last.departure == heldBack
	switch {
	case errors.Is(err, mcp.ErrSessionMissing):
		return unsent(CodeSessionClosed), true
	case isDialFailure(err):
		return readConnectFailure(err), true
	case oauthHandlerFailed(err), stayedHere && blamesCredentials(err):
		if _, isNetworks := errors.AsType[*net.OpError](err); isNetworks {
			// It is the token endpoint that is out of reach.
			return own(classify.RetrySameCall, CodeConnectFailed, resend.NeverSent), true
		}
		return own(classify.Stop, CodeSignInRequired, resend.NeverSent), true
	default:
		return Report{}, false
	}
}

func readConnectFailure(err error) Report {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return own(classify.Stop, CodeUntrustedServer, resend.NeverSent)
	}
	return unsent(CodeConnectFailed)
}

// isDialFailure reports whether the request found no connection to go out on.
func isDialFailure(err error) bool {
	if request, ok := errors.AsType[*url.Error](err); ok && request.Op != "Post" {
		return false // the call itself is a POST, so this request came beside it or after it
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return true
	}
	op, ok := errors.AsType[*net.OpError](err)
	if !ok {
		return false
	}
	return op.Op == "dial" || op.Op == "proxyconnect"
}
