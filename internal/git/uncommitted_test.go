package git

import (
	"fmt"
	"strings"
	"testing"
)

func TestCheckCommitted(t *testing.T) {
	part := "git -c protocol.file.allow=always submodule -q add " + project(t) + " part; git commit -qm part; "
	for name, c := range map[string]struct{ script, location, ref, want string }{
		"clean, at a later commit": {"", "", "v1", ""},
		"untracked":                {"echo x >task.json", "", "main", ""},
		"touched":                  {"touch -t 203001010000 run.sh", "", "main", ""},
		"taken as it stands":       {"echo x >>run.sh", "", "", ""},
		"bare":                     {"git clone -q --bare . ../tide.git; git -C ../tide.git symbolic-ref HEAD refs/heads/none", ".git", "v1", ""},
		"beside the subfolder":     {"echo x >>run.sh", "/lib", "main", ""},
		"edited and deleted":       {"echo x >>run.sh; rm lib/a.txt", "", "main", "lib/a.txt, run.sh"},
		"edited, at a later one":   {"echo x >>run.sh", "", "v1", "run.sh"},
		"staged":                   {"echo x >new; git add new; echo y >new", "", "main", "new"},
		"in the subfolder":         {"echo x >>lib/a.txt; git add lib", "/lib", "main", "a.txt"},
		"in a submodule":           {part + "echo x >>part/run.sh", "", "main", "part/run.sh"},
		"a submodule that moved":   {part + "git -C part checkout -q v1", "", "main", "part"},
		"a submodule left alone":   {part, "", "main", ""},
	} {
		t.Run(name, func(t *testing.T) {
			dir := project(t)
			sh(t, dir, c.script)
			s := must(Fetch(t.Context(), Request{Location: dir + c.location, Ref: c.ref}))
			defer s.Close()
			err := CheckCommitted(t.Context(), s.Repository())
			if (err == nil) != (c.want == "") || err != nil && !strings.Contains(fmt.Sprint(err), "changes to "+c.want+", and") {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}
