package idempotency_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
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
		{`{"k":"old","n":9007199254740993}`, "old", `{"n":9007199254740993,"k":"new"}`},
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

func TestKeyInsideAnObject(t *testing.T) {
	const name = "/r/k"
	for _, test := range []struct{ text, key, with, without string }{
		{`{"r":{"n":1e400},"z":1}`, "", `{"z":1,"r":{"n":1e400,"k":"new"}}`, `{"r":{"n":1e400},"z":1}`},
		{`{"k":"top", "r": { "k":"old" , "n":1 } }`, "old", `{"k":"top","r":{ "n":1,"k":"new"}}`, `{"k":"top","r":{ "n":1}}`},
		{`{"r":{"k":"old"}}`, "old", `{"r":{"k":"new"}}`, `{"r":{}}`},
		{`{"r":{"k":"first"},"r":{"k":1,"k":"last"}}`, "last", `{"r":{"k":"new"}}`, `{"r":{}}`},
		{`{"/r/k":"top"}`, "", `{"/r/k":"top","r":{"k":"new"}}`, `{"/r/k":"top"}`},
		{`{}`, "", `{"r":{"k":"new"}}`, `{}`},
		{`{"r":null}`, "", `{"r":{"k":"new"}}`, `{"r":null}`},
		{`{"r":"{\"k\":1}"}`, "", `{"r":"{\"k\":1}"}`, `{"r":"{\"k\":1}"}`},
		{`{"r":[{"k":1}]}`, "", `{"r":[{"k":1}]}`, `{"r":[{"k":1}]}`},
	} {
		args := freeze(t, test.text)
		with, without := string(args.WithKey(name, "new")), string(args.WithoutKey(name))
		if key := args.Key(name); key != test.key || with != test.with || without != test.without {
			t.Errorf("%s: Key = %q, WithKey = %s, WithoutKey = %s", test.text, key, with, without)
		}
		if hasKey := freeze(t, with).Key(name) == "new"; args.HasPlaceFor(name) != hasKey {
			t.Errorf("%s: HasPlaceFor = %v", test.text, !hasKey)
		}
	}
}

func TestOnlyAPointerOfTwoStepsIsAPath(t *testing.T) {
	for name, want := range map[string]string{
		"r.k":        `{"r.k":"new"}`,
		"r/k":        `{"r/k":"new"}`,
		"/k":         `{"/k":"new"}`,
		"/a/0/k":     `{"a":{"0":{"k":"new"}}}`,
		"/a~1b/k~0.": `{"a/b":{"k~.":"new"}}`,
	} {
		if got := string(freeze(t, `{}`).WithKey(name, "new")); got != want {
			t.Errorf("WithKey(%q) = %s; want %s", name, got, want)
		}
	}
}

// A call that was journalled before its key was recognised must still be the same call.
func TestDigestLeavesOutOnlyTheKeyInsideAnObject(t *testing.T) {
	got := freeze(t, `{"k":"top","r":{"n":1,"k":"a key","r":{"k":2}}}`).Digest("t", "/r/k")
	if want := freeze(t, `{"k":"top","r":{"n":1,"r":{"k":2}}}`).Digest("t", ""); got != want {
		t.Errorf("Digest = %s; want %s", got, want)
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

// wantKeyToChangeNothingElse checks that putting a key in and taking it out leave the same call.
func wantKeyToChangeNothingElse(t *testing.T, args idempotency.Arguments, key string) {
	t.Helper()
	for _, name := range []string{"k", "/k/k", "//k/"} {
		with, without := freeze(t, string(args.WithKey(name, key))), freeze(t, string(args.WithoutKey(name)))
		if digest := args.Digest("t", name); with.Digest("t", name) != digest || without.Digest("t", name) != digest {
			t.Fatalf("%s in %q changes the digest", name, args.JSON())
		}
		if args.HasPlaceFor(name) && with.Key(name) != string([]rune(key)) || without.Key(name) != "" {
			t.Fatalf("%s in %q: got the keys %q and %q", name, args.JSON(), with.Key(name), without.Key(name))
		}
	}
}

func TestKeyChangesNothingElse(t *testing.T) {
	w := jsonWriter{rand.New(rand.NewPCG(5, 6))}
	for range 500 {
		wantKeyToChangeNothingElse(t, freeze(t, w.object(3)), "key")
	}
}

func FuzzWithKey(f *testing.F) {
	for _, seed := range []string{`{}`, `{"a":[1,{"k":2}]}`, `{"k":1,"k":2}`, `{"\u006b":""}`, `{"k":{"k":null}}`, `{"":{"k":{}}}`, `[`} {
		f.Add(seed, "key")
	}
	f.Fuzz(func(t *testing.T, text, key string) {
		if args, err := idempotency.Freeze(json.RawMessage(text)); err == nil {
			wantKeyToChangeNothingElse(t, args, key)
		}
	})
}
