package stdio

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestOutlineKeepsTheID(t *testing.T) {
	long := strings.Repeat(`x\"`, maxOutline)
	for text, want := range map[string]string{
		`{"result":{"a":["` + long + `"]},"id":1}`: `{"result":null,"id":1}`,
		`{"result":"` + long + `","id":"a"}`:       `{"result":null,"id":"a"}`,
		`{"id":1,"result":"` + long + "\n":         `{"id":1,"result":null}`,
	} {
		found, err := newScanner(strings.NewReader(text), 100).next()
		if err != nil || string(found.outline) != want || !found.tooLarge {
			t.Errorf("got %s, %v; want %s", found.outline, err, want)
		}
	}
}

// Whatever a child printed before, memory is bounded and its next line is read.
func FuzzScanner(f *testing.F) {
	for _, seed := range []string{`{"a":"\`, "{\n \"a\": [\n", "{ \n", `{"a"` + strings.Repeat(`[]""`, maxOutline)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, noise string) {
		const limit, message = 64, `{"jsonrpc":"2.0","id":1,"result":{}}`
		objects := newScanner(strings.NewReader(noise+"\n"+message+"\n"), limit)
		var last object
		for found, err := objects.next(); err == nil; found, err = objects.next() {
			if len(found.text) > limit || len(found.outline) > maxOutline+len("null}") {
				t.Fatalf("kept %d and %d bytes", len(found.text), len(found.outline))
			}
			_, _, _ = interpret(found)
			last = found
		}
		if string(last.text) != message || !last.alone || !json.Valid(last.outline) {
			t.Fatalf("the last object is %+v", last)
		}
	})
}
