package view

// InPart returns words with the name of a part before them, if the run has several.
func InPart(part, words string) string {
	if part == "" {
		return words
	}
	return part + ": " + words
}
