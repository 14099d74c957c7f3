package git

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// onlyHistory fails unless every object of the repository in dir belongs to HEAD's history, or is a tag in it.
func onlyHistory(t *testing.T, dir string) {
	t.Helper()
	equal(t, "objects", sh(t, dir, "git fsck --unreachable; git cat-file --batch-all-objects --batch-check | grep -v ' tag ' | cut -c-40 | sort"),
		sh(t, dir, "git rev-list --objects HEAD | cut -c-40 | sort"))
}

func TestNothingLaterThanTheCommitEnters(t *testing.T) {
	dir, srv := project(t), newServer(t)
	sh(t, dir, `git tag light v1^{}; git -c advice.nestedTag=false tag -a nested -m nested v1; git tag -a v2 -m 'the fix'; git tag blob HEAD:lib/a.txt
		git checkout -q --orphan pages; git commit -qm pages; git checkout -q main; git gc -q
		git clone -q --bare . ../bare; git -C ../bare repack -qadb; git clone -q . ../clone; git clone -q . ../behind; git -C ../behind checkout -q v1`)
	first := sh(t, dir, "git rev-parse v1^{}")
	for name, req := range map[string]Request{
		"bare":      {Location: dir + "/../bare", Ref: "v1"},
		"clone":     {Location: dir + "/../clone", Ref: first},
		"file URL":  {Location: "file://" + dir + "/../clone", Ref: "v1"},
		"work tree": {Location: dir + "/../behind"},
		"remote":    {Location: srv.publish(t, dir, "open/tide"), Ref: first},
	} {
		t.Run(name, func(t *testing.T) {
			_, out := checkout(t, req)
			onlyHistory(t, out)
			equal(t, "tags", sh(t, out, "git tag"), "light\nnested\nv1")
			equal(t, "branches", sh(t, out, "git rev-parse origin/main origin/old; git branch -r --list '*pages'"), first+"\n"+first)
		})
	}

	outer := project(t)
	sh(t, outer, "git -c protocol.file.allow=always submodule -q add "+dir+" part; git -C part checkout -q v1; git commit -qam part")
	for _, ref := range []string{"", "main"} {
		_, out := checkout(t, Request{Location: outer, Ref: ref})
		onlyHistory(t, out+"/part")
	}
}

func TestBranchesStayAtAMergeBase(t *testing.T) {
	const commits = 40
	for seed := range uint64(3) {
		random, dir := rand.New(rand.NewPCG(seed, 0)), t.TempDir()
		var stream strings.Builder
		for i := 1; i <= commits; i++ {
			// The clocks are wrong, as in real histories.
			fmt.Fprintf(&stream, "commit refs/heads/b%d\nmark :%[1]d\ncommitter a <a@example.test> %d +0000\ndata 3\n%03[1]d\n", i, 1700000000+10*i+random.IntN(30))
			if i > 2 {
				fmt.Fprintf(&stream, "from :%d\n", i-1-random.IntN(min(i-1, 5)))
			}
			if i > 2 && random.IntN(3) == 0 {
				fmt.Fprintf(&stream, "merge :%d\n", 1+random.IntN(i-1))
			}
			fmt.Fprintf(&stream, "M 644 inline file\ndata 3\n%03d\n", i)
		}
		sh(t, dir, "git init -q --bare; git fast-import --quiet <<EOF\n"+stream.String()+"EOF")
		_, out := checkout(t, Request{Location: dir, Ref: "b25"})
		onlyHistory(t, out)
		each := fmt.Sprintf("for i in $(seq %d); do echo $i $(%%s || echo none); done", commits)
		wants := strings.Split(sh(t, dir, fmt.Sprintf(each, "git merge-base --all b25 b$i")), "\n")
		for i, got := range strings.Split(sh(t, out, fmt.Sprintf(each, "git rev-parse -q --verify origin/b$i")), "\n") {
			if !slices.Contains(strings.Fields(wants[i]), strings.Fields(got)[1]) {
				t.Errorf("seed %d: branch %s, want one of %s", seed, got, wants[i])
			}
		}
	}
}
