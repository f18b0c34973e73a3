package rpc_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/mcpretry/mcpretry/internal/rpc"
)

const reply = `{"jsonrpc":"2.0","id":1,"result":{}}`

func decoded(t *testing.T, text rpc.JSON) (value any) {
	if err := text.Decode(&value); err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return value
}

// FuzzMessage checks the splitting and joining of JSON against package json.
func FuzzMessage(f *testing.F) {
	for _, seed := range []string{
		`{ "a" : [ 1 , "]" , {} ] , "\u0061" : -1e9 ,"b":null}`, `[ true , "\\" ,[ ] ]`, "{\"a\":\r\n\"\\n\"}", `"x"`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		const absent = "a name that no input has"
		text := rpc.JSON(strings.TrimSpace(input))
		line := rpc.Message{Method: "m", Params: text}.Line()
		if !json.Valid([]byte(text)) || !json.Valid(line) {
			return
		}
		if bytes.IndexAny(line, "\r\n") != len(line)-1 {
			t.Fatalf("%q is not one line", line)
		}
		joined := text
		switch {
		case text.IsObject():
			joined = text.With(absent, "1").With(absent, "")
		case text.IsArray():
			joined = rpc.Array(text.Elements()...)
		}
		for _, got := range []rpc.JSON{joined, rpc.Decode(string(line)).Only().Params} {
			if !reflect.DeepEqual(decoded(t, got), decoded(t, text)) {
				t.Errorf("%q came back as %q", text, got)
			}
		}
	})
}

// FuzzFind checks that whatever a child has printed before, its next line is read.
func FuzzFind(f *testing.F) {
	for _, seed := range []string{`{"a":"\`, "{\n \"a\": [\n", "{ \n", `{"a"[]""[`, `{"jsonrpc":"2.0","id":1e,"result":`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, noise string) {
		all := slices.Collect(rpc.Find(strings.NewReader(noise + "\n" + reply + "\n")))
		if want := (rpc.Found{Message: rpc.Success("1", "{}"), Alone: true}); len(all) == 0 || all[len(all)-1] != want {
			t.Fatalf("found %+v", all)
		}
	})
}

func TestLastOfTwoMembersCountsAndBothAreChanged(t *testing.T) {
	const object rpc.JSON = `{"name":"read","Name":"x","n\u0061me":"pay"}`
	if name, changed := object.Get("name").Text(), object.With("name", `"b"`); name != "pay" || changed != `{"name":"b","Name":"x","n\u0061me":"b"}` {
		t.Errorf("got %q and %s", name, changed)
	}
}

func TestRefusalOfADeepMessageNamesTheLimit(t *testing.T) {
	deep := strings.Repeat("[", 1<<20) + strings.Repeat("]", 1<<20)
	if refusal := rpc.Decode(deep).Refusals[0]; !strings.Contains(string(refusal.Error), "limit of 10000 levels") {
		t.Errorf("got %s", refusal.Error)
	}
}

func TestEventsAreReadInEveryFormOfTheStandard(t *testing.T) {
	const plain = "id: 7\ndata: " + reply + "\n\n"
	for name, c := range map[string]struct{ stream, want string }{
		"CRLF":            {strings.ReplaceAll(plain, "\n", "\r\n") + plain, plain + plain},
		"CR":              {strings.ReplaceAll(plain, "\n", "\r") + plain, plain + plain},
		"byte order mark": {"\ufeff" + plain, plain},
		"no space":        {": note\nid:7\ndata:" + reply + "\n\n", plain},
		"several lines":   {"data: [\ndata: " + reply + "]\n\n", "data: [\ndata: " + reply + "]\n\n"},
		"no last break":   {strings.TrimSpace(plain), plain},
		"cut short":       {plain + plain[:30], plain},
	} {
		for _, body := range []io.Reader{strings.NewReader(c.stream), iotest.OneByteReader(strings.NewReader(c.stream))} {
			if got, err := io.ReadAll(rpc.EventsOf(&http.Response{Body: io.NopCloser(body)})); string(got) != c.want || err != nil {
				t.Errorf("%s: got %q, %v", name, got, err)
			}
		}
	}
}
