package delivery

import (
	"errors"
	"net/http"
	"regexp"

	"golang.org/x/oauth2"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/resend"
)

// signInWord matches a part of a host or a path that names a sign-in page.
var signInWord = regexp.MustCompile(`(?i)(?:^|[./_-])(?:log[_-]?[io]n|sign[_-]?[io]n|sso|saml2?|o?auth2?|authorize|authenticate|oidc|idp)(?:$|[./_-])`)

// leadsToSignIn reports whether resp redirects to a page where a person signs in.
func leadsToSignIn(req *http.Request, resp *http.Response) bool {
	location := resp.Header.Get("Location")
	if resp.StatusCode/100 != 3 || location == "" {
		return false
	}
	target, err := req.URL.Parse(location)
	if err != nil {
		return false
	}
	if query := target.Query(); query.Has("redirect_uri") || query.Has("SAMLRequest") {
		return true
	}
	// An endpoint that has such a word itself may just be redirecting within its site.
	return signInWord.MatchString(target.Host+target.Path) && !signInWord.MatchString(req.URL.Host+req.URL.Path)
}

// readTokenFailure recognises a failure to get an OAuth token. The request that
// needed the token never left.
func readTokenFailure(err error) (Report, bool) {
	passing := unsent(CodeConnectFailed)
	lasting := own(classify.Stop, CodeSignInRequired, resend.NeverSent)
	// The fault is the token endpoint's, and a check of the session would only ask it again.
	passing.Suspicion = NoSuspicion

	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		if refusal.Response != nil && tokenEndpointIsBusy(refusal.Response.StatusCode) {
			return passing, true
		}
		return lasting, true
	}
	return lasting, hasNoRefreshToken(err)
}

func tokenEndpointIsBusy(status int) bool {
	return status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
}
