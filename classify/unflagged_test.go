package classify_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
)

// writeResults returns a write's text as the SDKs return it.
func writeResults(text string, arguments any) []classify.Response {
	bare, wrapped := unflaggedText(text), unflaggedText(text)
	wrapped.Result.StructuredContent = map[string]any{"result": text}
	responses := []classify.Response{bare, wrapped}
	if json.Valid([]byte(text)) {
		structured := unflaggedText(text)
		structured.Result.StructuredContent = json.RawMessage(text)
		responses = append(responses, structured)
	}
	for i := range responses {
		responses[i].Tool, responses[i].Write, responses[i].Arguments = "create_card", true, arguments
	}
	return responses
}

func TestWriteThatIsNothingButAnErrorHasFailed(t *testing.T) {
	trusting, preset := newRules(t, classify.Preset("prose")), newRules(t, classify.Preset("unflagged"))
	for text, want := range map[string]string{
		`{"object":"error","status":403,"code":"restricted_resource"}`: "stop restricted_resource",
		`{"ok":false,"error":"ratelimited"}`:                           "retry ratelimited throttle",
		`{"success":false,"error":"The kiln is small.","kiln":"k1"}`:   "fix",
		`{"error":"Not found","kiln":"k1"}`:                            "fix not_found",
		`{"result":{"code":"XX000","hint":null,"message":"No."}}`:      "stop XX000 may-have-run",
		`{"success":false}`:                                                "fix",
		`{"error":true,"message":"Bad gateway"}`:                           "retry bad_gateway may-have-run",
		`{"error":{"code":"card_declined","message":"No."}}`:               "stop card_declined",
		`{"error":"That kiln could not be read.","data":null}`:             "fix",
		`{"status":"error","message":"socket hang up","tool":"fire"}`:      "retry network_error may-have-run",
		`{"statusCode":502,"message":"No."}`:                               "retry http_502 may-have-run",
		`{"code":"rate_limited","message":"No."}`:                          "retry rate_limited throttle",
		`{"message":"Failed to fire the kiln: no"}`:                        "fix",
		`{"data":{"fire":null},"errors":[{"type":"FORBIDDEN"}]}`:           "stop FORBIDDEN",
		`{"response":{"error":"No.","error_code":"AccessDenied"}}`:         "stop AccessDenied",
		`[{"errorCode":"KILN_CRACKED","message":"No."}]`:                   "fix",
		`{"success":false,"error":"rate_limited","sent":["ann"],"of":"3"}`: "retry rate_limited may-have-run throttle",

		`{"success":false,"results":[{"error":"fetch failed"}]}`:                "retry network_error may-have-run",
		`{"success":false,"results":[{"id":"p1"},{"error":"Not found"}]}`:       "fix not_found may-have-run",
		"Error firing it: An error occurred while communicating with the kiln.": "retry network_error may-have-run",
		"Error: Kiln access forbidden.":                                         "stop permission_denied",

		"Kiln API error: boom":                                       "fix",
		"Upload failed: the name is too long":                        "fix",
		`{"error":"No.","status":400,"took":3}`:                      "fix http_400",
		"Error: 1146 (42S02): no":                                    "fix",
		"❌ Error: ":                                                  "fix",
		"Error: no":                                                  "fix",
		"Error: read ECONNRESET\n    at TCP.onRead":                  "retry ECONNRESET may-have-run",
		"Error: HTTP 502: <html>" + strings.Repeat("<p>x</p>", 1000): "retry http_502 may-have-run",
		`{"error":"Read timeout on endpoint URL: \"https://kiln.example/\""}`: "retry timeout may-have-run",
		`"Error: timed out"`:                            "retry timeout may-have-run",
		"❌ **Error**: Unauthorized":                     "stop unauthorized",
		"Error firing kiln k1: status code 429":         "retry http_429 throttle",
		"Failed to fire the kiln: it is too small":      "fix",
		"Could not fire the kiln: it is too small":      "fix",
		"An unexpected error occurred: boom":            "fix",
		"Kiln API error (401): no":                      "stop http_401",
		"Request failed with status code 500":           "retry http_500 may-have-run",
		"TypeError: fetch failed":                       "retry network_error may-have-run",
		"HTTP 503: later":                               "retry http_503 may-have-run",
		"Error: the pots may or may not have been made": "retry outcome_unknown may-have-run",
	} {
		t.Run(text, func(t *testing.T) {
			for i, response := range writeResults(text, map[string]any{"kiln": "k1"}) {
				if i == 0 {
					check(t, nil, response, want+" inferred")
				}
				if v := trusting.Classify(response); v.Class == classify.Success || !v.Inferred {
					t.Errorf("form %d: got %s", i, brief(v))
				}
				response.Write = false
				check(t, nil, response, "success")
				if i == 0 {
					check(t, preset, response, want+" inferred")
				}
			}
		})
	}
}

// checkWrites checks that each result in a file is a success, or that none is.
func checkWrites(t *testing.T, path string, wantSuccess bool) {
	t.Helper()
	file, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(file)) {
		if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "//") {
			continue
		}
		text, arguments, _ := strings.Cut(line, " <- ")
		for _, response := range writeResults(strings.ReplaceAll(text, `\n`, "\n"), json.RawMessage(arguments)) {
			if v := new(classify.Rules).Classify(response); (v.Class == classify.Success) != wantSuccess {
				t.Errorf("%s: got %s", line, brief(v))
				break
			}
		}
	}
}

func TestErrorsAsServersWordThemAreNoticed(t *testing.T) {
	checkWrites(t, "testdata/failures.txt", false)
}

func TestWriteThatOnlyLooksLikeAnErrorHasSucceeded(t *testing.T) {
	checkWrites(t, "testdata/successes.txt", true)
	for _, text := range []string{"", "Error: " + strings.Repeat("a long log\n", 500)} {
		check(t, nil, writeResults(text, nil)[0], "success")
	}
	withImage := writeResults("Error: no", nil)[0]
	withImage.Result.Content = append(withImage.Result.Content, &mcp.ImageContent{})
	check(t, nil, withImage, "success")
}

func BenchmarkSuccessOfAWrite(b *testing.B) {
	for name, text := range map[string]string{
		"sentence": "Fired twelve pots in kiln k1.",
		"record":   `{"id":"f1","kiln":"k1","pots":12,"state":"firing","started":"2030-01-01T00:00:00Z"}`,
		"50 kB":    `{"rows":[` + strings.Repeat(`{"a":"b"},`, 5000) + `0]}`,
		"10 MB":    `{"rows":[` + strings.Repeat(`{"a":"b"},`, 1<<20) + `0]}`,
	} {
		b.Run(name, func(b *testing.B) {
			var rules classify.Rules
			response := unflaggedText(text)
			response.Write = true
			b.ReportAllocs()
			for b.Loop() {
				rules.Classify(response)
			}
		})
	}
}
