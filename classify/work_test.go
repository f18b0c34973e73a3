package classify_test

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/mcpretry/mcpretry/classify"
)

// everywhere returns a failure's JSON in each place where servers put it.
func everywhere(reply string) map[string]classify.Response {
	return map[string]classify.Response{
		"structuredContent": failedWith(json.RawMessage(reply)),
		"text":              failedText(reply),
		"error.data":        rpcError(-32029, "Later.", reply),
		"HTTP body":         {Status: http.StatusTooManyRequests, Body: []byte(reply)},
		"after a status":    failedText("HTTP error 429: " + reply),
		"after a label":     failedText("Could not fire the pots: Kiln API error (429): " + reply),
		"in a string":       failedText(`{"status":429,"body":` + strconv.Quote(reply) + `}`),
		"second text":       failedText("rate_limited", reply),
	}
}

func TestReplyThatShowsWorkIsNoRefusal(t *testing.T) {
	const slow = `"error":{"code":"rate_limited"}`
	vouching := newRules(t, classify.Codes{"rate_limited": {Class: classify.RetrySameCall}}, classify.Preset("codes-only"))
	for _, reply := range []string{
		`{"data":{"fire":{"pots":2},"glaze":null},"errors":[{"extensions":{"code":"THROTTLED"}}]}`,
		`{"data":{"fire":false},"errors":[{"type":"RATE_LIMITED"}]}`,
		`{"errors":[{"path":["fire","pots",0],"extensions":{"code":"THROTTLED"}}]}`,
		`{"Successful":[{"Id":"1"}],"Failed":[{"Id":"2","Code":"Throttling"}]}`,
		`{"UnprocessedItems":{"pots":[{"PutRequest":{}}]}}`,
		`{"errors":true,"items":[{"index":{"status":429,"error":{}}},{"index":{"status":201}}]}`,
		`[{"id":"p1"},{` + slow + `}]`,
		`{` + slow + `,"nInserted":3}`,
		`{` + slow + `,"success_count":1,"failure_count":4}`,
		`{` + slow + `,"sent":["ann"]}`,
		`{` + slow + `,"partial":true}`,
		`{` + slow + `,"results":[{"pot":"a"}]}`,
		`{` + slow + `,"pots":[{"status":"created"},{"status":"failed"}]}`,
		`{` + slow + `,"firing":{"id":"f1"}}`,
		`{` + slow + `,"message_ids":["m1"]}`,
		`{` + slow + `,"steps":[{"name":"load"},{"name":"fire","raw":{"statusCode":429}}]}`,
		`{"error":{"code":"rate_limited","details":{"progress":{"rowsWritten":12}}}}`,
		`{"message":"No.","history":["loaded"],"meta":{"statusCode":429,"headers":{}}}`,
		`{` + slow + `,"failed_step":3}`,
		`{` + slow + `,"result":{"pots":2}}`,
		`{"adcp_error":{"code":"RATE_LIMITED"},"created":[{"id":"c1"}]}`,
	} {
		for where, response := range everywhere(reply) {
			for _, rules := range []*classify.Rules{nil, vouching} {
				if v := rules.Classify(response); !v.MayHaveRun {
					t.Errorf("%s, %s: got %s", reply, where, brief(v))
				}
			}
		}
	}
}

func TestReplyWithErrorsAloneIsARefusal(t *testing.T) {
	const slow = `"error":{"code":"rate_limited"}`
	for _, reply := range []string{
		`{"errors":[{"extensions":{"code":"THROTTLED"}}],"extensions":{"cost":{"requestedQueryCost":9}}}`,
		`{"data":null,"errors":[{"type":"RATE_LIMITED","path":["fire"]}]}`,
		`{"data":{"fire":null},"errors":[{"type":"RATE_LIMITED","path":["fire"]}]}`,
		`{"Deleted":[],"Errors":[{"Key":"a","Code":"SlowDown"}]}`,
		`{` + slow + `,"updated":0,"partial":false,"results":[],"UnprocessedItems":{}}`,
		`{` + slow + `,"results":[{"id":"a",` + slow + `},{"id":"b","status":429}]}`,
		`{` + slow + `,"data":{"retry_after":2,"request_id":"r1"},"meta":{"id":"m1"}}`,
		`{` + slow + `,"created":1767225600,"consent":true,"not_sent":["ann"],"failed_ids":["a"]}`,
		`{` + slow + `,"rate_limit":{"accepted":60},"policies":[{"name":"burst"}]}`,
		`{` + slow + `,"input":{"items":[{"id":"p1"}]},"kiln":{"id":"k1"}}`,
		`{"code":"rate_limited","id":"e1","message":"Slow down."}`,
	} {
		for where, response := range everywhere(reply) {
			response.Arguments = map[string]any{"kiln": "k1"}
			if v := new(classify.Rules).Classify(response); v.MayHaveRun || v.Class != classify.RetrySameCall {
				t.Errorf("%s, %s: got %s", reply, where, brief(v))
			}
		}
	}
	checkTexts(t, nil, map[string]string{
		`{"code":"busy","message":"Limit exceeded. Try again later."}`: "retry busy throttle",
		`{"order":{"id":"o1"},"items":[{"error":"Not found"}]}`:        "fix not_found may-have-run inferred",
		`{"code":"already_exists","existing":{"id":"k1"}}`:             "fix already_exists",
		`{"errors":[{"code":"invalid_type","path":["kiln","id"]}]}`:    "fix invalid_type",
	})
}

func TestThrottleBesideWhatNoRefusalHoldsResendsNoWrite(t *testing.T) {
	const slow = `{"error":"rate_limited",`
	checkTexts(t, nil, map[string]string{
		slow + `"glazed":12}`:                            "retry rate_limited may-have-run throttle",
		slow + `"invited":["ann"]}`:                      "retry rate_limited may-have-run throttle",
		slow + `"total":100}`:                            "retry rate_limited throttle inferred",
		slow + `"pot_id":"p1"}`:                          "retry rate_limited throttle inferred",
		slow + `"failed_step":"glaze"}`:                  "retry rate_limited throttle inferred",
		`{"errors":[{"index":7,"code":"rate_limited"}]}`: "retry rate_limited throttle inferred",
		"RATE_LIMITED: batch 4 of 10 failed":             "retry RATE_LIMITED throttle inferred",

		slow + `"limit":60,"used":60,"remaining":0,"window_seconds":60}`:         "retry rate_limited throttle",
		slow + `"request_id":"r1","project_id":"p1","bucket":{"size":5}}`:        "retry rate_limited throttle",
		slow + `"suggested_actions":["wait"],"consumedPoints":11,"HostId":"h1"}`: "retry rate_limited throttle",
		slow + `"advice":["Wait a while."],"recovery_steps":["wait"]}`:           "retry rate_limited throttle",
		"RATE_LIMITED: used 29500/30000 in attempt 2/3, until 12/31/2026":        "retry RATE_LIMITED throttle",
		"RATE_LIMITED: 60 of 60 requests used":                                   "retry RATE_LIMITED throttle",
		`{"error":"invalid_input","supported":["red"]}`:                          "fix invalid_input",
	})
}

func TestCodeAboutTheReplyComesAfterTheWork(t *testing.T) {
	for code, want := range map[string]bool{
		"result_too_large": true, "OutputSizeExceeded": true, "MALFORMED_REPLY": true, "missing_output": true,
		"Runtime.MarshalError": true, "response_validation_failed": true, "InvalidResponseError": true,
		"request_too_large": false, "invalid_response_format": false, "invalid_output_path": false, "UnmarshalError": false,
	} {
		v := newRules(t, classify.Preset("codes-only")).Classify(failedWith(map[string]any{"code": code, "status": 400}))
		if v.MayHaveRun != want {
			t.Errorf("%s: got %s", code, brief(v))
		}
	}
}

func TestBodyThatIsCutOffIsNoRefusal(t *testing.T) {
	body := `{"Errors":[` + strings.Repeat(`{"Code":"SlowDown"},`, 300)
	check(t, nil, classify.Response{Status: http.StatusTooManyRequests, Body: []byte(body)}, "retry http_429 may-have-run throttle")
}

// besideRefusals returns a text alone, and beside codes that are otherwise refusals.
func besideRefusals(text string) []classify.Response {
	return []classify.Response{
		failedText(text),
		failedText("RATE_LIMITED: " + text),
		failedText("Invalid state. " + text),
		failedWith(map[string]any{"code": "wait_busy", "message": text}),
		failedWith(map[string]any{"error": map[string]any{"code": "bad_input"}, "note": text}),
		rpcError(-32602, text, ""),
		{Status: http.StatusTooManyRequests, Body: []byte(text)},
	}
}

func TestWordsThatLeaveTheOutcomeOpen(t *testing.T) {
	for _, text := range []string{
		"The firing may or may not have begun.",
		"Your card might already have been charged.",
		"The message may not have been delivered.",
		"The transfer could still go through.",
		"It may have gone through anyway.",
		"The row may have been deleted before the link dropped.",
		"The order was probably placed.",
		"It is possible that the email was sent.",
		"The ticket might have been reopened.",
		"Firing state: unknown",
		"Outcome unknown.",
		"The status of the refund is unclear.",
		"The result could not be determined.",
		"Transaction left in an indeterminate state",
		"We don't know whether the booking was made.",
		"It is unclear if the change took effect.",
		"There is no way to tell, from here, if it worked.",
		"Unable to verify that the payment succeeded.",
		"Could not confirm delivery.",
		"Whether it ran is not known.",
		"The bank never confirmed.",
		"No acknowledgement was received from the broker.",
		"Retrying now could create a duplicate.",
		"Check whether the invoice was created before you try again.",
		"Do not retry blindly.",
		"Sent 3 of 5 messages.",
		"2 rows inserted, 7 left.",
		"The order was created, but no receipt went out.",
		"Created firing 17.",
		"Payment captured.",
		"Some changes were applied.",
	} {
		for _, response := range besideRefusals(text) {
			if v := new(classify.Rules).Classify(response); !v.MayHaveRun {
				t.Errorf("%q: got %s (%s)", text, brief(v), v.Explain())
			}
		}
	}
	checkTexts(t, nil, map[string]string{
		"Nobody can say: the outcome is unknown.": "retry outcome_unknown may-have-run inferred",
		`{"code":"UNKNOWN_OUTCOME"}`:              "retry UNKNOWN_OUTCOME may-have-run inferred",
		`{"code":"busy","outcome":"unknown"}`:     "retry busy may-have-run throttle",
		`{"code":"busy","mayHaveSucceeded":true}`: "retry busy may-have-run throttle",
	})
}

func TestWordsThatOnlyResembleDoubt(t *testing.T) {
	const title = "The parcel may have been delivered"
	for _, text := range []string{
		"No such page. It may have been deleted or moved.",
		"The page may have been updated by someone else.",
		"You may have sent too many requests.",
		"The message could not be sent.",
		"The message was not sent, but nothing is lost.",
		"Nothing was charged, but the limit stands.",
		"0 of 5 messages sent.",
		"Unknown status: glazed",
		"Could not determine the kiln's size.",
		"Check the name before retrying.",
		"The address is not confirmed.",
		"Retrying will not create a duplicate.",
		`No note says "the outcome is unknown".`,
		"Cannot file " + title,
	} {
		for _, response := range besideRefusals(text) {
			response.Arguments = map[string]any{"title": title}
			if v := new(classify.Rules).Classify(response); v.MayHaveRun {
				t.Errorf("%q: got %s (%s)", text, brief(v), v.Explain())
			}
		}
	}
}
