package stdio

import (
	"bufio"
	"io"
)

// maxOutline is far more than the few members of a JSON-RPC envelope take.
const maxOutline = 4 << 10

// An object is a stretch of output that starts as a JSON object does.
type object struct {
	text     []byte // nil if it is too large
	tooLarge bool
	whole    bool // its brackets were closed
	alone    bool // it started its line, and did not run on to another

	// outline is the object with null for each nested or long value. It shows the ID
	// of a message that cannot be decoded, wherever among the members that stands.
	outline []byte
}

// A scanner finds the outermost JSON objects in a stream of text, in one pass and in
// bounded memory. It follows only quotes and brackets, so that what is nested in a
// log record or in a malformed message is never taken for a message.
type scanner struct {
	in          *bufio.Reader
	limit       int
	atLineStart bool
}

func newScanner(in io.Reader, limit int) *scanner {
	return &scanner{in: bufio.NewReaderSize(in, 64<<10), limit: limit, atLineStart: true}
}

// next returns the next object. One that the end of the stream cuts short is lost.
func (s *scanner) next() (object, error) {
	for {
		c, err := s.in.ReadByte()
		if err != nil {
			return object{}, err
		}
		startsLine := s.atLineStart
		s.atLineStart = c == '\n'
		if c != '{' {
			continue
		}
		opens, indented, err := s.skipToName()
		if err != nil {
			return object{}, err
		}
		if opens {
			found, err := s.readObject(indented)
			found.alone = startsLine && !indented
			return found, err
		}
	}
}

// skipToName skips the space after a brace. It reports whether a member's name comes
// next, and whether that is on a later line, as in indented JSON.
func (s *scanner) skipToName() (found, indented bool, _ error) {
	for {
		c, err := s.in.ReadByte()
		if err != nil {
			return false, false, err
		}
		if !isSpace(c) {
			return c == '"', indented, s.in.UnreadByte()
		}
		s.atLineStart = c == '\n'
		indented = indented || c == '\n'
	}
}

// readObject reads the rest of an object whose brace has been read. The protocol
// forbids indented JSON, but go-sdk reads it, so servers exist that send it.
func (s *scanner) readObject(indented bool) (object, error) {
	found := object{text: []byte{'{'}}
	shape := outliner{depth: 1, text: []byte{'{'}}
	s.atLineStart = false
	for shape.depth > 0 {
		c, err := s.in.ReadByte()
		if err != nil {
			return object{}, err
		}
		mayBreakLine := indented && !shape.inString
		endsLine := c == '\n' && !mayBreakLine
		endsIndent := s.atLineStart && !isSpace(c) && c != '}'
		if endsLine || endsIndent {
			found.outline = shape.closed()
			return found, s.in.UnreadByte()
		}
		s.atLineStart = c == '\n'

		shape.add(c)
		if len(found.text) == s.limit {
			found.text, found.tooLarge = nil, true
		}
		if !found.tooLarge {
			found.text = append(found.text, c)
		}
	}
	found.whole, found.outline = true, shape.closed()
	return found, nil
}

func isSpace(c byte) bool {
	return c == ' ' || c == '\t' || c == '\r' || c == '\n'
}

// An outliner follows the nesting of an object, and keeps its outline.
type outliner struct {
	depth             int
	inString, escaped bool
	text              []byte
	stringStart       int // where in text the latest string starts
}

func (o *outliner) add(c byte) {
	switch {
	case o.inString:
		o.addToString(c)
	case c == '"':
		o.inString, o.stringStart = true, len(o.text)
		o.keep(c)
	case c == '{', c == '[':
		if o.depth == 1 && len(o.text) < maxOutline {
			o.text = append(o.text, "null"...)
		}
		o.depth++
	case c == '}', c == ']':
		o.depth--
	default:
		o.keep(c)
	}
}

func (o *outliner) addToString(c byte) {
	o.keep(c)
	o.inString = c != '"' || o.escaped
	o.escaped = c == '\\' && !o.escaped
	if !o.inString && len(o.text) >= maxOutline {
		o.dropString()
	}
}

// dropString makes room for the members that follow a long string.
func (o *outliner) dropString() {
	if o.depth == 1 && o.stringStart < maxOutline {
		o.text = append(o.text[:o.stringStart], "null"...)
	}
}

func (o *outliner) keep(c byte) {
	if o.depth == 1 && len(o.text) < maxOutline {
		o.text = append(o.text, c)
	}
}

// closed returns the outline, completed if the object was cut inside a value.
func (o *outliner) closed() []byte {
	if o.inString {
		o.dropString()
	}
	return append(o.text, '}')
}
