package document

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/mcpretry/mcpretry/internal/rpc"
)

// MarshalJSON encodes the value with its keys in the file's order.
func (n *Node) MarshalJSON() ([]byte, error) {
	w := writer{quote: Quote}
	w.value(n)
	return w.text.Bytes(), nil
}

// InPlace returns the value as a YAML document in which every part stands on the line that
// it had in the file, so that another parser's errors point to the right place.
func (n *Node) InPlace() []byte {
	w := writer{quote: strconv.QuoteToASCII, keepsLines: true, line: 1}
	w.value(n)
	return w.text.Bytes()
}

// Quote returns the source of a string, which is the same in all three formats.
func Quote(text string) string { return string(rpc.Encode(text)) }

type writer struct {
	text       bytes.Buffer
	quote      func(string) string
	keepsLines bool
	line       int
}

func (w *writer) goTo(line int) {
	for ; w.keepsLines && w.line < line; w.line++ {
		w.text.WriteString("\n ")
	}
}

func (w *writer) value(n *Node) {
	w.goTo(n.Line)
	switch n.Kind {
	case Null:
		w.text.WriteString("null")
	case Bool:
		w.text.WriteString(strings.ToLower(n.Text))
	case List:
		w.each("[", "]", len(n.Items), func(i int) { w.value(n.Items[i]) })
	case Mapping:
		w.each("{", "}", len(n.Members), func(i int) {
			w.goTo(n.Members[i].Line)
			w.text.WriteString(w.quote(n.Members[i].Key) + ": ")
			w.value(n.Members[i].Value)
		})
	default:
		// YAML has numbers that JSON lacks, such as 0x1F.
		if n.Kind == Number && json.Valid([]byte(n.Text)) {
			w.text.WriteString(n.Text)
		} else {
			w.text.WriteString(w.quote(n.Text))
		}
	}
}

func (w *writer) each(opening, closing string, count int, write func(int)) {
	w.text.WriteString(opening)
	for i := range count {
		if i > 0 {
			w.text.WriteString(", ")
		}
		write(i)
	}
	w.text.WriteString(closing)
}
