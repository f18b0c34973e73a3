package classify_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/mcpretry/mcpretry/classify"
)

// eachWording calls check with each text in testdata/wording.txt and its heading.
func eachWording(t *testing.T, check func(text, want string)) {
	t.Helper()
	file, err := os.ReadFile("testdata/wording.txt")
	if err != nil {
		t.Fatal(err)
	}
	var want string
	for line := range strings.Lines(string(file)) {
		switch line = strings.TrimSpace(line); line {
		case "[retry]", "[retry may-have-run]", "[stop]", "[stop may-have-run]", "[fix]":
			want = strings.Trim(line, "[]")
		default:
			if line != "" && !strings.HasPrefix(line, "//") {
				check(strings.NewReplacer(`\n`, "\n", `\t`, "\t").Replace(line), want)
			}
		}
	}
}

func classAndDoubt(v classify.Verdict) string {
	return brief(classify.Verdict{Class: v.Class, MayHaveRun: v.MayHaveRun})
}

func TestWordingOfClientsAndDrivers(t *testing.T) {
	var rules classify.Rules
	eachWording(t, func(text, want string) {
		texts := []string{text}
		if !strings.Contains(text, "jsonrpc") && !strings.HasPrefix(text, "MCP error") {
			inJSON, _ := json.Marshal(map[string]any{"success": false, "error": text}) // a map of strings cannot fail
			texts = append(texts, string(inJSON), "Error: Failed to run the tool: "+text, "### Error\n"+text)
		}
		for _, text := range texts {
			v := rules.Classify(failedText(text))
			if got := classAndDoubt(v); got != want {
				t.Errorf("%q: got %s, want %s (%s)", text, brief(v), want, v.Explain())
			}
		}
		check(t, nil, unflaggedText(text), "success")
	})
}

func TestWordingNeverClearsDoubt(t *testing.T) {
	prose := newRules(t, classify.Preset("prose"))
	stated := newRules(t, classify.Preset("codes-only"))
	eachWording(t, func(text, _ string) {
		for _, number := range []int64{-32603, -32000} {
			response := rpcError(number, text, "")
			if stated.Classify(response).MayHaveRun && !prose.Classify(response).MayHaveRun {
				t.Errorf("%q cleared the doubt of %d", text, number)
			}
		}
	})
}

func TestWordingBesideStatedEvidence(t *testing.T) {
	checkTexts(t, nil, map[string]string{
		// A specific code is not argued with.
		`{"code":"bad_input","message":"Request failed with status code 503"}`: "fix bad_input",
		`{"code":"wait_busy","message":"Timed out waiting for a slot"}`:        "retry wait_busy 1s throttle",
		// A broad one can be stopped or put in doubt.
		`{"code":"rate_limited","message":"Monthly quota exceeded"}`:      "stop rate_limited inferred",
		`{"code":"rate_limited","message":"Quota exceeded; retry in 9s"}`: "retry rate_limited 9s throttle",
		`{"code":"rate_limited","message":"Upstream answered 504"}`:       "retry rate_limited may-have-run throttle",
		`{"code":"INVALID_AUTHENTICATION"}`:                               "stop INVALID_AUTHENTICATION inferred",
		"MCP error -32602: Create failed: 500 Internal Server Error":      "fix -32602 may-have-run",
		// A status yields to its body.
		`HTTP error 409: Conflict - {"code":"idempotency_in_progress"}`: "retry idempotency_in_progress in-flight inferred",
		`HTTP error 429: {"code":"rate_limited"}`:                       "retry http_429 throttle",
		`{"status":403,"message":"API rate limit exceeded"}`:            "retry rate_limited throttle inferred",
		// A key that is in use is never a call to repair.
		"409 Conflict: A call with this Idempotency-Key is still being processed": "retry idempotency_in_progress in-flight inferred",
		"Another in-progress call has this idempotency key":                       "retry idempotency_in_progress in-flight inferred",
		"Fire failed: IdempotencyAlreadyInProgressError":                          "retry idempotency_in_progress in-flight inferred",
		"Duplicate request: the first is still in flight":                         "retry idempotency_in_progress in-flight inferred",
		"Conflict: the idempotency key is in use":                                 "retry Conflict in-flight inferred",
		`{"status":422,"message":"The idempotency key is in use"}`:                "retry idempotency_in_progress in-flight inferred",
		`{"type":"idempotency_error","message":"The idempotency key is in use"}`:  "stop idempotency_error may-have-run",
		"409 Conflict: a firing is in progress":                                   "fix http_409 inferred",
		"The idempotency key is too long":                                         "fix",
		// An unknown code is reported, and the wording decides.
		`{"code":"kiln_cracked","message":"HTTP 429"}`:                   "retry kiln_cracked throttle inferred",
		`{"code":"kiln_cracked","message":"HTTP 429","retryable":false}`: "stop kiln_cracked inferred",
		"MCP error -32603: Kiln API error (429)":                         "retry http_429 -32603 may-have-run throttle inferred",
		"MCP error -32603: Kiln API error (404)":                         "fix http_404 -32603 may-have-run inferred",
		"Query failed: MCP error -32603: syntax error near FORM":         "fix invalid_input may-have-run inferred",
		"Query failed: MCP error -32603: too many connections":           "retry transient_error may-have-run inferred",
		"MCP error -32603: Internal error":                               "stop -32603 may-have-run",
	})
}

func TestWaitsInWording(t *testing.T) {
	checkTexts(t, nil, map[string]string{
		"Too many requests. Try again in 1m 30s.":    "retry rate_limited 1m30s throttle inferred",
		"Too many requests (Retry-After: 7)":         "retry rate_limited 7s throttle inferred",
		"A wait of 12 seconds is required":           "retry rate_limited 12s throttle inferred",
		"Too many requests. Wait 250 milliseconds.":  "retry rate_limited 250ms throttle inferred",
		"Too many requests; resets in 2 days":        "retry rate_limited 48h0m0s throttle inferred",
		"Too many requests; retry after 2030-01-01":  "retry rate_limited throttle inferred",
		`API error 429: {"retry_after_ms":1500}`:     "retry http_429 1.5s throttle inferred",
		"Upgrade your plan, or retry after 14s":      "retry rate_limited 14s throttle inferred",
		"Quota exceeded. Try again in 9 hours.":      "stop quota_exceeded inferred",
		`{"code":"busy","message":"Retry in 4 sec"}`: "retry busy 4s throttle",
	})
}

func TestUsersRulesDecideInferredCodes(t *testing.T) {
	rules := newRules(t, ruleFile("codes: {429: stop, kiln_hot: retry-same-call, timeout: fix-and-retry}"))
	checkTexts(t, rules, map[string]string{
		"Request failed with status code 429":    "stop http_429 inferred",
		"API error 429: rate limit exceeded":     "stop http_429 inferred",
		"Could not fire the pots: KILN_HOT":      "retry kiln_hot inferred",
		`API error 400: {"code":"KilnHot"}`:      "retry kiln_hot inferred",
		"Could not fire the pots: it timed out.": "fix timeout inferred",
	})
}

func TestPresetsSayWhatWordingCountsFor(t *testing.T) {
	prose, codesOnly := classify.Preset("prose"), classify.Preset("codes-only")
	response := failedText("Too many requests")
	response.Tool = "fire"
	check(t, nil, response, "retry rate_limited throttle inferred")
	check(t, newRules(t, codesOnly, prose), response, "retry rate_limited throttle")
	check(t, newRules(t, prose, codesOnly), response, "fix")
	check(t, newRules(t, classify.ForTool("fire", codesOnly), prose), response, "fix")
	check(t, newRules(t, classify.ForTool("glaze", codesOnly), classify.ForTool("fire"), prose), response, "retry rate_limited throttle")
}

func TestEchoOfTheArgumentsIsNoEvidence(t *testing.T) {
	const line = "Request failed with status code 503"
	type search struct {
		Terms []string `json:"terms"`
	}
	long := line + " whenever the kiln is fired twice in a day"
	for _, test := range []struct {
		arguments  any
		text, want string
	}{
		{nil, "Search failed: " + line, "retry http_503 may-have-run inferred"},
		{map[string]any{"q": line}, "Search failed: " + line, "fix"},
		{search{[]string{"a", line}}, "Search failed: " + line, "fix"},
		{json.RawMessage(`{"a":{"b":"` + line + `"}}`), `{"error":"Search failed: ` + line + `"}`, "fix"},
		{map[string]any{"q": long}, "Search failed: " + long[:50] + "…", "fix"},
		{map[string]any{"order": 503}, "Could not cancel the order: 503", "fix"},
		{map[string]any{"name": "RATE_LIMITED"}, "RATE_LIMITED: no kiln has that name", "fix"},
		{map[string]any{"q": `{"code":"busy"}`}, `{"code":"busy"}`, "fix"},
		{make(chan int), line, "retry http_503 may-have-run inferred"},

		// What follows a complaint may be a stored title, which is in no argument.
		{map[string]any{"id": "k1"}, "Kiln not found: " + line, "fix not_found inferred"},
		{map[string]any{"id": "k1"}, "Invalid kiln: read ECONNRESET", "fix"},
		{map[string]any{"id": line}, "Kiln not found: " + line, "fix not_found inferred"},
		{map[string]any{"id": "ECONNRESET"}, "Invalid kiln: ECONNRESET", "fix"},
		{map[string]any{"q": "socket hang up"}, "No results found: socket hang up", "fix"},
		{map[string]any{"id": "k1"}, "Invalid status: 500", "fix"},
		{map[string]any{"id": "k1"}, "Invalid state: timed out", "fix"},
		{map[string]any{"id": "k1"}, "Unknown kiln. Known: 502 Bad Gateway", "fix"},
		{map[string]any{"id": "k1"}, "Allowed values: ECONNRESET, EPIPE", "fix"},
		{nil, "Kiln not found: " + line, "fix not_found inferred"},

		// A real fault is not hidden by arguments that happen to resemble it.
		{map[string]any{"amount": 503, "note": "failed"}, line, "retry http_503 may-have-run inferred"},
		{map[string]any{"body": "We keep seeing: " + long}, line, "retry http_503 may-have-run inferred"},
		{map[string]any{"q": "timed out"}, "Search for timed out failed: socket hang up", "retry network_error may-have-run inferred"},
	} {
		t.Run(test.text, func(t *testing.T) {
			response := failedText(test.text)
			response.Arguments = test.arguments
			check(t, nil, response, test.want)
		})
	}
}

func TestNoWordOfATextBecomesACodeWithoutARule(t *testing.T) {
	for _, text := range []string{
		"JANE_DOE: not found", "[jane_doe] not found", "JANE_DOE", "Error: JANE_DOE[name]: too many requests",
		"Lookup failed: jane_doe_not_found", `API error 429: {"code":"jane_doe"}`, "Failed: JaneDoeTimeoutError: no",
	} {
		v := new(classify.Rules).Classify(failedText(text))
		if shown := v.String() + v.Rule() + v.Explain(); strings.Contains(strings.ToLower(shown), "jane") {
			t.Errorf("%q shows as %q", text, shown)
		}
		if v.Message() != text {
			t.Errorf("%q has the message %q", text, v.Message())
		}
	}
	rules := newRules(t, classify.Codes{"jane_doe": {Class: classify.Stop}})
	check(t, rules, failedText("JANE_DOE: not found"), "stop JANE_DOE")
}

func TestVerdictNamesItsRule(t *testing.T) {
	rules := newRules(t, ruleFile("patterns: [{match: ^hot, class: stop}]"))
	for text, want := range map[string]string{
		`{"code":"WaitBusy"}`:                      "wait_busy",
		`{"code":"kiln_not_found"}`:                "*_not_found",
		`{"code":"kiln_cracked","retryable":true}`: "server_hint",
		`{"code":"kiln_cracked"}`:                  "",
		"Kiln API error: 502":                      "http_502",
		"MCP error -32602: no":                     "-32602",
		"MCP error -32000: no":                     "",
		"hot":                                      "rules.yaml:1",
		"The kiln is small.":                       "",
	} {
		if got := rules.Classify(failedText(text)).Rule(); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
