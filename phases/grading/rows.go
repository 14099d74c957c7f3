package grading

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sag/sag/internal/text"
)

// MaxFile is the size of the largest file of instances or predictions.
const MaxFile = 1 << 30

// readRows reads the rows of a file, each of which has an instance_id.
func readRows(path string, each func(row json.RawMessage, line int) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	tooLarge := fmt.Errorf("%s is larger than 1 GiB: split it", path)
	if info, err := file.Stat(); err == nil && info.Size() > MaxFile {
		return tooLarge
	}
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), MaxFile+1))
	if err != nil {
		return err
	} else if len(data) > MaxFile {
		return tooLarge
	}
	if err := parseRows(data, each); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// parseRows takes the three forms that SWE-bench reads: one row a line, a list of rows, and an object with a row under each ID.
func parseRows(data []byte, each func(row json.RawMessage, line int) error) error {
	if !utf8.Valid(data) {
		return errors.New("it is not UTF-8 text: give JSON or JSONL, saved as UTF-8")
	}
	var counted int64
	line, rows := 1, 0
	// Offsets only grow, so that the lines are counted once.
	lineAt := func(offset int64) int {
		line += bytes.Count(data[counted:offset], []byte("\n"))
		counted = offset
		return line
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	for {
		var value json.RawMessage
		start := int64(len(data) - len(bytes.TrimLeft(data[decoder.InputOffset():], " \t\r\n")))
		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			// The offset of a Decoder's error does not count from the start of the data.
			if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data[start:], new(json.RawMessage))); ok {
				start += max(syntax.Offset-1, 0)
			}
			return fmt.Errorf("line %d: not valid JSON: %w", lineAt(start), err)
		}
		for _, row := range rowsOf(value) {
			at := lineAt(start + row.offset)
			if row.value[0] != '{' {
				return fmt.Errorf("line %d: a row must be an object with an instance_id, not %s", at, text.Clip(text.Line(string(row.value)), 40))
			}
			if err := each(row.value, at); err != nil {
				if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
					err = fmt.Errorf("%s must be text, not a JSON %s", wrong.Field, wrong.Value)
				}
				return fmt.Errorf("line %d: %w", at, err)
			}
			rows++
		}
	}
	if rows == 0 {
		return errors.New("it has no rows")
	}
	return nil
}

// rowsOf returns the rows in a valid JSON value.
func rowsOf(value json.RawMessage) []member {
	inner := members(value)
	if value[0] == '[' {
		return inner
	}
	keyed := len(inner) > 0
	for _, m := range inner {
		keyed = keyed && m.value[0] == '{'
	}
	if keyed {
		return inner
	}
	return []member{{value: value}}
}

// A member is an item of a list or of an object, and where its value starts in that.
type member struct {
	key    string
	value  json.RawMessage
	offset int64
}

// members returns what a valid JSON list or object holds, in order.
func members(value json.RawMessage) (all []member) {
	decoder := json.NewDecoder(bytes.NewReader(value))
	if _, err := decoder.Token(); err != nil || value[0] != '[' && value[0] != '{' {
		return nil
	}
	for decoder.More() {
		var m member
		if value[0] == '{' {
			key, _ := decoder.Token()
			m.key, _ = key.(string)
		}
		if decoder.Decode(&m.value) != nil {
			break
		}
		m.offset = decoder.InputOffset() - int64(len(m.value))
		all = append(all, m)
	}
	return all
}
