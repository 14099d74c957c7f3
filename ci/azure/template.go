package azure

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/ci/internal/cifile"
	"github.com/sag/sag/ledger/tooling"
)

const (
	expression tooling.Pattern = `(?s)\$\{\{(.*?)\}\}`
	directive  tooling.Pattern = `(?s)^\$\{\{\s*(if|elseif|else|insert|each\s+(\w+)\s+in)\b(.*)\}\}$`
)

// parameters returns the scope of a file: the parameters that it is given, over its defaults.
func (r *reader) parameters(root, given *cifile.Node) scope {
	declared := root.Get("parameters")
	if declared.Is(cifile.Sequence) {
		declared = root.New(cifile.Mapping)
		for _, item := range r.Items(root.Get("parameters")) {
			declared.Set(item.Get("name").String(), item.Get("default"))
		}
	}
	r.SpendOn(declared, given)
	return scope{names: map[string]*cifile.Node{"parameters": cifile.Overlay(declared, given)}, variables: r.variables}
}

// expand returns a node with its template expressions evaluated.
func (r *reader) expand(n *cifile.Node, s scope) *cifile.Node {
	switch {
	case n == nil || !r.Spend(len(n.Text)):
		return nil
	case n.Is(cifile.Sequence):
		out, taken := n.New(cifile.Sequence), false
		for _, item := range n.List {
			key, body := item.First()
			if item.Len() != 1 || !directive.Match(key) {
				out.List = append(out.List, r.Items(r.expand(item, s))...)
				continue
			}
			parts := r.insertion(key, body, s, &taken)
			if r.SpendOn(parts...) && slices.ContainsFunc(parts, func(part *cifile.Node) bool { return part.Is(cifile.Mapping) }) {
				parts = []*cifile.Node{cifile.Overlay(parts...)} // the keys of one item
			}
			for _, part := range parts {
				out.List = append(out.List, r.Items(part)...)
			}
		}
		return out
	case n.Is(cifile.Mapping):
		out, taken := n.New(cifile.Mapping), false
		for key, value := range n.All() {
			if !directive.Match(key) {
				out.Set(r.expand(n.NewText(key), s).String(), r.expand(value, s))
				continue
			}
			for _, part := range r.insertion(key, value, s, &taken) {
				r.SpendOn(part)
				for key, value := range part.All() {
					out.Set(key, value)
				}
			}
		}
		return out
	case !strings.Contains(n.Text, "${{"):
		return n
	}
	var whole *cifile.Node
	text := expression.Regexp().ReplaceAllStringFunc(n.Text, func(written string) string {
		value, _ := r.evaluate(written[3:len(written)-2], s)
		if written == strings.TrimSpace(n.Text) && !value.Is(cifile.Scalar) {
			whole = value
		}
		if !r.Spend(len(value.String())) {
			return ""
		}
		return value.String()
	})
	if whole != nil {
		return whole
	}
	return n.NewText(text)
}

// insertion returns what a key such as ${{ if x }} inserts. Taken says whether a branch of the current if has been.
func (r *reader) insertion(key string, body *cifile.Node, s scope, taken *bool) (parts []*cifile.Node) {
	found := directive.Regexp().FindStringSubmatch(key)
	switch word := found[1]; word {
	case "insert":
	case "if", "elseif", "else":
		if *taken && word != "if" {
			return nil
		}
		value, _ := r.evaluate(found[3], s)
		if *taken = word == "else" || truthy(value); !*taken {
			return nil
		}
	default:
		over, _ := r.evaluate(found[3], s)
		items := r.Items(over)
		if over.Is(cifile.Mapping) {
			items = nil
			for key, value := range over.All() {
				pair := over.New(cifile.Mapping)
				pair.Set("key", over.NewText(key))
				pair.Set("value", value)
				items = append(items, pair)
			}
		}
		s.names = maps.Clone(s.names)
		for _, item := range items {
			s.names[strings.ToLower(found[2])] = item
			parts = append(parts, r.expand(body, s))
		}
		return parts
	}
	return []*cifile.Node{r.expand(body, s)}
}

// list returns the stages, jobs, steps or variables of an expanded node, with those of local templates in their places.
// A template of another repository stays.
func (r *reader) list(parent *cifile.Node, key string, chain ...string) (items []*cifile.Node) {
	for _, item := range r.Items(parent.Get(key)) {
		if root, name := r.template(item, chain); name != "" {
			items = append(items, r.list(root, key, append(slices.Clip(chain), name)...)...)
		} else {
			items = append(items, item)
		}
	}
	return items
}

// template returns the expanded file, if an item uses a local one.
func (r *reader) template(item *cifile.Node, chain []string) (root *cifile.Node, name string) {
	name = strings.TrimSuffix(strings.ReplaceAll(item.Get("template").String(), `\`, "/"), "@self")
	if name == "" || strings.Contains(name, "@") {
		return nil, ""
	}
	if !path.IsAbs(name) {
		name = path.Join(path.Dir(item.File()), name)
	}
	name = strings.TrimPrefix(path.Clean(name), "/")
	root = r.Include(chain, name)
	return r.expand(root, r.parameters(root, item.Get("parameters"))), name
}
