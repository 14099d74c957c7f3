package cifile

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A Node is a YAML value with its aliases and merge keys resolved. Nodes are shared, so only a new one may be changed.
// The nil Node is a value that is absent, and every method but Set takes it.
type Node struct {
	Kind Kind
	// Text is a scalar as it was written, so that 3.10 stays 3.10.
	Text string
	List []*Node
	// Tag is set for a tag of the CI system's own, such as "!reference".
	Tag string

	keys   []string
	values map[string]*Node
	file   string
	line   int
}

// A Kind is the type of a Node.
type Kind int

// The kinds.
const (
	Null Kind = iota
	Scalar
	Sequence
	Mapping
)

func convert(from *yaml.Node, file string, done map[*yaml.Node]*Node) *Node {
	from = cmp.Or(from.Alias, from)
	if n, ok := done[from]; ok {
		return n
	}
	n := &Node{file: file, line: from.Line}
	if done[from] = n; !strings.HasPrefix(from.Tag, "!!") {
		n.Tag = from.Tag
	}
	switch from.Kind {
	case yaml.SequenceNode:
		n.Kind = Sequence
		for _, item := range from.Content {
			n.List = append(n.List, convert(item, file, done))
		}
	case yaml.MappingNode:
		n.Kind = Mapping
		for pair := range slices.Chunk(from.Content, 2) {
			value := convert(pair[1], file, done)
			if pair[0].ShortTag() != "!!merge" {
				n.Set(cmp.Or(pair[0].Alias, pair[0]).Value, value)
				continue
			}
			for _, merged := range value.Items() {
				for key, v := range merged.All() {
					if n.Get(key) == nil {
						n.Set(key, v)
					}
				}
			}
		}
	default:
		if from.ShortTag() != "!!null" {
			n.Kind, n.Text = Scalar, strings.ReplaceAll(from.Value, "\x00", "")
		}
	}
	return n
}

// New returns an empty node that stands at n's place.
func (n *Node) New(kind Kind) *Node {
	if n == nil {
		return &Node{Kind: kind}
	}
	return &Node{Kind: kind, file: n.file, line: n.line}
}

// NewText returns a scalar that stands at n's place.
func (n *Node) NewText(text string) *Node {
	scalar := n.New(Scalar)
	scalar.Text = text
	return scalar
}

// Set gives a key of a mapping its value. A nil value changes nothing.
func (n *Node) Set(key string, value *Node) {
	if value == nil {
		return
	}
	if n.values == nil {
		n.values = map[string]*Node{}
	}
	if n.values[key] == nil {
		n.keys = append(n.keys, key)
	}
	n.values[key] = value
}

// Is reports whether the node is of a kind. An absent one is Null.
func (n *Node) Is(kind Kind) bool { return n == nil && kind == Null || n != nil && n.Kind == kind }

// Get follows keys through mappings.
func (n *Node) Get(keys ...string) *Node {
	for _, key := range keys {
		if n == nil {
			break
		}
		n = n.values[key]
	}
	return n
}

// Or returns the value of a mapping's key, or else n: for what may be written as "x" or as "{name: x}".
func (n *Node) Or(key string) *Node {
	if n.Is(Mapping) {
		return n.Get(key)
	}
	return n
}

// All yields a mapping's keys and values in the order written.
func (n *Node) All() iter.Seq2[string, *Node] {
	return func(yield func(string, *Node) bool) {
		if n == nil {
			return
		}
		for _, key := range n.keys {
			if !yield(key, n.values[key]) {
				return
			}
		}
	}
}

// First returns a mapping's first key and its value, or a scalar's text and nil.
func (n *Node) First() (string, *Node) {
	for key, value := range n.All() {
		return key, value
	}
	return n.String(), nil
}

// Len returns the number of a mapping's keys or a sequence's items.
func (n *Node) Len() int {
	if n == nil {
		return 0
	}
	return len(n.keys) + len(n.List)
}

// String returns a scalar's text, or "".
func (n *Node) String() string {
	if n == nil {
		return ""
	}
	return n.Text
}

// True reports whether the node is one of YAML 1.1's words for true.
func (n *Node) True() bool {
	return slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(n.String()))
}

// False reports whether the node is one of YAML 1.1's words for false.
func (n *Node) False() bool {
	return slices.Contains([]string{"false", "no", "off"}, strings.ToLower(n.String()))
}

// Items returns a sequence's items, with those of nested sequences in their places. Any other value but null is one item.
func (n *Node) Items() (items []*Node) {
	switch {
	case n.Is(Null):
		return nil
	case n.Kind != Sequence:
		return []*Node{n}
	}
	for _, item := range n.List {
		items = append(items, item.Items()...)
	}
	return items
}

// Strings returns the text of each of the Items.
func (n *Node) Strings() (texts []string) {
	for _, item := range n.Items() {
		texts = append(texts, item.Text)
	}
	return texts
}

// File returns the file in which the node was written.
func (n *Node) File() string { return n.New(Null).file }

// Source returns "file:line", or "" for a node that no file has.
func (n *Node) Source() string {
	if n.File() == "" {
		return ""
	}
	return fmt.Sprintf("%s:%d", n.file, n.line)
}

// Overlay returns a mapping with the keys of all the mappings, at the place of the last. A later key wins.
func Overlay(mappings ...*Node) *Node {
	all := mappings[len(mappings)-1].New(Mapping)
	for _, mapping := range mappings {
		for key, value := range mapping.All() {
			all.Set(key, value)
		}
	}
	return all
}
