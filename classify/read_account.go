package classify

import "slices"

// maxAccountNest reaches the message in axios's response.data.
const maxAccountNest = 2

// readAccounts returns the texts in which an envelope tells of its failure. Some may be empty.
func readAccounts(o object, nest int) []string {
	// The error of a program that the tool ran is that program's output.
	if o == nil || o.has("exitcode", "returncode") {
		return nil
	}
	accounts := []string{when(isExceptionName(o.text("name")), o.text("name"))}
	for _, key := range []string{
		"error", "err", "message", "errormessage", "errormsg", "errmsg", "errordescription", "errorsummary", "msg",
		"detail", "details", "description", "reason", "statustext", "exception", "cause", "originalerror",
	} {
		accounts = append(accounts, o.text(key))
	}
	accounts = append(accounts,
		// A title is an account only in problem details. Elsewhere it is data.
		when(o.has("status", "type"), o.text("title")),
		// Beside a status, a body is the upstream's answer. Elsewhere it may be a draft.
		when(o.has("status", "statuscode"), o.text("body")),
		// FastMCP wraps a text as "result", and some servers repeat theirs as "content".
		when(len(o) == 1, o.text("result", "content", "text")),
	)
	// A gateway may pass on a whole tool result.
	if scalar(o["iserror"]) == true {
		for _, item := range asList(o["content"]) {
			accounts = append(accounts, asObject(item).text("text"))
		}
	}
	for _, item := range slices.Concat(asList(o["errors"]), asList(o["errormessages"])) {
		accounts = append(accounts, asString(item))
	}
	if nest == 0 {
		return accounts
	}
	// These hold the answer or the exception that the failure came from.
	for _, key := range []string{"cause", "originalerror", "details", "data", "response", "body"} {
		inner := asObject(o[key])
		accounts = append(append(accounts, readAccounts(inner, nest-1)...), when(key == "cause", inner.text("code")))
	}
	// An item does not speak for the whole call, so its code is only ever inferred.
	for _, item := range o.failedItems() {
		accounts = append(accounts, readAccounts(item, 0)...)
	}
	return accounts
}
