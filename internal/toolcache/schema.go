package toolcache

import (
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpretry/mcpretry/internal/jsonvalue"
)

// This file finds the key in a tool's input schema, and takes it out. A key inside an object is
// named by a JSON Pointer, as package idempotency takes it.

const (
	// maxKeyDepth is how many objects deep a key is looked for.
	maxKeyDepth = 2
	// These bound the work on a schema whose references go round in a circle, or fan out.
	maxReferences = 8
	maxObjects    = 1000
)

// An object is the schema of one object within a tool's arguments.
type object struct {
	schema map[string]any
	path   []string // from the arguments
	// needsMore means that this object, or one around it, requires something besides the way to the key.
	needsMore bool
}

// findKey returns the name of the argument that carries the key, or "", and [Facts].KeyHolder.
// The outermost key counts. Two at one depth are some records' keys, and neither is the call's.
func findKey(root map[string]any) (argument, holder string) {
	level := []object{{schema: objectIn(root, root)}}
	for range maxKeyDepth + 1 {
		holders := slices.DeleteFunc(slices.Clone(level), func(o object) bool { return o.keyProperty() == "" })
		switch {
		case len(holders) > 1:
			return "", ""
		case len(holders) == 1:
			found, key := holders[0], holders[0].keyProperty()
			if found.needsMoreThan(key) {
				holder = nameOf(found.path)
			}
			return nameOf(append(found.path, key)), holder
		}
		level = objectsWithin(root, level)
	}
	return "", ""
}

func (o object) keyProperty() string {
	for _, name := range KeyArguments() {
		// The schema false forbids a property rather than declaring it.
		if property, ok := jsonvalue.Member(o.schema, "properties")[name]; ok && property != false {
			return name
		}
	}
	return ""
}

// needsMoreThan reports whether a call would be invalid if we added this object, with nothing in it
// but the named property. The arguments themselves are always there.
func (o object) needsMoreThan(name string) bool {
	return o.needsMore || len(o.path) > 0 && len(requiredBesides(o.schema, name)) > 0
}

// objectsWithin returns the properties of the outer objects that are objects too.
func objectsWithin(root map[string]any, outer []object) (inner []object) {
	for _, o := range outer {
		properties := jsonvalue.Member(o.schema, "properties")
		for name := range properties {
			if schema := objectIn(root, jsonvalue.Member(properties, name)); schema != nil {
				inner = append(inner, object{schema, slices.Concat(o.path, []string{name}), o.needsMoreThan(name)})
			}
			if len(inner) > maxObjects {
				return nil
			}
		}
	}
	return inner
}

// objectIn returns the part of root that lists a schema's properties, or nil. Generated schemas
// put it behind a reference, and that behind a choice between it and null.
func objectIn(root, schema map[string]any) map[string]any {
	for range maxReferences {
		if schema == nil || schema["properties"] != nil {
			return schema
		}
		reference, _ := schema["$ref"].(string)
		pointer, isLocal := strings.CutPrefix(reference, "#")
		if !isLocal {
			schema = onlyChoice(schema)
			continue
		}
		schema = root
		for step := range jsontext.Pointer(pointer).Tokens() {
			schema = jsonvalue.Member(schema, step)
		}
	}
	return nil
}

// onlyChoice returns the one schema besides null that a schema is made of, or nil.
func onlyChoice(schema map[string]any) map[string]any {
	var choices []map[string]any
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		listed, _ := schema[keyword].([]any)
		for _, each := range listed {
			if choice, _ := each.(map[string]any); choice["type"] != "null" {
				choices = append(choices, choice)
			}
		}
	}
	if len(choices) != 1 {
		return nil
	}
	return choices[0]
}

func requiredBesides(schema map[string]any, name string) []any {
	required, _ := schema["required"].([]any)
	// A session that is not go-sdk's may list schemas that were written in Go.
	names, _ := schema["required"].([]string)
	for _, each := range names {
		required = append(required, each)
	}
	return slices.DeleteFunc(slices.Clone(required), func(each any) bool { return each == name })
}

func nameOf(path []string) string {
	if len(path) == 1 {
		return path[0]
	}
	var pointer jsontext.Pointer
	for _, step := range path {
		pointer = pointer.AppendToken(step)
	}
	return string(pointer)
}

// IsNested reports whether an argument's name leads into an object.
func IsNested(argument string) bool {
	return strings.HasPrefix(argument, "/") && strings.Count(argument, "/") > 1
}

// WithoutKey returns a copy of an input schema that lacks the key's argument.
func WithoutKey(inputSchema any, argument string) map[string]any {
	root, _ := deepCopy(jsonvalue.Object(inputSchema)).(map[string]any)
	path := []string{argument}
	if IsNested(argument) {
		path = slices.Collect(jsontext.Pointer(argument).Tokens())
	}
	holder, key := objectIn(root, root), path[len(path)-1]
	for _, step := range path[:len(path)-1] {
		holder = objectIn(root, jsonvalue.Member(jsonvalue.Member(holder, "properties"), step))
	}
	delete(jsonvalue.Member(holder, "properties"), key)
	if holder["required"] != nil {
		holder["required"] = requiredBesides(holder, key)
	}
	return root
}

// deepCopy copies decoded JSON. Encoding it again would change the types or the digits of its numbers.
func deepCopy(value any) any {
	switch value := value.(type) {
	case map[string]any:
		copied := maps.Clone(value)
		for name, member := range value {
			copied[name] = deepCopy(member)
		}
		return copied
	case []any:
		copied := slices.Clone(value)
		for i, item := range value {
			copied[i] = deepCopy(item)
		}
		return copied
	default:
		return value
	}
}
