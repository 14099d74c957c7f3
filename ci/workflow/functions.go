package workflow

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rhysd/actionlint"
)

// arity has the fewest arguments that each function takes.
var arity = map[string]int{
	"success": 0, "always": 0, "failure": 0, "cancelled": 0, "contains": 2, "startswith": 2, "endswith": 2,
	"format": 1, "join": 1, "tojson": 1, "fromjson": 1, "hashfiles": 1, "case": 3,
}

var placeholder = regexp.MustCompile(`\{\{|\}\}|\{\d+\}`)

func (s *scope) call(n *actionlint.FuncCallNode) any {
	name := strings.ToLower(n.Callee)
	if least, ok := arity[name]; !ok || len(n.Args) < least {
		return s.fail(fmt.Errorf("there is no function %s of %d arguments", n.Callee, len(n.Args)))
	}
	args := make([]any, len(n.Args))
	for i, arg := range n.Args {
		if args[i] = s.eval(arg); vague(args[i]) && (name != "format" || i == 0) {
			return obscure(args[i])
		}
	}
	upper := func(i int) string { return strings.ToUpper(toText(args[i])) }
	switch name {
	case "success":
		return !s.afterSkipped
	case "always":
		return true
	case "contains":
		if list, ok := args[0].([]any); ok {
			return slices.ContainsFunc(list, func(item any) bool { return equal(item, args[1]) })
		}
		return strings.Contains(upper(0), upper(1))
	case "startswith":
		return strings.HasPrefix(upper(0), upper(1))
	case "endswith":
		return strings.HasSuffix(upper(0), upper(1))
	case "format":
		return s.format(toText(args[0]), args[1:])
	case "join":
		return s.join(args[0], toText(append(args, ",")[1]))
	case "tojson":
		var out strings.Builder
		encoder := json.NewEncoder(&out)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		if encoder.Encode(args[0]) != nil {
			return unknown("toJSON")
		}
		return s.bounded(strings.TrimSuffix(out.String(), "\n"))
	case "fromjson":
		return s.fromJSON(toText(args[0]))
	case "hashfiles":
		return s.hashFiles(args)
	case "case":
		for len(args) > 2 && !truthy(args[0]) {
			args = args[2:]
		}
		return args[min(1, len(args)-1)]
	}
	return false
}

func (s *scope) format(layout string, args []any) string {
	return s.bounded(placeholder.ReplaceAllStringFunc(layout, func(found string) string {
		i, err := strconv.Atoi(strings.Trim(found, "{}"))
		switch {
		case found == "{{", found == "}}":
			return found[:1]
		case err != nil || i >= len(args):
			s.fail(fmt.Errorf("format has no argument for %s", found))
			return ""
		}
		return s.bounded(toText(args[i]))
	}))
}

func (s *scope) join(of any, separator string) string {
	list, ok := of.([]any)
	if !ok {
		return toText(of)
	}
	var out strings.Builder
	for i, item := range list {
		if i > 0 {
			out.WriteString(s.bounded(separator))
		}
		out.WriteString(s.bounded(toText(item)))
	}
	return s.bounded(out.String())
}

func (s *scope) fromJSON(text string) any {
	if strings.TrimSpace(text) == "" {
		return unknown("fromJSON of a value that only CI has")
	}
	var v any
	decoder := json.NewDecoder(strings.NewReader(s.bounded(text)))
	decoder.UseNumber()
	if err := decoder.Decode(&v); err != nil {
		return s.fail(fmt.Errorf("fromJSON cannot read %.60q", text))
	}
	return v
}

// hashFiles tells only whether there are such files, which is all that matters where caches miss.
func (s *scope) hashFiles(patterns []any) string {
	if slices.ContainsFunc(patterns, func(pattern any) bool { return s.exists(path.Clean(toText(pattern))) }) {
		return strings.Repeat("0", 64)
	}
	return ""
}

// exists reports whether a file matches a pattern, in which "**" is any number of folders.
func (r *reader) exists(pattern string) bool {
	found, ok := r.patterns[pattern]
	if ok {
		return found
	}
	// Most patterns match at the top, which spares the walk.
	matches, _ := fs.Glob(r.fsys, strings.ReplaceAll(pattern, "**/", ""))
	if found = len(matches) > 0; !found && strings.Contains(pattern, "**") {
		deep := strings.NewReplacer(`\*\*/`, `(?:.*/)?`, `\*\*`, `.*`, `\*`, `[^/]*`, `\?`, `[^/]`, `\[`, `[`, `\]`, `]`).Replace(regexp.QuoteMeta(pattern))
		if compiled, err := regexp.Compile("^" + deep + "(?:/|$)"); err == nil {
			found = slices.ContainsFunc(r.allFiles(), compiled.MatchString)
			r.work += len(r.names) / 1000
		}
	}
	r.patterns[pattern] = found
	return found
}

func (r *reader) allFiles() []string {
	if r.names == nil {
		_ = fs.WalkDir(r.fsys, ".", func(name string, _ fs.DirEntry, _ error) error { // a folder that cannot be read has no files
			r.names = append(r.names, name)
			return nil
		})
	}
	return r.names
}
