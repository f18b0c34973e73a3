package rpc

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"iter"
	"regexp"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"
)

const (
	// keptEnd is how much is kept of each end of a line that is too long, to find its ID.
	keptEnd = 4 << 10
	// pipeSize is what a pipe holds, and so the most that one read of it gives.
	pipeSize = 64 << 10
)

// A line is a line without its end. Of one that is too long, text is the start and tail the end.
type line struct{ text, tail string }

func (l line) isTooLong() bool { return l.tail != "" }

// A lineReader reads lines in bounded memory.
type lineReader struct {
	in    *bufio.Reader
	limit int
	// inEvents means that a carriage return alone ends a line too.
	inEvents bool
	afterCR  bool
}

// buffers hold a message while it arrives. Fresh memory would cost more than the reading does.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func borrowBuffer() *bytes.Buffer {
	buffer := buffers.Get().(*bytes.Buffer)
	buffer.Reset()
	return buffer
}

// next returns the next line. With an error it returns what came before that.
func (r *lineReader) next() (l line, err error) {
	if _, err := r.in.Peek(1); err != nil {
		return line{}, err
	}
	kept := borrowBuffer()
	defer buffers.Put(kept)
	for isOver := false; !isOver; {
		var part []byte
		part, isOver, err = r.nextPart()
		kept.Write(part)
		if l.isTooLong() || kept.Len() > r.limit {
			l.text = cmp.Or(l.text, string(kept.Bytes()[:keptEnd]))
			kept.Next(kept.Len() - keptEnd)
			l.tail = kept.String()
			isOver = isOver || r.inEvents // where it ends the stream
		} else if !isOver && !r.inEvents && bytes.HasSuffix(part, []byte("}")) {
			// Some programs write no line feed, and go-sdk needs none.
			isOver = endsInMessage(kept.String())
		}
	}
	if !l.isTooLong() {
		l.text = kept.String()
	}
	return l, err
}

// nextPart returns as much of a line as has arrived, which is valid until the next call.
func (r *lineReader) nextPart() (part []byte, endsLine bool, _ error) {
	if _, err := r.in.Peek(1); err != nil {
		return nil, true, err
	}
	arrived, _ := r.in.Peek(r.in.Buffered())
	part, _, endsLine = bytes.Cut(arrived, []byte("\n"))
	completesCRLF := r.afterCR && endsLine && len(part) == 0
	if r.afterCR = false; r.inEvents {
		part, _, r.afterCR = bytes.Cut(part, []byte("\r"))
	}
	_, _ = r.in.Discard(min(len(part)+1, len(arrived))) // all of that is buffered
	return part, (endsLine || r.afterCR) && !completesCRLF, nil
}

// Frames yields the lines of a host that are not blank, until its input ends.
func Frames(in io.Reader) iter.Seq[Frame] {
	return func(yield func(Frame) bool) {
		lines := lineReader{in: bufio.NewReaderSize(in, pipeSize), limit: MaxMessage + len("\r")}
		for goOn := true; goOn; {
			l, err := lines.next()
			if l.isTooLong() {
				m, _ := Skim(l.text, l.tail)
				goOn = yield(refusing(m.ID, jsonrpc.CodeInvalidRequest, ErrTooLarge.Error()))
			} else if strings.TrimSpace(l.text) != "" {
				goOn = yield(Decode(l.text))
			}
			goOn = goOn && err == nil
		}
	}
}

// A Found is a message in a child's output.
type Found struct {
	Message
	// Alone means that it started its line, as the protocol asks.
	Alone bool
	// Err, if set, is why the message is only skimmed: [ErrTooLarge], or a [*Malformed].
	Err error
}

// Find yields the messages among whatever else a child prints, until its output ends. It looks
// only at the outermost objects, so that what is nested in a log record is never taken for a message.
func Find(in io.Reader) iter.Seq[Found] {
	return func(yield func(Found) bool) {
		lines := lineReader{in: bufio.NewReaderSize(in, pipeSize), limit: MaxMessage}
		var indented strings.Builder
		for {
			l, err := lines.next()
			for _, found := range findIn(joinIndented(&indented, l)) {
				cutShortByExit := found.Err != nil && err != nil
				if !cutShortByExit && !yield(found) {
					return
				}
			}
			if err != nil {
				return
			}
		}
	}
}

// joinIndented gathers the lines of an indented object, and returns them as one with the last.
// The protocol forbids indented JSON, but go-sdk reads it, so servers exist that send it.
func joinIndented(gathered *strings.Builder, l line) line {
	isOpen := gathered.Len() > 0
	switch {
	case isOpen && strings.HasPrefix(l.text, "}"):
		l.text = gathered.String() + l.text
	case isOpen && strings.IndexAny(l.text, " \t") == 0 && gathered.Len() < MaxMessage:
		gathered.WriteString(l.text)
		return line{}
	}
	if gathered.Reset(); strings.HasSuffix(strings.TrimSpace(l.text), "{") && !l.isTooLong() {
		gathered.WriteString(" {") // a log may quote a message so, and thus it is never Alone
	}
	return l
}

func findIn(l line) (all []Found) {
	if l.isTooLong() {
		_, object, _ := strings.Cut(l.text, "{")
		if m, isRPC := Skim("{"+object, l.tail); isRPC {
			return []Found{{Message: m, Err: ErrTooLarge}}
		}
		return nil
	}
	// Most lines are one message, which then need not be searched for.
	if strings.HasPrefix(l.text, "{") {
		if m := Decode(l.text).Only(); m != (Message{}) {
			return []Found{{Message: m, Alone: true}}
		}
	}
	for start, object := range objectsIn(l.text) {
		m, isRPC := Skim(object, "")
		reason := validate(object)
		switch {
		case !isRPC:
		case reason == nil && (m.Method != "" || m.IsResponse()):
			all = append(all, Found{Message: m, Alone: start == 0})
		case reason != nil && start == 0:
			// Further along a line it may be a log's shortened quotation, which the real one follows.
			all = append(all, Found{Message: m, Alone: true, Err: &Malformed{Reason: reason, Content: m.Result}})
		}
	}
	return all
}

// Salvage returns what is wrong with a text that has the shape of the reply to id, but is not
// valid JSON. It returns nil for any other, such as one that was cut short.
func Salvage(text string, id JSON) *Malformed {
	text = strings.TrimSpace(text)
	if m, isRPC := Skim(text, ""); isRPC && m.Answers(id) && strings.HasSuffix(text, "}") {
		if reason := validate(text); reason != nil {
			return &Malformed{Reason: reason, Content: m.Result}
		}
	}
	return nil
}

var objectStart = regexp.MustCompile(`\{\s*"`)

// objectsIn yields each stretch of text that starts as a JSON object does, with its offset. It
// runs to the closing brace, or else to the end.
func objectsIn(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for at := 0; ; {
			start := objectStart.FindStringIndex(text[at:])
			if start == nil {
				return
			}
			at += start[0]
			object := text[at:]
			gjson.ForEachLine(object, func(first gjson.Result) bool {
				object = first.Raw
				return false
			})
			if !yield(at, object) {
				return
			}
			at += len(object)
		}
	}
}

func endsInMessage(text string) (ends bool) {
	for start, object := range objectsIn(text) {
		isLast := start+len(object) == len(text)
		ends = isLast && !strings.HasPrefix(text, "[") && Decode(object).Messages != nil
	}
	return ends
}
