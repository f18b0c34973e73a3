package idempotency

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strconv"
	"strings"
)

// Digest identifies a call to tool with these arguments, whatever their order,
// spacing or spelling of numbers and strings. The argument called keyArgument, if
// there is one, is left out.
//
// Journals store digests, so the result for a given call never changes.
func (a Arguments) Digest(tool, keyArgument string) string {
	decoder := json.NewDecoder(bytes.NewReader(a.JSON()))
	decoder.UseNumber()
	var fields map[string]any
	_ = decoder.Decode(&fields) // Freeze has validated it
	if keyArgument != "" {
		delete(fields, keyArgument)
	}
	canonical, _ := marshal([]any{tool, normalize(fields)}) // sorts object keys
	sum := sha256.Sum256(canonical)
	return hex.EncodeToString(sum[:])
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

// normalizeNumber writes 10, 10.0 and 1e1 alike. It works on the digits, as a
// float64 would merge large integers that differ.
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
