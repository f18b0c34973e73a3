package classify

import "slices"

// maxAccountNest reaches the message in axios's response.data.
const maxAccountNest = 2

// readAccounts returns the texts in which an envelope tells of its failure.
func readAccounts(o object, nest int) []string {
	// The error of a program that the tool ran is that program's output.
	if o == nil || o["exitcode"] != nil || o["returncode"] != nil {
		return nil
	}
	var accounts []string
	add := func(text string) {
		if text != "" && !slices.Contains(accounts, text) {
			accounts = append(accounts, text)
		}
	}
	if name := o.text("name"); isExceptionName(name) {
		add(name)
	}
	for _, key := range []string{
		"error", "err", "message", "errormessage", "errormsg", "errmsg", "errordescription", "errorsummary", "msg",
		"detail", "details", "description", "reason", "statustext", "exception", "cause", "originalerror",
	} {
		add(o.text(key))
	}
	// A title is an account only in problem details. Elsewhere it is data.
	if o["status"] != nil || o["type"] != nil {
		add(o.text("title"))
	}
	// Beside a status, a body is the upstream's answer. Elsewhere it may be a draft.
	if o["status"] != nil || o["statuscode"] != nil {
		add(o.text("body"))
	}
	// A gateway may pass on a whole tool result.
	if scalar(o["iserror"]) == true {
		for _, item := range asList(o["content"]) {
			add(asObject(item).text("text"))
		}
	}
	// FastMCP wraps a text as "result", and some servers repeat theirs as "content".
	if len(o) == 1 {
		add(o.text("result", "content", "text"))
	}
	for _, key := range []string{"errors", "errormessages"} {
		for _, item := range asList(o[key]) {
			add(asString(item))
		}
	}
	if nest == 0 {
		return accounts
	}
	// These hold the answer or the exception that the failure came from.
	for _, key := range []string{"cause", "originalerror", "details", "data", "response", "body"} {
		inner := asObject(o[key])
		for _, account := range readAccounts(inner, nest-1) {
			add(account)
		}
		if key == "cause" {
			add(inner.text("code"))
		}
	}
	return accounts
}
