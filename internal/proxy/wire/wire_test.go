package wire_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"

	"github.com/mcpretry/mcpretry/internal/proxy/wire"
)

func decoded(t *testing.T, text []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return value
}

// FuzzMessage checks the splitting and joining of JSON against package json.
func FuzzMessage(f *testing.F) {
	for _, seed := range []string{
		` { "a" : [ 1 , "]" , {} ] , "\u0061" : -1e9 ,"b":null} `, `[ true , "\\" ,[ ] ]`, "{\"a\":\r\n\"\\n\"}", `"x"`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if !json.Valid(text) {
			return
		}
		want := decoded(t, text)
		line := wire.Message{Method: "m", Params: text}.Append(nil)
		if bytes.ContainsAny(line, "\r\n") {
			t.Fatalf("%q is not one line", line)
		}
		joined := text
		switch want.(type) {
		case map[string]any:
			joined = wire.ParseObject(text).JSON()
		case []any:
			joined = wire.Array(wire.Elements(text))
		}
		if got := decoded(t, joined); !reflect.DeepEqual(got, want) {
			t.Errorf("%q came back as %q", text, joined)
		}
		// At the greatest depth that package json allows, an envelope is one level too many.
		if messages := wire.Decode(line).Messages; json.Valid(line) && !reflect.DeepEqual(decoded(t, messages[0].Params), want) {
			t.Errorf("%q came back as %q", text, messages[0].Params)
		}
	})
}

func TestLastOfTwoMembersCountsAndBothAreChanged(t *testing.T) {
	object := wire.ParseObject([]byte(`{"name":"read","Name":"x","n\u0061me":"pay"}`))
	changed := object.With("name", wire.JSON("b")).JSON()
	if name := object.String("name"); name != "pay" || string(changed) != `{"name":"b","Name":"x","n\u0061me":"b"}` {
		t.Errorf("got %q and %s", name, changed)
	}
}
