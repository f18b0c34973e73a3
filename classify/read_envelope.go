package classify

import (
	"cmp"
	"slices"
	"strings"
)

// readValue reads a JSON value that may be an error envelope.
func (t *table) readValue(v any) evidence {
	return t.readEnvelope(asObject(v), maxEnvelopeNest)
}

// readEnvelope reads o and the error objects within it. It follows only keys
// that name an error, so a code in echoed input stays unread.
func (t *table) readEnvelope(o object, nest int) evidence {
	if o == nil || nest == 0 {
		return evidence{}
	}
	e := readAdCP(o["adcperror"])
	e.ran = blamesResponse(o["adcperror"])
	if e.adcp != nil {
		return e
	}
	own := t.readFields(o)
	for _, inner := range innerEnvelopes(o, &own) {
		e.add("", t.readEnvelope(inner, nest-1))
	}
	if e.adcp != nil {
		return e
	}
	e.add("", readChallenges(asList(o["wwwauthenticate"])))
	// A demand for payment has no code of its own.
	e.add("", evidence{code: when(o["x402version"] != nil, "payment_required")})
	e.add("", t.readErrorList(o["errors"], &own, nest-1))
	// The innermost code is the most exact; the outer one then names its kind.
	if e.code == "" {
		e.code = own.code
	} else if own.code != "" {
		e.kinds = append(e.kinds, own.code)
	}
	e.kinds = append(e.kinds, own.kinds...)
	e.fill(own)
	return e
}

// innerEnvelopes returns the members of o that are errors in their own right.
func innerEnvelopes(o object, own *evidence) []object {
	var inner []object
	for _, key := range []string{"error", "err", "errorinfo", "toolfailure", "errorpolicy", "arcade", "writeconcernerror"} {
		inner = append(inner, asObject(o[key]))
	}
	if denial := asObject(o["authorization"]); denial["reason"] != nil {
		inner = append(inner, object{"code": denial["reason"], "recovery": "terminal"})
	}
	if own.named() {
		return inner
	}
	if own.rpc != 0 {
		inner = append(inner, asObject(o["data"]))
	}
	// FastAPI wraps an error in "detail", FastMCP in "result", AWS in "response".
	if detail := asObject(o["detail"]); detail.has("message", "error") {
		inner = append(inner, detail)
	}
	for _, key := range []string{"result", "response"} {
		wrapped := asObject(o[key])
		isAlone := len(o) == 1 && wrapped["code"] != nil && wrapped["message"] != nil
		if isAlone || wrapped.has("error", "errorcode") {
			inner = append(inner, wrapped)
		}
	}
	return inner
}

// readErrorList reads the first entry of an "errors" list that is no warning.
// Beside a code, such a list holds the particulars of that code.
func (t *table) readErrorList(list any, own *evidence, nest int) evidence {
	var e evidence
	for _, item := range asList(list) {
		o := asObject(item)
		if o.isWarning() {
			continue
		}
		entry := t.readEnvelope(o, nest)
		entry.add("", t.readEnvelope(asObject(o["extensions"]), nest)) // GraphQL
		if own.named() || e.named() {
			e.causes = append(append(e.causes, entry.code), entry.kinds...)
			e.field = cmp.Or(e.field, entry.field)
			continue
		}
		e.add("", entry)
	}
	return e
}

// readFields reads the members of o itself.
func (t *table) readFields(o object) evidence {
	var e evidence
	t.readNames(o, &e)
	readStatus(o, &e)
	readNumberName(o, &e)
	e.accounts = readAccounts(o, maxAccountNest)
	e.wait = max(e.wait, readWait(o))
	e.message = o.text("message", "errormessage", "errordescription", "detail", "description", "msg", "errmsg", "title")
	if text := o.text("error"); !isCode(text) {
		e.message = cmp.Or(e.message, text)
	}
	e.field = o.text("field", "param", "parameter", "requiredparameter")
	e.suggestion = o.text("suggestion", "hint", "agentguidance", "actionablenextstep")
	for _, key := range []string{"details", "data", "retry", "innererror", "metadata", "headers", "additionaldata"} {
		for _, item := range asList(o[key]) {
			readDetail(asObject(item), &e)
		}
	}
	e.causes = append(e.causes, upstreamCauses(o, maxEnvelopeNest)...)
	readHints(o, &e)
	return e
}

// readStatus reads the HTTP status of the answer that o passes on, with its headers.
func readStatus(o object, e *evidence) {
	read := func(holder object, keys ...string) {
		for _, key := range keys {
			if n, ok := asInteger(holder[key]); ok && isErrorStatus(n) {
				e.setNumber(n)
			}
		}
	}
	// The SDKs of AWS and axios keep both a level down. A bare "status" in metadata
	// is not read, since many APIs let the caller put anything there.
	response, metadata, fromBoto := asObject(o["response"]), asObject(o["metadata"]), asObject(o["responsemetadata"])
	read(o, "status", "statuscode", "httpstatus", "httpstatuscode", "httpcode")
	read(response, "status", "statuscode")
	read(metadata, "httpstatuscode", "httpstatus", "statuscode")
	read(fromBoto, "httpstatuscode")
	holders := []object{o, response, metadata, fromBoto}
	for _, answer := range keptAnswers(o) {
		read(answer, "statuscode")
		holders = append(holders, answer)
	}
	for _, holder := range holders {
		if headers := asObject(holder.first("headers", "httpheaders", "responseheaders")); headers != nil {
			limits, _ := readLimitHeaders(headers, e.status)
			e.fill(limits)
		}
	}
}

// keptAnswers returns the HTTP answer as the errors of Elasticsearch, Stripe and
// hapi keep it. Their keys also hold what a tool has fetched or run. So a status
// that is not part of a whole answer may add doubt, but must not pass for a refusal.
func keptAnswers(o object) []object {
	var answers []object
	for _, key := range []string{"meta", "raw", "output"} {
		answer := asObject(o[key])
		status, _ := asInteger(answer["statuscode"])
		// A cloud function returns a status and headers too, as the output of a run.
		isWhole := answer["headers"] != nil && key != "output"
		fromHapi := o["isboom"] != nil
		if isWhole || fromHapi || isFaultStatus(int(status)) {
			answers = append(answers, answer)
		}
	}
	return answers
}

// readNames reads the code of o, and the kinds beside it.
func (t *table) readNames(o object, e *evidence) {
	for _, key := range []string{"errorcode", "code", "errcode", "codename", "errorkind"} {
		n, numeric := asInteger(o[key])
		switch code := asString(o[key]); {
		case numeric:
			e.setNumber(n)
		case !isRealCode(code):
		case e.code == "":
			e.code = code
		default:
			e.kinds = append(e.kinds, code)
		}
	}
	for _, key := range []string{
		"error", "reason", "errortype", "type", "status", "operationstatus", "kind", "errorcategory", "category", "class",
	} {
		switch name := t.nameUnder(key, o); {
		case name == "":
		case key == "error" && e.code == "" && !isWord(name):
			e.code = name
		default:
			e.kinds = append(e.kinds, name)
		}
	}
	// AWS's JavaScript SDK puts the code in "name", beside "$metadata".
	name := o.text("name")
	fromAWS := o["metadata"] != nil && !isWord(name)
	namesError := fromAWS || isExceptionName(name)
	if namesError && isCode(name) && t.knows(name) {
		e.kinds = append(e.kinds, name)
	}
}

// nameUnder returns the value of a key that holds other things too, if it looks
// like a code.
func (t *table) nameUnder(key string, o object) string {
	name := asString(o[key])
	if key == "type" {
		// Problem details give a URL as the type, and AWS a qualified name.
		name = name[strings.LastIndexAny(name, "/#")+1:]
	}
	holdsOnlyErrors := key == "error" || strings.HasSuffix(key, "category")
	looksLikeCode := strings.Contains(name, "_") || isExceptionName(name)
	rule, known := t.find(clip(name, maxCodeBytes))
	// These would cause a resend, but are as likely the status of a seat, or the reason that a
	// call went unanswered.
	isEveryday := isWord(name) && !rule.custom && slices.Contains([]string{"busy", "unavailable", "timeout"}, fold(name))
	return when((known || looksLikeCode) && (holdsOnlyErrors || !isEveryday) && isRealCode(name), name)
}

func isExceptionName(name string) bool {
	return strings.HasSuffix(name, "Error") || strings.HasSuffix(name, "Exception")
}

// isWord reports whether name could be a word in a sentence.
func isWord(name string) bool {
	return len(name) > 0 && strings.Trim(name[1:], "abcdefghijklmnopqrstuvwxyz") == ""
}
