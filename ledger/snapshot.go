package ledger

// A Fork says what a run of ModeTest starts from, and what it was given. Its RunStarted has the
// snapshot's run as its Parent, and that run's outcomes as its Original.
type Fork struct {
	// Snapshot names the workspace whose snapshot was forked.
	Snapshot string `json:"snapshot"`
	// Files is how the sources differ from the snapshot's.
	Files   FileChanges `json:"files"`
	Patches []Patch     `json:"patches,omitempty"`
	// Select has the tests that were asked for, if not all were.
	Select  []string `json:"select,omitempty"`
	Offline bool     `json:"offline,omitempty"`
}

// FileChanges lists the first paths of each kind. Count counts them all.
type FileChanges struct {
	Added    []string `json:"added,omitempty"`
	Modified []string `json:"modified,omitempty"`
	Deleted  []string `json:"deleted,omitempty"`
	Count    int      `json:"count"`
}

// A Patch is a diff that was applied to the sources.
type Patch struct {
	Name string `json:"name"`
	Diff Blob   `json:"diff,omitzero"`
}

// Reuse says how much of a snapshot a part has kept.
type Reuse struct {
	// Emptied says why only its downloads were kept, if so.
	Emptied string `json:"emptied,omitempty"`
	// NotEmptied says why that was called for, where the want of a network ruled it out.
	NotEmptied string `json:"not_emptied,omitempty"`
}
