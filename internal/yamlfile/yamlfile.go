// Package yamlfile is the one way in which SAG reads YAML. A file holds at most one document, of a
// limited size also once its aliases are expanded. A byte order mark and CRLF line ends change nothing.
// Errors speak of the file as "it", for the caller to name.
package yamlfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"go.yaml.in/yaml/v3"
)

// MaxValues is the most values that a document may have, with its aliases expanded.
const MaxValues = 200_000

// A Document is a file that was read.
type Document struct {
	// Text has LF line ends and no byte order mark.
	Text string
	// Root is nil if the file holds no value.
	Root *yaml.Node
}

// Open reads a regular file of at most limit bytes.
func Open(fsys fs.FS, name string, limit int) (Document, error) {
	if info, err := fs.Stat(fsys, name); err != nil || !info.Mode().IsRegular() {
		return Document{}, errors.New("the repository has no such file")
	}
	file, err := fsys.Open(name)
	if err != nil {
		return Document{}, err
	}
	defer file.Close()
	return Read(file, limit)
}

// Read reads at most limit bytes, which is a whole number of KiB.
func Read(r io.Reader, limit int) (Document, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	switch {
	case err != nil:
		return Document{}, err
	case len(data) > limit && limit%(1<<20) == 0:
		return Document{}, fmt.Errorf("it is larger than %d MiB", limit>>20)
	case len(data) > limit:
		return Document{}, fmt.Errorf("it is larger than %d KiB", limit>>10)
	}
	d := Document{Text: strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "\r\n", "\n")}
	decoder := yaml.NewDecoder(strings.NewReader(d.Text))
	for first := true; ; first = false {
		var node yaml.Node
		switch err := decoder.Decode(&node); {
		case errors.Is(err, io.EOF):
			return d, nil
		case err != nil:
			return Document{}, fmt.Errorf("it is not valid YAML: %w", plain(err))
		case node.Content[0].ShortTag() == "!!null":
		case !first:
			return Document{}, errors.New("it holds more than one YAML document")
		case count(node.Content[0], map[*yaml.Node]int{}) > MaxValues:
			return Document{}, fmt.Errorf("it has more than %d values once its aliases are expanded", MaxValues)
		default:
			d.Root = node.Content[0]
		}
	}
}

// Decode stores the document in v. Keys that v has no field for are passed over.
func (d Document) Decode(v any) error {
	if d.Root == nil {
		return nil
	}
	return plain(d.Root.Decode(v))
}

// DecodeStrict is Decode for SAG's own files, in which an unknown key is an error.
func (d Document) DecodeStrict(v any) error {
	if d.Root == nil {
		return nil
	}
	decoder := yaml.NewDecoder(strings.NewReader(d.Text))
	decoder.KnownFields(true)
	return plain(decoder.Decode(v))
}

// plain takes the library's name and line breaks out of its error.
func plain(err error) error {
	if err == nil {
		return nil
	}
	if mismatch := (*yaml.TypeError)(nil); errors.As(err, &mismatch) {
		return errors.New(strings.Join(mismatch.Errors, "; "))
	}
	return errors.New(strings.TrimPrefix(err.Error(), "yaml: "))
}

func count(node *yaml.Node, counted map[*yaml.Node]int) int {
	if node.Alias != nil {
		node = node.Alias
	}
	if n, ok := counted[node]; ok {
		return n
	}
	counted[node] = MaxValues + 1 // what a node that contains itself comes to
	n := 1
	for _, child := range node.Content {
		n = min(n+count(child, counted), MaxValues+1)
	}
	counted[node] = n
	return n
}
