package classify

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mcpretry/mcpretry/internal/words"
)

// This file answers what an object is, by its keys and by what it says of itself.

var (
	goodStates = words.Set("ok success succeeded successful done complete completed created updated deleted sent delivered")
	// These say that the call was taken, though its work may be unfinished or have had a setback.
	takenStates  = words.Set("accepted queued pending scheduled running open active resolved partial completedwitherrors")
	failedStates = words.Set("error failed failure fail")
	// The entry of an item in a batch can also say that it was never tried.
	untriedStates = words.Set("rejected skipped throttled ratelimited")

	// errorFields are the keys that come with an error, apart from those that say
	// so themselves. None of them holds what a call made.
	errorFields = words.Set(`ok success successful succeeded status statuscode statustext httpstatus object type code
		name title message messages msg detail details description reason cause category kind severity instance field fields
		param hint hints help suggestion suggestions solution troubleshooting nextsteps documentationurl docsurl moreinfo
		connecturl needed provided warning warnings stack stacktrace traceback exception meta metadata responsemetadata raw
		extensions context requestid traceid correlationid timestamp tool toolname operation action method endpoint path
		url config duration durationms elapsed elapsedms executiontime region errmsg errcode`)
)

func isErrorField(key string) bool {
	return errorFields[key] || strings.Contains(key, "error") || strings.Contains(key, "retry")
}

// data returns the values of o that hold something and are no part of an error.
func (o object) data() []any {
	var values []any
	for key, value := range o {
		if !isErrorField(key) && !isEmpty(value) {
			values = append(values, value)
		}
	}
	return values
}

// isEmpty reports whether v holds nothing, like the data of a GraphQL mutation that failed.
func isEmpty(v any) bool {
	members := asMap(v)
	for _, member := range members {
		if member != nil {
			return false
		}
	}
	return members != nil || isBlank(plain(v))
}

// state returns the word in which o says how it went.
func (o object) state() string { return o.word("status", "state", "result", "outcome") }

// successFlag returns the key of the flag in which o says whether it succeeded, if it has that value.
func (o object) successFlag(value bool) string {
	for _, key := range []string{"ok", "success", "successful", "succeeded"} {
		if flag := scalar(o[key]); flag == value || value && flag == "true" {
			return key
		}
	}
	return ""
}

// saysSucceeded reports whether o says in so many words that it succeeded.
func (o object) saysSucceeded() bool {
	status, _ := asInteger(cmp.Or(scalar(o["status"]), scalar(o["statuscode"])))
	return status/100 == 2 || o.successFlag(true) != "" || goodStates[o.state()]
}

// saysAccepted reports whether o says in any way that the call did not fail.
func (o object) saysAccepted() bool {
	isOK := asText(o["code"]) == "200" && !o.has("type") // Meta has an error of that number
	return o.saysSucceeded() || takenStates[o.state()] || isOK || scalar(o["iserror"]) == false
}

func (o object) hasErrorStatus() bool {
	return slices.ContainsFunc([]string{"status", "statuscode", "code", "error"}, func(key string) bool {
		n, _ := asInteger(o[key])
		return isErrorStatus(n)
	})
}

// holdsError reports whether o is an error, or the entry of an item that failed.
func (o object) holdsError() bool {
	// A bulk API puts each item under the name of its action.
	if data := o.data(); len(o) == 1 && len(data) == 1 && asObject(data[0])["error"] != nil {
		return true
	}
	hasError := o.first("error", "errors", "err", "errorcode", "errormessage", "adcperror") != nil
	hasCode := o.word("code") != "" && !goodStates[o.word("code")]
	saysSo := o.successFlag(false) != "" || failedStates[o.state()] || untriedStates[o.state()]
	return hasError || hasCode || saysSo || o.hasErrorStatus()
}

// failedItems returns the entries of a batch's results that hold an error.
func (o object) failedItems() (failed []object) {
	for _, item := range asList(o.first("failed", "failures", "results", "items")) {
		if entry := asObject(item); entry.holdsError() {
			failed = append(failed, entry)
		}
	}
	return failed
}

func (o object) isWarning() bool {
	return slices.Contains([]string{"warning", "info"}, o.word("severity", "level"))
}
