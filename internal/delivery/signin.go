package delivery

import (
	"errors"
	"net/http"
	"net/url"
	"regexp"

	"golang.org/x/oauth2"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/authtrace"
	"github.com/mcpretry/mcpretry/internal/resend"
)

// signInWord matches a part of a host or a path that names a sign-in page.
var signInWord = regexp.MustCompile(`(?i)(?:log[_-]?in|sign[_-]?in|` +
	`(?:^|[./_-])(?:logon|signon|sso|saml2?|o?auth2?|authorize|authenticate|oidc|idp))(?:$|[./_-])`)

// leadsToSignIn reports whether a redirect from a URL goes to a page where a person signs in.
func leadsToSignIn(from *url.URL, location string) bool {
	target, err := from.Parse(location)
	if err != nil || location == "" {
		return false
	}
	if query := target.Query(); query.Has("redirect_uri") || query.Has("SAMLRequest") {
		return true
	}
	// An endpoint that has such a word itself may just be redirecting within its site.
	return signInWord.MatchString(target.Host+target.Path) && !signInWord.MatchString(from.Host+from.Path)
}

// readRedirect reads a redirect that did not lead to the server. It would come again.
func readRedirect(toSignIn bool) Report {
	if toSignIn {
		return own(classify.Stop, CodeSignInRequired, resend.TurnedAway)
	}
	// A server may redirect after its work, to a page about the result.
	return own(classify.Stop, CodeBadResponse, resend.MayHaveRun)
}

// readTokenFailure recognises a failure to get an OAuth token. The request that
// needed the token never left.
func readTokenFailure(err error) (Report, bool) {
	passing := unsent(CodeConnectFailed)
	lasting := own(classify.Stop, CodeSignInRequired, resend.NeverSent)
	// The fault is the token endpoint's, and a check of the session would only ask it again.
	passing.Suspicion = NoSuspicion

	if lack, ok := errors.AsType[*authtrace.NoToken](err); ok {
		if lack.Passing {
			return passing, true
		}
		return lasting, true
	}
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		if refusal.Response != nil && tokenEndpointIsBusy(refusal.Response.StatusCode) {
			return passing, true
		}
		return lasting, true
	}
	return lasting, hasNoRefreshToken(err)
}

// NotSignedIn reports a request that is not sent because the user has yet to sign in.
func NotSignedIn(why *authtrace.NoToken) *Report { return Stopped(CodeSignInRequired, why) }

// awaitsPerson stops the idle clock while the attempt's request waits for a sign-in.
func (a *Attempt) awaitsPerson(*authtrace.NoToken) (over func()) {
	a.awaitAnswer("sign-in")
	return func() { a.questionClosed("sign-in") }
}

var credentialWord = regexp.MustCompile(`(?i)token|auth|credential|(?:sign|log)(?:ged|ed)?[ -]?(?:in|out)\b`)

// blamesCredentials reports whether an HTTP client's error is a token source's. Those have no
// common type, so this counts only beside a sign that the request stayed in this process.
func blamesCredentials(err error) bool {
	request, ok := errors.AsType[*url.Error](err)
	return ok && credentialWord.MatchString(request.Err.Error())
}

func tokenEndpointIsBusy(status int) bool {
	return status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
}
