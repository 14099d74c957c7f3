package workflow

import (
	"encoding/json"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The values of expressions are nil, bool, json.Number, string, []any and object. A number keeps
// its text, so that 3.10 stays 3.10.
//
// What cannot be known yet is a string too, with a hole in it: a name between two NULs. The name
// is "$VARIABLE" where the step's shell will have the value, and else says what is missing.

// An object's keys are looked up without regard to case. Those of contexts and of a matrix's top level are in lower case.
type object = map[string]any

func unknown(what string) string      { return "\x00" + what + "\x00" }
func deferred(variable string) string { return unknown("$" + variable) }

var hole = regexp.MustCompile("\x00([^\x00]*)\x00?")

func vague(v any) bool {
	text, _ := v.(string)
	return strings.Contains(text, "\x00")
}

// obscure turns a vague value into one that no variable holds.
func obscure(v any) string {
	return unknown(strings.TrimPrefix(hole.FindStringSubmatch(toText(v))[1], "$"))
}

// plain returns text with its holes left empty.
func plain(text string) string {
	if !vague(text) {
		return text
	}
	return hole.ReplaceAllString(text, "")
}

func truthy(v any) bool {
	switch v := v.(type) {
	case nil:
		return false
	case bool:
		return v
	case string:
		return v != ""
	case json.Number:
		return toNumber(v) != 0
	}
	return true
}

func toText(v any) string {
	switch v := v.(type) {
	case bool:
		return strconv.FormatBool(v)
	case string:
		return v
	case json.Number:
		return string(v)
	case []any:
		return "Array"
	case object:
		return "Object"
	}
	return ""
}

var decimal = regexp.MustCompile(`^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?$`)

func toNumber(v any) float64 {
	text := strings.TrimSpace(toText(v))
	switch {
	case v == true:
		return 1
	case v == false, text == "":
		return 0
	case !decimal.MatchString(text):
		return math.NaN()
	}
	n, _ := strconv.ParseFloat(text, 64)
	return n
}

// compare orders two values as GitHub does: strings without regard to case, anything else as
// numbers. It reports false where they have no order.
func compare(a, b any) (int, bool) {
	x, isText := a.(string)
	if y, ok := b.(string); ok && isText {
		return strings.Compare(strings.ToUpper(x), strings.ToUpper(y)), true
	}
	switch x, y := toNumber(a), toNumber(b); {
	case x < y:
		return -1, true
	case x > y:
		return 1, true
	default:
		return 0, x == y
	}
}

func equal(a, b any) bool {
	order, ok := compare(a, b)
	return ok && order == 0
}

// scalar types a YAML scalar that was not quoted.
func scalar(text string) any {
	switch text {
	case "", "~", "null":
		return nil
	case "true", "True", "TRUE":
		return true
	case "false", "False", "FALSE":
		return false
	}
	if decimal.MatchString(text) {
		return json.Number(text)
	}
	return text
}

// lowerKeys puts an object's own keys in lower case, and leaves any other value as it is.
func lowerKeys(v any) any {
	fields, ok := v.(object)
	if !ok {
		return v
	}
	lower := make(object, len(fields))
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		lower[strings.ToLower(key)] = fields[key]
	}
	return lower
}
