package resultcard

import (
	"fmt"
	"slices"

	"github.com/sag/sag/internal/text"
)

// changeWords names the snapshot that a run started from, what had changed, and what came of that.
func (c *Card) changeWords() []string {
	change := c.Change
	words := []string{fmt.Sprintf("Snapshot: %s, of run %s.", change.Snapshot, change.Of)}
	files := "No file differs from the snapshot's"
	if f := change.Files; f.Count > 0 {
		paths := slices.Concat(f.Modified, marked(f.Added, " (added)"), marked(f.Deleted, " (deleted)"))
		files = "Change: " + text.Some(append(paths, make([]string, f.Count-len(paths))...), 5)
	}
	var patches []string
	for _, patch := range change.Patches {
		patches = append(patches, patch.Name)
	}
	if patches != nil {
		files += ", with " + text.Some(patches, 5)
	}
	words = append(words, files+".")
	var reused []string
	for _, step := range c.Assessment.Steps {
		if step.Receipt != nil && step.Receipt.Reused {
			reused = append(reused, text.Code(text.FirstLine(step.Command, 60)))
		}
	}
	if reused != nil {
		words = append(words, "Not run again: "+text.Some(reused, 3)+".")
	}
	if change.Emptied != "" {
		words = append(words, "Set up from the start, because "+change.Emptied+".")
	}
	if change.Problem == "" {
		words = append(words, fmt.Sprintf("Tests: %s newly red, %s newly green, %s new, %s gone.",
			text.Number(len(change.NewlyRed)), text.Number(len(change.NewlyGreen)), text.Number(len(change.New)), text.Number(len(change.Gone))))
	}
	return words
}

func marked(paths []string, mark string) (all []string) {
	for _, path := range paths {
		all = append(all, path+mark)
	}
	return all
}
