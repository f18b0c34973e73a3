package classify

import (
	"encoding/json"
	"strings"
	"testing"
)

// Wherever the cuts fall, valid JSON stays valid and keeps its first and last members.
func FuzzAbridge(f *testing.F) {
	for shift := range uint8(12) {
		f.Add(`a"\é`+"\x01", shift, true)
		f.Add(`,"k":[{`, shift, false)
	}
	f.Fuzz(func(t *testing.T, piece string, shift uint8, asRows bool) {
		if piece == "" || len(piece) > 100 {
			t.Skip()
		}
		count := 4 * maxJSONBytes / len(piece)
		var dump any = strings.Repeat("x", int(shift)) + strings.Repeat(piece, count)
		if asRows {
			row := string(encode(map[string]any{piece: []string{piece}}))
			dump = json.RawMessage("[" + strings.Repeat(row+",", count/4) + "0]")
		}
		data := encode(map[string]any{"a": strings.Repeat("x", int(shift)), "dump": dump, "z": piece})
		short := abridgeBytes(data)
		var members map[string]any
		if err := json.Unmarshal(short, &members); err != nil || members["a"] == nil || members["z"] == nil {
			t.Fatalf("%v: %.40s … %s", err, short, short[max(0, len(short)-40):])
		}
		if len(short) > 3*maxJSONBytes {
			t.Fatalf("kept %d bytes", len(short))
		}
	})
}
