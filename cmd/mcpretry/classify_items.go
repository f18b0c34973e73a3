package main

import (
	"bufio"
	"errors"
	"io"
	"regexp"
)

const maxItemBytes = 64 << 20

var (
	errNotObject = errors.New("not a JSON object")
	errCutShort  = errors.New("the JSON object is cut short, or a quote or bracket is missing")
	errOpenArray = errors.New("the array is never closed")
	errTooLarge  = errors.New("the item is larger than 64 MiB")

	// responseStart matches how a response on a line of its own begins.
	responseStart = regexp.MustCompile(`^\{ ?"(?:jsonrpc|id|result|content|isError|structuredContent)"`)
)

// An item is one would-be JSON object, or the reason that it is none.
type item struct {
	line int
	data []byte // valid until the next item
	err  error
}

// An itemScanner cuts a stream of JSON objects, bare or in arrays, into items.
// Unlike json.Decoder, it can go on after a broken one.
type itemScanner struct {
	in     *bufio.Reader
	line   int
	column int    // of the next byte, from 0
	arrays []int  // the line of each open array
	data   []byte // reused between items

	recovering bool // the rest of a broken item is being passed over
	indent     int  // the column at which that item began
}

func newItemScanner(r io.Reader) *itemScanner {
	// PowerShell writes UTF-16 with a byte order mark.
	decoded := decodeText(r)
	return &itemScanner{in: bufio.NewReaderSize(decoded, 64<<10), line: 1}
}

// next returns the next item. Its error is io.EOF or a failure to read.
func (s *itemScanner) next() (item, error) {
	for {
		line, column := s.line, s.column
		c, err := s.read()
		switch {
		case errors.Is(err, io.EOF) && len(s.arrays) > 0 && !s.recovering:
			line, s.arrays = s.arrays[0], nil
			return item{line: line, err: errOpenArray}, nil
		case err != nil:
			return item{}, err
		case isSpace(c):
		case s.recovering && (column > s.indent || column == s.indent && (c == '}' || c == ']')):
		case c == '{':
			data, problem := s.object()
			s.recovering, s.indent = errors.Is(problem, errCutShort), column
			return item{line: line, data: data, err: problem}, nil
		case c == '[' && len(s.arrays) < 2: // an array of JSON-RPC batches at most
			s.arrays = append(s.arrays, line)
		case c == ']' && len(s.arrays) > 0:
			s.arrays = s.arrays[:len(s.arrays)-1]
		case c == ',':
		case c == "\ufeff"[0] && s.skip("\ufeff"[1:]): // where files were joined
			s.column = column
		default:
			s.skipJunk(c)
			return item{line: line, err: errNotObject}, nil
		}
	}
}

// object reads the rest of an object whose opening brace has been read.
func (s *itemScanner) object() ([]byte, error) {
	s.data = append(s.data[:0], '{')
	var text stringState
	last := byte('{') // that is not white space
	for depth := 1; depth > 0; {
		c, err := s.read()
		if err != nil || c == '\n' && (text.inside || s.startsAnotherItem(last)) {
			return nil, errCutShort
		}
		if len(s.data) <= maxItemBytes {
			s.data = append(s.data, c)
		}
		if !isSpace(c) {
			last = c
		}
		switch {
		case text.step(c):
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	if len(s.data) > maxItemBytes {
		return nil, errTooLarge
	}
	return s.data, nil
}

// startsAnotherItem reports whether the coming line is a new item although the
// present one is open, as when a line of JSON Lines was cut short.
func (s *itemScanner) startsAnotherItem(last byte) bool {
	if next, _ := s.in.Peek(1); string(next) != "{" {
		return false
	}
	if valueMayFollow := last == ':' || last == ',' || last == '['; !valueMayFollow {
		return true
	}
	head, _ := s.in.Peek(len(`{ "structuredContent"`))
	return responseStart.Match(head)
}

// skipJunk passes over the rest of a line or, in an array, of an element.
func (s *itemScanner) skipJunk(first byte) {
	var text stringState
	text.step(first)
	for {
		next, err := s.in.Peek(1)
		if err != nil || next[0] == '\n' {
			return
		}
		if c := next[0]; !text.step(c) && len(s.arrays) > 0 && (c == ',' || c == ']') {
			return
		}
		_, _ = s.read() // just peeked
	}
}

func (s *itemScanner) skip(prefix string) bool {
	if next, _ := s.in.Peek(len(prefix)); string(next) != prefix {
		return false
	}
	_, err := s.in.Discard(len(prefix))
	return err == nil
}

func (s *itemScanner) read() (byte, error) {
	c, err := s.in.ReadByte()
	s.column++
	if c == '\n' {
		s.line, s.column = s.line+1, 0
	}
	return c, err
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

// stringState follows whether a position is within a JSON string.
type stringState struct{ inside, escaped bool }

// step moves past c, and reports whether that leaves it within a string.
func (s *stringState) step(c byte) bool {
	switch {
	case s.escaped:
		s.escaped = false
	case c == '"':
		s.inside = !s.inside
	case c == '\\':
		s.escaped = s.inside
	}
	return s.inside
}
