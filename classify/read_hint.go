package classify

// readHints reads what the server says about trying again.
func readHints(o object, e *evidence) {
	for _, key := range []string{"retryable", "isretryable", "retriable", "isretriable", "canretry", "shouldretry"} {
		switch scalar(o[key]) {
		case true, "true":
			e.hint = RetrySameCall
		case false, "false":
			e.noResend = true
		}
	}
	// These mostly mean "after a change", so they ask for a resend only with a wait.
	for _, key := range []string{"recoverable", "retrycapable"} {
		switch flag := scalar(o[key]); {
		case flag == true && e.wait > 0:
			e.hint = RetrySameCall
		case flag == false:
			e.noResend = true
		}
	}
	for _, key := range []string{"recovery", "nextaction"} {
		switch o.word(key) {
		case "transient", "retrylater", "waitandretry":
			e.hint = max(e.hint, RetrySameCall)
		case "correctable", "fixinput", "fixrequest":
			e.hint = max(e.hint, FixAndRetry)
		case "terminal", "permanent", "contactsupport":
			e.hint = Stop
		}
	}
}
