package rpc

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// From protocol 2026-07-28 a request repeats parts of its body in headers, for gateways to
// route by.

// The headers of streamable HTTP.
const (
	SessionHeader     = "Mcp-Session-Id"
	VersionHeader     = "Mcp-Protocol-Version"
	MethodHeader      = "Mcp-Method"
	NameHeader        = "Mcp-Name"
	ParamHeaderPrefix = "Mcp-Param-"
)

// maxMirrorDepth bounds how far into a schema the arguments to repeat are looked for.
const maxMirrorDepth = 16

// NameIn returns what a request's Mcp-Name header stands for, if its method has one.
func NameIn(m Message) (name string, ok bool) {
	switch m.Method {
	case CallTool, GetPrompt:
		return m.Params.Get("name").Text(), true
	case ReadResource:
		return m.Params.Get("uri").Text(), true
	case "tasks/get", "tasks/update", "tasks/cancel":
		return m.Params.Get("taskId").Text(), true
	default:
		return "", false
	}
}

// RepeatName sets the headers that repeat a message's method and name.
func RepeatName(header http.Header, m Message) {
	header.Set(MethodHeader, EncodeHeader(m.Method))
	if name, ok := NameIn(m); ok {
		header.Set(NameHeader, EncodeHeader(name))
	} else {
		header.Del(NameHeader)
	}
}

// A Mirror knows which arguments a server's tools want in headers too. The zero value knows of
// none. It is safe for concurrent use.
type Mirror struct {
	tools sync.Map // a tool's name, to its []mirrored
}

type mirrored struct {
	path   []string
	header string
}

// Learn takes in a page of tools.
func (m *Mirror) Learn(page JSON) {
	for _, tool := range page.Get("tools").Elements() {
		if name := tool.Get("name").Text(); strings.Contains(string(tool), "x-mcp-header") {
			m.tools.Store(name, findMirrored(tool.Get("inputSchema"), nil))
		} else {
			m.tools.Delete(name)
		}
	}
}

func findMirrored(schema JSON, path []string) (found []mirrored) {
	if len(path) == maxMirrorDepth {
		return nil
	}
	for name, property := range schema.Get("properties").Members() {
		inner := append(slices.Clip(path), name)
		if header := property.Get("x-mcp-header").Text(); isToken(header) {
			found = append(found, mirrored{inner, ParamHeaderPrefix + header})
		}
		found = append(found, findMirrored(property, inner)...)
	}
	return found
}

// isToken reports whether text can be part of a header's name.
func isToken(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
	})
}

// Repeat sets the headers that repeat a message. Covered are the arguments whose headers
// someone else has written. Those stay, for the server to judge.
func (m *Mirror) Repeat(header http.Header, message Message, covered JSON) {
	RepeatName(header, message)
	if message.Method != CallTool {
		return
	}
	known, _ := m.tools.Load(message.Params.Get("name").Text())
	arguments, _ := known.([]mirrored)
	for _, argument := range arguments {
		value := message.Params.Get("arguments").Get(argument.path...)
		if text, ok := headerText(value); ok && covered.Get(argument.path...).Key() != value.Key() {
			header.Set(argument.header, EncodeHeader(text))
		}
	}
}

func headerText(value JSON) (text string, ok bool) {
	if number, err := strconv.ParseFloat(string(value), 64); err == nil {
		return strconv.FormatFloat(number, 'f', -1, 64), true
	}
	if value == "true" || value == "false" {
		return string(value), true
	}
	return value.Text(), value.IsString()
}

const base64Prefix, base64Suffix = "=?base64?", "?="

// EncodeHeader returns the header value that stands for text.
func EncodeHeader(text string) string {
	isPrintable := !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	if isPrintable && text == strings.TrimSpace(text) && !looksEncoded(text) {
		return text
	}
	return inBase64(text)
}

// HeaderMatches reports whether a header value stands for text.
func HeaderMatches(value, text string) bool {
	return value == inBase64(text) || value == text && !looksEncoded(value)
}

func inBase64(text string) string {
	return base64Prefix + base64.StdEncoding.EncodeToString([]byte(text)) + base64Suffix
}

func looksEncoded(value string) bool {
	return strings.HasPrefix(value, base64Prefix) && strings.HasSuffix(value, base64Suffix)
}
