package classify

import (
	"cmp"
	"strings"
)

// upstreamCauses returns the codes in the answer of an API that o passes on.
func upstreamCauses(o object, nest int) []string {
	var causes []string
	for _, key := range []string{"details", "data", "body", "cause", "response", "error"} {
		inner := asObject(o[key])
		if key == "body" && inner == nil {
			inner = asObject(decodeObject(clip(asString(o[key]), maxMessageBytes)))
		}
		isEnvelope := key == "error" && nest == maxEnvelopeNest // and so is read as one
		if inner == nil || nest == 0 || isEnvelope {
			continue
		}
		for _, name := range []string{"errorcode", "code", "type"} {
			if cause := inner.text(name); cause != "" && !isWord(cause) {
				causes = append(causes, cause)
			}
		}
		causes = append(causes, upstreamCauses(inner, nest-1)...)
	}
	return causes
}

// readDetail reads an object one level below an envelope. It may be echoed
// input, so it can lengthen a wait or stop a resend but never ask for one.
func readDetail(o object, e *evidence) {
	e.wait = max(e.wait, readWait(o))
	e.suggestion = cmp.Or(e.suggestion, o.text("suggestion", "hint"))
	for _, key := range []string{"errorcode", "code", "reason"} {
		if cause := o.text(key); cause != "" {
			e.causes = append(e.causes, cause)
		}
	}
	e.noResend = e.noResend || scalar(o["retryable"]) == false
	// Notion answers service_unavailable even when it has saved the write.
	e.ran = e.ran || o.has("committedresourceid")
	// Google sends RESOURCE_EXHAUSTED for a daily quota as for a passing one.
	for _, violation := range asList(o["violations"]) {
		id := asObject(violation).text("quotaid")
		e.noResend = e.noResend || strings.Contains(id, "PerDay") || strings.Contains(id, "Daily")
	}
}

// readHints reads what the server says about trying again.
func readHints(o object, e *evidence) {
	for _, key := range []string{"retryable", "isretryable", "retriable", "isretriable", "canretry", "shouldretry", "safetoretry"} {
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
	e.hint = max(e.hint, hintWords[o.word("recovery")], hintWords[o.word("nextaction")])
}

var hintWords = map[string]Class{
	"transient": RetrySameCall, "retrylater": RetrySameCall, "waitandretry": RetrySameCall,
	"correctable": FixAndRetry, "fixinput": FixAndRetry, "fixrequest": FixAndRetry,
	"terminal": Stop, "permanent": Stop, "contactsupport": Stop,
}
