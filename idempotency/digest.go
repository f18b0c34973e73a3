package idempotency

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"strconv"
)

const (
	// maxDepth is the deepest nesting that encoding/json reads or passes on.
	maxDepth = 10_000
	// hashBatch is how many bytes of canonical text are gathered for each write
	// to the hash.
	hashBatch = 4096
)

// Digest identifies a call to tool with these arguments, whatever their order,
// spacing or spelling of numbers and strings. The argument called keyArgument, if
// there is one, is left out.
//
// Journals store digests, so the result for a given call never changes.
func (a Arguments) Digest(tool, keyArgument string) string {
	quotedTool, _ := marshal(tool) // a string always encodes
	w := canonicalWriter{document: newDocument(a.text()), hash: sha256.New()}
	w.write("[" + string(quotedTool) + ",")
	if w.depth > maxDepth {
		w.write("null") // such arguments cannot be sent, and have always had this digest
	} else {
		w.writeObject(0, keyArgument)
	}
	w.write("]")
	w.hash.Write(w.batch)
	return hex.EncodeToString(w.hash.Sum(nil))
}

// A canonicalWriter hashes a document in canonical form: with no spaces, members
// in order of name, and one spelling for each string and number. Its methods take
// the place where a value starts, and return its end.
type canonicalWriter struct {
	*document
	hash  hash.Hash
	batch []byte // text that is yet to be hashed
}

func (w *canonicalWriter) writeValue(start int) (end int) {
	switch w.text[start] {
	case '{':
		return w.writeObject(start, "")
	case '[':
		return w.writeArray(start)
	}
	end = w.valueEnd(start)
	switch w.text[start] {
	case '"':
		w.writeString(w.text[start+1 : end-1])
	case 't', 'f', 'n':
		w.batch = append(w.batch, w.text[start:end]...)
	default:
		w.batch = appendNumber(w.batch, w.text[start:end])
	}
	return end
}

// writeObject leaves out the member called omit, unless omit is empty.
func (w *canonicalWriter) writeObject(start int, omit string) (end int) {
	w.write("{")
	separator := ""
	end = w.sortedMembers(start, func(m member) {
		if omit != "" && string(m.name) == omit {
			return
		}
		w.write(separator)
		separator = ","
		w.batch = appendQuoted(w.batch, m.name)
		w.write(":")
		w.writeValue(m.value)
	})
	w.write("}")
	return end
}

func (w *canonicalWriter) writeArray(start int) (end int) {
	w.write("[")
	at := w.nextToken(start + 1)
	for separator := ""; w.text[at] != ']'; separator = "," {
		w.write(separator)
		at = w.nextToken(w.writeValue(at))
	}
	w.write("]")
	return at + 1
}

func (w *canonicalWriter) writeString(inside []byte) {
	w.write(`"`)
	for len(inside) > 0 {
		r, size := decodeEscaped(inside)
		inside = inside[size:]
		w.batch = appendEscaped(w.batch, r)
		w.hashFullBatch()
	}
	w.write(`"`)
}

func (w *canonicalWriter) write(text string) {
	w.batch = append(w.batch, text...)
	w.hashFullBatch()
}

func (w *canonicalWriter) hashFullBatch() {
	if len(w.batch) >= hashBatch {
		w.hash.Write(w.batch)
		w.batch = w.batch[:0]
	}
}

// appendNumber writes 10, 10.0 and 1e1 alike, as 1e1. It works on the digits, as
// a float64 would merge large integers that differ.
func appendNumber(text, number []byte) []byte {
	mantissa, exponent := number, int64(0)
	if e := bytes.IndexAny(number, "eE"); e >= 0 {
		var err error
		if exponent, err = strconv.ParseInt(string(number[e+1:]), 10, 32); err != nil {
			return append(text, number...)
		}
		mantissa = number[:e]
	}
	unsigned, negative := bytes.CutPrefix(mantissa, []byte("-"))
	whole, fraction, _ := bytes.Cut(unsigned, []byte("."))

	var room [32]byte // spares a number of ordinary length an allocation
	digits := append(append(room[:0], whole...), fraction...)
	digits = bytes.TrimLeft(digits, "0")
	significant := bytes.TrimRight(digits, "0")
	if len(significant) == 0 {
		return append(text, '0')
	}
	exponent += int64(len(digits) - len(significant) - len(fraction))

	if negative {
		text = append(text, '-')
	}
	text = append(text, significant...)
	return strconv.AppendInt(append(text, 'e'), exponent, 10)
}
