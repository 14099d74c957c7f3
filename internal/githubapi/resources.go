package githubapi

// A Repository has the fields that SAG reads, as have the other resources.
type Repository struct {
	ID            int64
	FullName      string `json:"full_name"`
	DefaultBranch string `json:"default_branch"`
	// Permissions are those of the token's user, who may have given the token fewer.
	Permissions *struct{ Push bool }
}

// A Pull is a pull request.
type Pull struct {
	Number        int
	NodeID        string `json:"node_id"`
	URL           string `json:"html_url"`
	State, Body   string
	Draft, Merged bool
	Head, Base    struct {
		Ref, SHA string
		Repo     Repository
	}
}

// A Ref is a branch or tag.
type Ref struct {
	Object struct{ SHA string }
}
