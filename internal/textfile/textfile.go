// Package textfile reads the small files that people write by hand, such as rule files.
package textfile

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

const maxBytes = 1 << 20

// Read returns the text of a file, as [Decode] gives it.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err != nil {
		return nil, err
	}
	return Decode(path, data)
}

// Decode returns as UTF-8 a file of at most 1 MiB in UTF-8, UTF-16 or Windows-1252, with or
// without a byte order mark. An error gives the name, and nothing of the data.
func Decode(name string, data []byte) ([]byte, error) {
	if len(data) > maxBytes {
		return nil, fmt.Errorf("%s: the file is over the limit of %d MiB", name, maxBytes>>20)
	}
	text, err := encodingOf(data).NewDecoder().Bytes(data)
	if err != nil || bytes.Contains(text, []byte{0}) {
		return nil, fmt.Errorf("%s: the file is not UTF-8; save it as UTF-8", name)
	}
	return text, nil
}

// encodingOf is a part of the format of rule files, so files in users' hands rely on each case.
// Those for UTF-16 are YAML's own (section 5.2 of its specification).
//
// x/net/html/charset cannot stand in for it. That needs a byte order mark for UTF-16, and takes
// UTF-8 for Windows-1252 if its first kilobyte is ASCII, which would garble a pattern silently.
func encodingOf(data []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(data, []byte{0xFE, 0xFF}), len(data) >= 2 && data[0] == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	case bytes.HasPrefix(data, []byte{0xFF, 0xFE}), len(data) >= 2 && data[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case utf8.Valid(data):
		return unicode.UTF8BOM
	default:
		return charmap.Windows1252
	}
}
