package classify

import "slices"

// readAccounts returns the texts in which an envelope tells of its failure.
func readAccounts(o object) []string {
	// The error of a program that the tool ran is that program's output.
	if o["exitcode"] != nil || o["returncode"] != nil {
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
		"error", "err", "message", "errormessage", "errormsg", "errordescription", "errorsummary", "msg",
		"detail", "details", "description", "reason", "statustext", "exception", "cause", "originalerror",
	} {
		add(o.text(key))
	}
	// A title is an account only in problem details. Elsewhere it is data.
	if o["status"] != nil || o["type"] != nil {
		add(o.text("title"))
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
	for _, key := range []string{"cause", "details", "data"} {
		inner := asObject(o[key])
		add(inner.text("originalerror", "error"))
		if key == "cause" {
			add(inner.text("message"))
			add(inner.text("code"))
		}
	}
	return accounts
}
