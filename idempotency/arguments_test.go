package idempotency_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/mcpretry/mcpretry/idempotency"
)

func freeze(t testing.TB, text string) idempotency.Arguments {
	t.Helper()
	args, err := idempotency.Freeze(json.RawMessage(text))
	if err != nil {
		t.Fatal(err)
	}
	return args
}

func TestKeyAndWithKey(t *testing.T) {
	for _, test := range []struct{ text, key, withKey string }{
		{``, "", `{"k":"new"}`},
		{` null `, "", `{"k":"new"}`},
		{"{ \n }", "", `{"k":"new"}`},
		{`{"z":1e400,"a":"<&>"}`, "", `{"z":1e400,"a":"<&>","k":"new"}`},
		{`{"inner":{"k":"nested"}}`, "", `{"inner":{"k":"nested"},"k":"new"}`},
		{`{"k":"old","n":9007199254740993}`, "old", `{"k":"new","n":9007199254740993}`},
		{`{"\u006b":"escaped"}`, "escaped", `{"k":"new"}`},
		{`{"K":"other case"}`, "", `{"K":"other case","k":"new"}`},
		{`{"k":null}`, "", `{"k":"new"}`},
		{`{"k":7}`, "7", `{"k":"new"}`},
	} {
		args := freeze(t, test.text)
		if key, withKey := args.Key("k"), args.WithKey("k", "new"); key != test.key || string(withKey) != test.withKey {
			t.Errorf("%s: Key = %q, WithKey = %s; want %q, %s", test.text, key, withKey, test.key, test.withKey)
		}
	}
}

func TestFreezeIsASnapshot(t *testing.T) {
	raw := json.RawMessage(`{"a":1}`)
	args, _ := idempotency.Freeze(raw)
	raw[5] = '2'
	args.JSON()[5] = '3'
	if got := string(args.JSON()); got != `{"a":1}` {
		t.Errorf("JSON = %s", got)
	}
	if printed := fmt.Sprintf("%v %+v %#v", args, args, args); strings.Contains(printed, `"a"`) || strings.Contains(printed, "34 97") {
		t.Errorf("printing shows the payload: %s", printed)
	}
}

func TestFreezeNamesTheCause(t *testing.T) {
	cycle := map[string]any{}
	cycle["self"] = cycle
	for _, test := range []struct {
		value any
		kind  error
		says  string
	}{
		{[]int{1}, idempotency.ErrNotObject, "not an array"},
		{`{"a":1}`, idempotency.ErrNotObject, "not a string"},
		{true, idempotency.ErrNotObject, "not a boolean"},
		{json.RawMessage(`{"a":1} x`), idempotency.ErrNotObject, "not valid JSON"},
		{map[string]any{"a": math.NaN()}, idempotency.ErrNotEncodable, "float64"},
		{map[string]any{"a": func() {}}, idempotency.ErrNotEncodable, "func()"},
		{cycle, idempotency.ErrNotEncodable, "map[string]"},
	} {
		if _, err := idempotency.Freeze(test.value); !errors.Is(err, test.kind) || !strings.Contains(err.Error(), test.says) {
			t.Errorf("Freeze(%T) = %v; want %q", test.value, err, test.says)
		}
	}
}

func TestDigest(t *testing.T) {
	groups := [][]string{
		{``, `{}`, `{"k":"a key"}`},
		{`{"a":10,"b":{"x":"é","y":[0]}}`, `{ "b": {"y": [-0.0], "x": "\u00e9"}, "a": 1.0E+1 }`},
		{`{"a":0.10}`, `{"a":1e-1}`},
		{`{"a":-0.1}`},
		{`{"a":"0.1"}`},
		{`{"a":9007199254740992}`},
		{`{"a":9007199254740993}`},
		{`{"a":[1,2]}`},
		{`{"a":[2,1]}`},
		{`{"a":1e99999999999}`},
		{`{"a":{"k":"nested"}}`},
		{`{"a":{}}`},
	}
	groupOf := map[string]int{}
	for i, group := range groups {
		for _, text := range group {
			groupOf[freeze(t, text).Digest("tool", "k")] = i
		}
	}
	if len(groupOf) != len(groups) {
		t.Errorf("%d digests for %d distinct calls: %v", len(groupOf), len(groups), groupOf)
	}
	if _, same := groupOf[freeze(t, `{}`).Digest("other", "k")]; same {
		t.Error("two tools share a digest")
	}
}

// Journals hold digests, so this value must never change. It is the SHA-256 of
// ["charge",{"cents":42e2,"to":"é"}].
func TestDigestIsStable(t *testing.T) {
	const want = "4b893d4889f4c7050cfc73f6827bfbb6b5aaf97a79d9dddf8e25cdf9d3d96928"
	if got := freeze(t, `{"to":"é","cents":4200}`).Digest("charge", idempotency.KeyArgument); got != want {
		t.Errorf("Digest = %s; want %s", got, want)
	}
}

func FuzzWithKey(f *testing.F) {
	for _, seed := range []string{`{}`, `{"a":[1,{"k":2}]}`, `{"k":1,"k":2}`, `{"\u006b":""}`, `[`} {
		f.Add(seed, "key")
	}
	f.Fuzz(func(t *testing.T, text, key string) {
		args, err := idempotency.Freeze(json.RawMessage(text))
		if err != nil {
			return
		}
		keyed := freeze(t, string(args.WithKey("k", key)))
		if got, want := []string{keyed.Key("k"), keyed.Digest("t", "k")}, []string{string([]rune(key)), args.Digest("t", "k")}; !reflect.DeepEqual(got, want) {
			t.Errorf("got %q; want %q", got, want)
		}
	})
}
