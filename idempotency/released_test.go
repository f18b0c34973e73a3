package idempotency_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mcpretry/mcpretry/idempotency"
)

// released is a JSON object, with the first release's way to digest and key it.
// Stored digests, and a resend across an upgrade, depend on it.
type released []byte

func (r released) digest(tool, keyArgument string) string {
	decoder := json.NewDecoder(bytes.NewReader(r))
	decoder.UseNumber()
	var fields map[string]any
	_ = decoder.Decode(&fields)
	if keyArgument != "" {
		delete(fields, keyArgument)
	}
	sum := sha256.Sum256(marshal([]any{tool, normalize(fields)}))
	return hex.EncodeToString(sum[:])
}

func (r released) key(name string) string {
	raw := r.fields()[name]
	var key string
	if raw != nil && json.Unmarshal(raw, &key) != nil {
		return string(raw)
	}
	return key
}

func (r released) withKey(name, key string) []byte {
	if fields := r.fields(); fields[name] != nil {
		fields[name] = marshal(key)
		return marshal(fields)
	}
	quotedName, _ := json.Marshal(name)
	quotedKey, _ := json.Marshal(key)
	members := r[1 : len(r)-1]
	comma := []byte(",")[:min(1, len(members))]
	return slices.Concat([]byte("{"), members, comma, quotedName, []byte(":"), quotedKey, []byte("}"))
}

func (r released) fields() (fields map[string]json.RawMessage) {
	_ = json.Unmarshal(r, &fields)
	return fields
}

func marshal(v any) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v)
	return bytes.TrimSuffix(text.Bytes(), []byte("\n"))
}

func normalize(v any) any {
	switch v := v.(type) {
	case map[string]any:
		for name, member := range v {
			v[name] = normalize(member)
		}
	case []any:
		for i, element := range v {
			v[i] = normalize(element)
		}
	case json.Number:
		return normalizeNumber(v)
	}
	return v
}

func normalizeNumber(n json.Number) json.Number {
	mantissa, exponentText, hasExponent := strings.Cut(strings.ToLower(string(n)), "e")
	exponent, err := strconv.ParseInt(exponentText, 10, 32)
	if hasExponent && err != nil {
		return n
	}
	unsigned := strings.TrimPrefix(mantissa, "-")
	sign := mantissa[:len(mantissa)-len(unsigned)]
	whole, fraction, _ := strings.Cut(unsigned, ".")
	digits := strings.TrimLeft(whole+fraction, "0")
	significant := strings.TrimRight(digits, "0")
	if significant == "" {
		return "0"
	}
	exponent += int64(len(digits) - len(significant) - len(fraction))
	return json.Number(sign + significant + "e" + strconv.FormatInt(exponent, 10))
}

func wantAsReleased(t *testing.T, args idempotency.Arguments, tool, name string) {
	t.Helper()
	old := released(args.JSON())
	if got, want := args.Digest(tool, name), old.digest(tool, name); got != want {
		t.Fatalf("Digest(%q, %q) of %.300q = %s; want %s", tool, name, old, got, want)
	}
	if got, want := args.Key(name), old.key(name); got != want {
		t.Fatalf("Key(%q) of %.300q = %q; want %q", name, old, got, want)
	}
	// Where a key is replaced, the order of the members may differ.
	got, want := args.WithKey(name, tool), old.withKey(name, tool)
	isReplaced := old.fields()[name] != nil
	if !bytes.Equal(got, want) && (!isReplaced || released(got).digest("", "") != released(want).digest("", "")) {
		t.Fatalf("WithKey(%q) of %.300q = %.300q; want %.300q", name, old, got, want)
	}
}

// A jsonWriter makes valid JSON that is as awkward as it can be.
type jsonWriter struct{ *rand.Rand }

func (w jsonWriter) pick(choices ...string) string { return choices[w.IntN(len(choices))] }

func (w jsonWriter) several(most int, separator string, one func() string) string {
	parts := make([]string, w.IntN(most+1))
	for i := range parts {
		parts[i] = one()
	}
	return strings.Join(parts, separator)
}

func (w jsonWriter) spaced(token string) string {
	return w.pick("", "", " ", "\r\n\t") + token + w.pick("", "", " ", "\n")
}

func (w jsonWriter) string() string {
	return `"` + w.several(3, "", func() string {
		return w.pick("k", "k", `\u006b`, `\u006B`, "K", "a", "é", `\u00e9`, "😀", `\ud83d`, `\uDE00`, `\ud83d\ude00`,
			"\xff", "\xe2\x80", "\xed\xa0\x80", "\ufffd", `\ufffd`, "\uffff", "\u2028", `\u2029`, "\x7f", `\u0000`, `\u001f`, `\u0008`,
			`\"`, `\\`, `\\u`, `\/`, "/", `\b`, `\f`, `\n`, `\r`, `\t`, `\u0022`, "<&>", "{", "]", ":", ",", " ")
	}) + `"`
}

func (w jsonWriter) number() string {
	return w.pick("", "-") + w.pick("0", "1", "10", "4200", "9007199254740993", "1"+strings.Repeat("0", 40)) +
		w.pick("", "", ".0", ".50", ".001") + w.pick("", "", "e0", "E+2", "e-07", "e2147483647", "E2147483648", "e-2147483649")
}

func (w jsonWriter) object(depth int) string {
	return "{" + w.spaced(w.several(6, ",", func() string { return w.spaced(w.string()) + ":" + w.value(depth-1) })) + "}"
}

func (w jsonWriter) value(depth int) string {
	switch kind := w.IntN(5); {
	case kind == 0 && depth > 0:
		return w.spaced(w.object(depth))
	case kind == 1 && depth > 0:
		return w.spaced("[" + w.spaced(w.several(4, ",", func() string { return w.value(depth - 1) })) + "]")
	case kind == 2:
		return w.spaced(w.pick("true", "false", "null"))
	case kind == 3:
		return w.spaced(w.number())
	default:
		return w.spaced(w.string())
	}
}

func TestArgumentsGiveTheReleasedBytes(t *testing.T) {
	skipIfShort(t)
	w := jsonWriter{rand.New(rand.NewPCG(1, 2))}
	for range 5000 {
		wantAsReleased(t, freeze(t, w.object(4)), w.pick("charge", "<\xff\u2028\"", ""), w.pick("k", "k", "", "é", "\ufffd", "\xff", "/"))
	}
	for _, shape := range shapes(50_000) {
		wantAsReleased(t, freeze(t, shape.text), "charge", "k")
	}
}

func TestDigestIsAsReleasedAtAnyDepth(t *testing.T) {
	skipIfShort(t)
	for _, depth := range []int{10_000, 10_001} {
		var nested any = 1
		for range depth {
			nested = map[string]any{"a": nested}
		}
		args, err := idempotency.Freeze(nested)
		if got, want := args.Digest("t", "k"), released(args.JSON()).digest("t", "k"); got != want || err != nil {
			t.Errorf("at depth %d, Digest = %s, %v; want %s", depth, got, err, want)
		}
	}
}

func FuzzArgumentsGiveTheReleasedBytes(f *testing.F) {
	w := jsonWriter{rand.New(rand.NewPCG(3, 4))}
	for range 20 {
		f.Add(w.object(3), "k")
	}
	f.Fuzz(func(t *testing.T, text, name string) {
		isPath := strings.HasPrefix(name, "/") && strings.Count(name, "/") > 1
		if args, err := idempotency.Freeze(json.RawMessage(text)); err == nil && !isPath {
			wantAsReleased(t, args, "charge", name)
		}
	})
}

type shape struct{ name, text string }

// shapes returns arguments of about the given size, each with a key under "k".
func shapes(size int) []shape {
	repeat := func(piece string) string { return strings.Repeat(piece, size/len(piece)) }
	var wide strings.Builder
	for i := 0; wide.Len() < size; i++ {
		fmt.Fprintf(&wide, `"%x":1,`, uint32(i)*2654435761)
	}
	const depth = 5000
	return []shape{
		{"text", `{"k":"old","a":"` + repeat(`a line of \"text\"\n`) + `"}`},
		{"numbers", `{"k":"old","a":[` + repeat(`1,2.5,`) + `0]}`},
		{"records", `{"k":"old","a":[` + repeat(`{"sku":"caf\u00e9","n":12,"tags":["x"]},`) + `0]}`},
		{"wide", `{` + wide.String() + `"k":"old"}`},
		{"deep", `{"k":"old","a":` + strings.Repeat(`{"z":0,"a":`, depth) + `"` + repeat("x") + `"` + strings.Repeat("}", depth+1)},
	}
}

// prepareCall does what a durable call does with its arguments.
func prepareCall(arguments any) {
	args, _ := idempotency.Freeze(arguments)
	args.Key("k")
	args.Digest("charge", "k")
	args.WithKey("k", "new")
}

// The snapshot, the respelled text and the keyed text are copies, and the rest is an index.
func TestLargeArgumentsAllocateAFewTimesTheirSize(t *testing.T) {
	skipIfShort(t)
	const size, mostCopies = 1_000_000, 20
	for _, shape := range shapes(size) {
		raw := json.RawMessage(shape.text)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		prepareCall(raw)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > mostCopies*size {
			t.Errorf("%s: %d bytes were allocated for %d", shape.name, allocated, size)
		}
	}
}

func BenchmarkLargeArguments(b *testing.B) {
	for _, megabytes := range []int{1, 10, 100} {
		for _, shape := range shapes(megabytes * 1e6) {
			raw := json.RawMessage(shape.text)
			b.Run(fmt.Sprintf("%s/%dMB/current", shape.name, megabytes), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					prepareCall(raw)
				}
			})
			if megabytes > 10 {
				continue // decoding would take gigabytes
			}
			b.Run(fmt.Sprintf("%s/%dMB/decoded", shape.name, megabytes), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					args, _ := idempotency.Freeze(raw)
					old := released(args.JSON())
					old.key("k")
					old.digest("charge", "k")
					old.withKey("k", "new")
				}
			})
		}
	}
}
