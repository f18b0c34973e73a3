package classify_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/mcpretry/mcpretry/classify"
)

func TestVerdictShowsNothingOfThePayload(t *testing.T) {
	v := check(t, nil, rpcError(-32000, "planted", `{"adcp_error":{"code":"BUDGET_TOO_LOW","message":"planted",
		"field":"planted","suggestion":"planted","details":{"planted":1}}}`), "fix BUDGET_TOO_LOW -32000")
	type holder struct {
		Exported classify.Verdict
		hidden   classify.Verdict
	}
	var shown bytes.Buffer
	for _, value := range []any{v, &v, holder{v, v}, &holder{v, v}, v.Explain()} {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d", "%t"} {
			fmt.Fprintf(&shown, verb, value)
		}
		if err := json.NewEncoder(&shown).Encode(value); err != nil {
			t.Fatal(err)
		}
		slog.New(slog.NewTextHandler(&shown, nil)).Info("", "v", value)
		slog.New(slog.NewJSONHandler(&shown, nil)).Info("", "v", value)
	}
	if strings.Contains(shown.String(), "planted") {
		t.Errorf("the payload shows in %s", &shown)
	}
	if want := `"v":{"class":"fix-and-retry","code":"BUDGET_TOO_LOW","rpc_code":-32000}`; !strings.Contains(shown.String(), want) {
		t.Errorf("no log record has %s", want)
	}
}

func TestServersWords(t *testing.T) {
	for _, test := range []struct {
		response classify.Response
		want     [3]string // message, field, suggestion
	}{
		{failedText(`{"error":{"code":"x_y","message":"m","param":"f","hint":"s"}}`), [3]string{"m", "f", "s"}},
		{failedText("BUDGET_TOO_LOW[packages[0].budget]: m"), [3]string{"m", "packages[0].budget"}},
		{failedText("one", "two"), [3]string{"one\ntwo"}},
		{rpcError(-32602, "m", `{"uri":"u"}`), [3]string{"m"}},
		{classify.Response{Status: 502, Body: []byte("<p>m</p>\n")}, [3]string{"<p>m</p>"}},
		{unflaggedText("fine"), [3]string{}},
	} {
		v := new(classify.Rules).Classify(test.response)
		if got := [3]string{v.Message(), v.Field(), v.Suggestion()}; got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}

func TestClassAsText(t *testing.T) {
	for class := range classify.Stop + 1 {
		text, err := class.MarshalText()
		back := classify.Stop + 1
		if err != nil || back.UnmarshalText(bytes.ToUpper(text)) != nil || back != class {
			t.Errorf("%v became %q, then %v (%v)", class, text, back, err)
		}
	}
	if _, err := (classify.Stop + 1).MarshalText(); err == nil {
		t.Error("encoded a class that does not exist")
	}
	if err := new(classify.Class).UnmarshalText([]byte("retry")); err == nil {
		t.Error("decoded a class that does not exist")
	}
}

func TestCodeShowsNoArgument(t *testing.T) {
	rules := newRules(t, ruleFile(`patterns: [{match: '^No (\w+)', class: stop, code: $1}]`))
	arguments := map[string]any{"coupon": "Spring_Sale", "pin": 4821, "note": "for jane_doe", "kind": "card", "state": "not_found"}
	for text, want := range map[string]string{
		`{"error":"Spring_Sale"}`:               "fix",
		`{"code":"SPRING-SALE","status":404}`:   "fix http_404",
		`{"code":"spring_sale_not_found"}`:      "fix not_found",
		`{"adcp_error":{"code":"Spring_Sale"}}`: "stop",
		`{"code":4821}`:                         "fix",
		`{"type":"jane_doe"}`:                   "fix",
		"No Spring_Sale today":                  "stop",
		`{"code":"card_cracked"}`:               "fix card_cracked",
		`{"code":"not_found"}`:                  "fix not_found",
	} {
		t.Run(text, func(t *testing.T) {
			response := failedText(text)
			response.Arguments = arguments
			check(t, rules, response, want)
		})
	}
}
