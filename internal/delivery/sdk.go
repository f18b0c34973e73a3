package delivery

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// This file holds every match on the wording of an error from go-sdk, net/http or
// oauth2. If one of them changes its wording, the error is no longer recognised and
// counts as one that may have run, which makes a doubt and never a duplicate.

// go-sdk marks its own HTTP failures with this JSON-RPC error, which it does not
// export. Servers use the number too, so the message must match as well.
const (
	rejectedCode    = -32005
	rejectedMessage = "rejected by transport"
)

// isRejected reports whether go-sdk charged a failure to one request and kept the session.
func isRejected(err error) bool {
	return errors.Is(err, &jsonrpc.Error{Code: rejectedCode})
}

// WireError returns the JSON-RPC error that the server sent, if it sent one.
func WireError(err error) *jsonrpc.Error {
	wire, ok := errors.AsType[*jsonrpc.Error](err)
	if !ok {
		return nil
	}
	if wire.Code == rejectedCode && wire.Message == rejectedMessage {
		return nil
	}
	return wire
}

// ownText returns the text of an error that holds none of the server's words, or "".
func ownText(err error) string {
	if WireError(err) != nil {
		return ""
	}
	return err.Error()
}

// statusIn recovers an HTTP status from its name, which is all that go-sdk keeps
// of it, or returns 0. Only go-sdk's own wording counts: a server's message that
// happens to end the same way must not pass for a refusal.
func statusIn(err error) int {
	text := err.Error()
	var name string
	if wire := WireError(err); wire != nil {
		_, name, _ = strings.Cut(text, `": `+wire.Message+": "+rejectedMessage+": ")
	} else if _, isRequest := errors.AsType[*url.Error](err); !isRequest {
		_, request, _ := strings.Cut(text, `sending "`)
		_, name, _ = strings.Cut(request, `": `)
		name = strings.TrimSuffix(name, ": "+rejectedMessage)
	}
	if name == "" {
		return 0
	}
	for status := http.StatusBadRequest; status <= http.StatusNetworkAuthenticationRequired; status++ {
		if name == http.StatusText(status) {
			return status
		}
	}
	return 0
}

var marshalFailure = regexp.MustCompile(`^calling "[\w/]+": marshaling call parameters: `)

// isMarshalFailure reports whether go-sdk could not encode a call, and so sent nothing.
func isMarshalFailure(err error) bool { return marshalFailure.MatchString(ownText(err)) }

var (
	undecodable = regexp.MustCompile(`^calling "[\w/]+": (?:json: cannot unmarshal |illegal base64 |unrecognized content type)|` +
		`: failed to decode (?:response|event): unmarshaling jsonrpc message: json: cannot unmarshal `)
	tooDeep = regexp.MustCompile(`json: exceeded maximum nesting depth of (\d+)$`)
)

// whyUndecodable returns, in words that quote nothing, why go-sdk could not decode a result. It
// returns nil for any other error.
func whyUndecodable(err error) error {
	if match := tooDeep.FindStringSubmatch(ownText(err)); match != nil {
		return fmt.Errorf("the reply is nested deeper than the limit of %s levels", match[1])
	}
	if undecodable.MatchString(ownText(err)) {
		return ErrSchema
	}
	return nil
}

// isFromDecoding reports whether an error after a result has arrived can only be go-sdk's
// failure to decode that, whatever its wording.
func isFromDecoding(err error) bool {
	isInterrupted := errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
	_, isTooLarge := exceededLimit(err)
	isOnTheWay := isTooLarge || isRejected(err) || endsSession(err)
	return strings.HasPrefix(ownText(err), `calling "`) && !isInterrupted && !isOnTheWay
}

// shedsLoad recognises a server that answers input_required and asks for nothing:
// as go-sdk's client reports it, and as its server words it before 2026-07-28.
func shedsLoad(err error) bool {
	if wire := WireError(err); wire != nil {
		return wire.Code == jsonrpc.CodeInternalError && wire.Message == "the server is busy, retry later"
	}
	return strings.HasPrefix(err.Error(), "multi-round-trip: exceeded maximum load-shedding retries")
}

// ranOutOfRounds reports whether the server worked on, round after round, until
// go-sdk gave up.
func ranOutOfRounds(err error) bool {
	return strings.HasPrefix(err.Error(), "multi-round-trip: exceeded")
}

// lackedInput reports whether go-sdk could not get the input that the server asked for.
func lackedInput(err error) bool {
	return strings.HasPrefix(err.Error(), "multi-round-trip: ") || strings.HasPrefix(err.Error(), "multi round-trip: ")
}

var sizeLimit = regexp.MustCompile(`SSE event exceeded (\d+) bytes|frame exceeded the configured maximum line length`)

// exceededLimit reports whether a message was too large for go-sdk's transport, and
// that limit in bytes if the error names it.
func exceededLimit(err error) (limit int, exceeded bool) {
	match := sizeLimit.FindStringSubmatch(ownText(err))
	if match == nil {
		return 0, false
	}
	limit, _ = strconv.Atoi(match[1]) // it is 0 for a line
	return limit, true
}

var ignoredStream = regexp.MustCompile(`^http2: Transport: cannot retry err \[(?:` +
	`http2: Transport received Server's graceful shutdown GOAWAY|stream error: stream ID \d+; REFUSED_STREAM[^\]]*)\]`)

// serverIgnored reports whether an HTTP/2 server has promised that it did not act on
// a request: it refused the stream, or went away without having taken it.
func serverIgnored(err error) bool { return ignoredStream.MatchString(err.Error()) }

// signInFailed reports whether go-sdk gives its OAuth handler's error in place of the
// status that made it call the handler.
func signInFailed(err error, status int) bool {
	asksForSignIn := status == http.StatusUnauthorized || status == http.StatusForbidden
	return asksForSignIn && isRejected(err) && !strings.HasSuffix(err.Error(), ": "+http.StatusText(status))
}

// refusedRedirect returns the location of a redirect that go-sdk would not follow.
func refusedRedirect(err error) (location string, refused bool) {
	request, ok := errors.AsType[*url.Error](err)
	if !ok || !strings.HasPrefix(request.Err.Error(), "redirect not followed: ") {
		return "", false
	}
	return request.URL, true
}

var oauthFailure = regexp.MustCompile(`^calling "[\w/]+": sending "[\w/]+": ` + rejectedMessage + `: `)

// oauthHandlerFailed reports whether go-sdk's OAuth handler had no token for a request, or
// could not get one after a 401 or a 403. The only other errors that start so are those of the
// HTTP client, and a server's that mimics go-sdk.
func oauthHandlerFailed(err error) bool {
	_, isRequest := errors.AsType[*url.Error](err)
	text := ownText(err)
	return !isRequest && oauthFailure.MatchString(text) && strings.Count(text, rejectedMessage) == 1
}

func hasNoRefreshToken(err error) bool {
	return strings.HasSuffix(ownText(err), "oauth2: token expired and refresh token is not set")
}

// closedForACause reports whether go-sdk's "connection closed" names a second error.
// Without one it may only be passing on a healthy server's -32004.
func closedForACause(err error) bool {
	_, ok := errors.AsType[interface {
		error
		Unwrap() []error
	}](err)
	return ok
}
