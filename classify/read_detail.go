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
	if scalar(o["retryable"]) == false {
		e.noResend = true
	}
	// Notion answers service_unavailable even when it has saved the write.
	if o["committedresourceid"] != nil {
		e.ran = true
	}
	// Google sends RESOURCE_EXHAUSTED for a daily quota as for a passing one.
	for _, violation := range asList(o["violations"]) {
		if id := asObject(violation).text("quotaid"); strings.Contains(id, "PerDay") || strings.Contains(id, "Daily") {
			e.noResend = true
		}
	}
}
