package upstream

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpretry/mcpretry/internal/proxy/wire"
)

// From protocol 2026-07-28 a request repeats parts of its body in headers, for gateways to
// route by. A host on stdio sends none, so the proxy writes them.

// maxMirrorDepth bounds how far into a schema the arguments to mirror are looked for.
const maxMirrorDepth = 16

// A mirrored is an argument that a tool's schema wants in a header too.
type mirrored struct {
	path   []string
	header string
}

// mirror adds the headers that repeat a message.
func (s *Server) mirror(header http.Header, x *exchange) {
	if version := wire.VersionIn(x.params); version != "" {
		header.Set(wire.VersionHeader, wire.EncodeHeader(version))
	}
	if x.IsResponse() || !wire.IsStateless(header.Get(wire.VersionHeader)) {
		return
	}
	header.Set(wire.MethodHeader, wire.EncodeHeader(x.Method))
	name, hasName := wire.NameIn(x.Method, x.params)
	if hasName {
		header.Set(wire.NameHeader, wire.EncodeHeader(name))
	}
	if x.header != nil {
		// The server is the judge of whether the host's own match the body.
		maps.Copy(header, x.header)
		return
	}
	if arguments, ok := s.mirrors.Load(name); ok && x.Method == wire.CallTool {
		for _, argument := range arguments.([]mirrored) {
			if text, ok := argument.textIn(x.params.Get("arguments")); ok {
				header.Set(wire.ParamHeaderPrefix+argument.header, wire.EncodeHeader(text))
			}
		}
	}
}

func (m mirrored) textIn(value json.RawMessage) (string, bool) {
	for _, name := range m.path {
		value = wire.ParseObject(value).Get(name)
	}
	if number, err := strconv.ParseFloat(string(value), 64); err == nil {
		return strconv.FormatFloat(number, 'f', -1, 64), true
	}
	switch {
	case string(value) == "true", string(value) == "false":
		return string(value), true
	case len(value) > 0 && value[0] == '"':
		return wire.String(value), true
	default:
		return "", false
	}
}

// learnMirrors notes which arguments of a listed tool go in headers.
func (s *Server) learnMirrors(name string, schema wire.Object) {
	if found := findMirrored(schema, nil); len(found) > 0 {
		s.mirrors.Store(name, found)
	} else {
		s.mirrors.Delete(name)
	}
}

func findMirrored(schema wire.Object, path []string) (found []mirrored) {
	if len(path) == maxMirrorDepth {
		return nil
	}
	for _, property := range schema.Object("properties") {
		inner, innerPath := wire.ParseObject(property.Value), append(slices.Clip(path), property.Name)
		if header := inner.String("x-mcp-header"); isToken(header) {
			found = append(found, mirrored{innerPath, header})
		}
		found = append(found, findMirrored(inner, innerPath)...)
	}
	return found
}

// isToken reports whether text can be part of a header's name.
func isToken(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
	})
}
