package git

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

const projectFiles = ".gitignore lib/a.txt link run.sh"

func TestEveryKindOfLocationGivesACleanCheckout(t *testing.T) {
	dir := project(t)
	head, first := sh(t, dir, "git rev-parse HEAD"), sh(t, dir, "git rev-parse v1^{}")
	sh(t, dir, `git clone -q --bare . ../tide.git; git worktree add -q ../linked old; git clone -q . ../clone
		git clone -q . ../split; git -C ../split update-index --split-index`)
	for name, c := range map[string]struct{ location, ref, commit, branch string }{
		"work tree":     {dir, "", head, "main"},
		"its .git":      {dir + "/.git", "", head, "main"},
		"linked":        {dir + "/../linked", "", first, "old"},
		"split index":   {dir + "/../split", "", head, "main"},
		"bare":          {dir + ".git", "", head, "main"},
		"file URL":      {"file://" + dir, "", head, "main"},
		"branch":        {dir, "old", first, "old"},
		"remote branch": {dir + "/../clone", "old", first, "old"},
		"tag":           {dir + ".git", "v1", first, "HEAD"},
		"commit":        {dir, first, first, "HEAD"},
		"short commit":  {dir, first[:7], first, "HEAD"},
	} {
		t.Run(name, func(t *testing.T) {
			s, out := checkout(t, Request{Location: c.location, Ref: c.ref})
			equal(t, "commit", s.Repository().Commit, c.commit)
			equal(t, "dirty", s.Repository().Dirty, false)
			equal(t, "files", filesOf(t, s), projectFiles)
			equal(t, "inside", sh(t, out, "git fsck --no-dangling; git status --porcelain; git rev-parse HEAD --abbrev-ref HEAD; git describe --abbrev=0 --dirty; ./run.sh"),
				c.commit+"\n"+c.branch+"\nv1\nrun")
			if err := fstest.TestFS(s.FS(), strings.Fields(projectFiles)...); err != nil {
				t.Error(err)
			}
			equal(t, "the same archive again", bytes.Equal(tarOf(t, s), tarOf(t, s)), true)
		})
	}
}

func TestAWorkTreeIsTakenAsItStands(t *testing.T) {
	dir := project(t)
	sh(t, dir, `echo KEY= >.env.example; git add .env.example; git commit -qm example
		mkdir build; echo x >build/out; echo KEY=1 | tee .env >lib/.env.local; echo mine >>.git/info/exclude; echo x >mine`)
	s, _ := checkout(t, Request{Location: dir})
	equal(t, "dirty with only what stays out", s.Repository().Dirty, false)

	sh(t, dir, `rm run.sh; echo three >lib/a.txt; echo new >'new file'; touch -t 202001020304 'new file'; mkfifo pipe`)
	s, out := checkout(t, Request{Location: dir})
	equal(t, "dirty", s.Repository().Dirty, true)
	equal(t, "files", filesOf(t, s), ".env.example .gitignore lib/a.txt link new file")
	equal(t, "status", sh(t, out, "git status --porcelain"), "M lib/a.txt\n D run.sh\n?? \"new file\"")
	equal(t, "year", must(os.Stat(out+"/new file")).ModTime().Year(), 2020)

	sh(t, dir, "rm pipe; git add -A lib/a.txt run.sh 'new file'")
	s, _ = checkout(t, Request{Location: dir})
	equal(t, "dirty with staged changes", s.Repository().Dirty, true)
}

func TestTheIndexSuppliesWhatTheFileSystemLacks(t *testing.T) {
	dir := project(t)
	sh(t, dir, "git config core.filemode false; git config core.symlinks false; chmod -x run.sh; rm link; printf lib/a.txt >link")
	s, out := checkout(t, Request{Location: dir})
	equal(t, "dirty", s.Repository().Dirty, false)
	equal(t, "inside", sh(t, out, "./run.sh; readlink link"), "run\nlib/a.txt")
}

func TestFoldersWithoutHistory(t *testing.T) {
	dir := project(t)
	s, out := checkout(t, Request{Location: dir + "/lib", Ref: "v1"})
	equal(t, "a subfolder at a tag", sh(t, out, "ls -A; cat a.txt"), "a.txt\none")
	equal(t, "name", s.Repository().Name, "lib")

	sh(t, dir, "mkdir lib/build; echo x >lib/build/out; echo x >>run.sh")
	s, _ = checkout(t, Request{Location: dir + "/lib"})
	equal(t, "a subfolder", filesOf(t, s), "a.txt")
	equal(t, "dirty through a sibling", s.Repository().Dirty, false)

	s, _ = checkout(t, Request{Location: dir + "/lib/build"})
	equal(t, "a folder that the repository around it ignores", filesOf(t, s), "out")

	sh(t, dir, "rm -rf .git; echo KEY=1 >.env")
	s, out = checkout(t, Request{Location: dir})
	equal(t, "outside git", filesOf(t, s), projectFiles)
	equal(t, "commit", s.Repository().Commit, "")
	equal(t, "has .git", exists(out+"/.git"), false)

	sh(t, dir, "git init -q")
	s, _ = checkout(t, Request{Location: dir})
	equal(t, "before the first commit", filesOf(t, s), projectFiles)
}

func TestATemplateOfADotEnvComesAlong(t *testing.T) {
	dir := t.TempDir()
	sh(t, dir, "echo KEY= >.env.example; echo KEY=1 | tee .env .env.local >.envrc")
	s, _ := checkout(t, Request{Location: dir})
	equal(t, "files", filesOf(t, s), ".env.example")
}

func TestWhatAKilledProcessLeftIsSweptAway(t *testing.T) {
	request := Request{Location: project(t), CacheDir: t.TempDir()}
	living, _ := checkout(t, request)
	killed, _ := checkout(t, request)
	killed.scratch.lock.Close()
	sh(t, request.CacheDir, "touch -t 202001010000 scratch/*")
	checkout(t, request)
	equal(t, "the folder in use", exists(living.scratch.dir), true)
	equal(t, "the folder that nobody holds", exists(killed.scratch.dir), false)
}

func TestNothingPrivateEnters(t *testing.T) {
	dir := project(t)
	private := sh(t, dir, `git remote add origin https://sesame@example.test/acme/tide.git; git config user.name sesame
		echo sesame >.git/hooks/pre-commit
		echo stashed >run.sh; git stash -q
		git checkout -qb draft; echo draft >run.sh; git commit -qam sesame; git checkout -q main
		git rev-parse stash:run.sh draft`)
	s, out := checkout(t, Request{Location: dir})
	equal(t, "slug", s.Repository().Slug, "acme/tide")
	equal(t, "origin", sh(t, out, "git remote get-url origin"), "https://example.test/acme/tide.git")
	equal(t, "archive has the secret", bytes.Contains(tarOf(t, s), []byte("sesame")), false)
	objects := sh(t, out, "git cat-file --batch-all-objects --batch-check")
	for object := range strings.FieldsSeq(private) {
		equal(t, "has "+object, strings.Contains(objects, object), false)
	}
}

func TestARepositorysConfigurationRunsNothing(t *testing.T) {
	dir := project(t)
	outside := filepath.Dir(dir)
	userConfig(t, "[filter \"users\"]\n\tclean = "+outside+"/mark\n\tsmudge = "+outside+"/mark\n")
	sh(t, dir, `printf '* filter=own\nrun.sh filter=users export-ignore\n' >.gitattributes; git add .gitattributes; git commit -qm attributes
		mark=`+outside+`/mark; printf '#!/bin/sh\ntouch %s.ran\n' $mark >$mark; chmod +x $mark; rm -f $mark.ran
		for hook in post-index-change reference-transaction post-checkout; do cp $mark .git/hooks/$hook; done
		for key in core.fsmonitor filter.own.clean filter.own.smudge core.sshCommand core.pager gpg.program core.alternateRefsCommand \
			remote.origin.uploadpack tar.tar.command; do git config $key $mark; done
		git config remote.origin.url $PWD; git config remote.origin.promisor true; git config core.worktree `+outside+`
		touch -t 203001010000 run.sh lib/a.txt`)
	for _, ref := range []string{"", "main"} {
		s, _ := checkout(t, Request{Location: dir, Ref: ref})
		equal(t, "files", filesOf(t, s), ".gitattributes "+projectFiles)
	}
	if _, err := Fetch(t.Context(), Request{Location: dir, Ref: strings.Repeat("1", 40)}); err == nil {
		t.Error("found a commit that is not there")
	}
	equal(t, "a program ran", exists(outside+"/mark.ran"), false)
}

func TestNoLinkLeadsOut(t *testing.T) {
	dir := project(t)
	sh(t, dir, `mkdir ../outside; echo secret >../outside/a.txt; echo secret >.env
		ln -s ../outside/a.txt up; ln -s "$PWD/../outside" absolute; ln -s .env env; ln -s loop loop; ln -s lib alias
		git add up absolute env loop alias; git commit -qm links`)
	for _, ref := range []string{"", "main"} {
		s, _ := checkout(t, Request{Location: dir, Ref: ref})
		equal(t, "through a link inside", string(must(fs.ReadFile(s.FS(), "alias/a.txt"))), "two\n")
		for _, name := range []string{"up", "absolute/a.txt", "env", ".env", "loop", ".git/config"} {
			if _, err := fs.ReadFile(s.FS(), name); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("reading %s at %q: %v", name, ref, err)
			}
		}
	}
	sh(t, dir, "rm -r lib; ln -s ../outside lib")
	s, _ := checkout(t, Request{Location: dir})
	equal(t, "archive has the secret", bytes.Contains(tarOf(t, s), []byte("secret")), false)
}

func TestLineEndsAreThoseOfLinux(t *testing.T) {
	dir := project(t)
	sh(t, dir, "echo '*.bat text eol=crlf' >.gitattributes; echo a >a.bat; git add . 2>&1; git commit -qm batch")
	userConfig(t, "[core]\n\tautocrlf = true\n")
	_, out := checkout(t, Request{Location: dir, Ref: "main"})
	equal(t, "a.bat", string(must(os.ReadFile(out+"/a.bat"))), "a\r\n")
	equal(t, "run.sh", string(must(os.ReadFile(out+"/run.sh"))), "echo run\n")
}

func TestIncompleteRepositories(t *testing.T) {
	dir := project(t)
	sh(t, dir, `head -c 5000 /dev/zero >lib/big; git add .; git commit -qm big; git config uploadpack.allowFilter true
		git clone -q --bare --filter=blob:limit=1k file://$PWD ../partial; git clone -q --depth 1 file://$PWD ../shallow
		git clone -q --filter=tree:0 file://$PWD ../treeless
		git clone -q --sparse . ../sparse
		printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%064d\nsize 9\n' 0 >model.bin
		echo '*.bin filter=lfs' >.gitattributes; git add .; git commit -qm model; git clone -q --bare . ../lfs`)
	for name, c := range map[string]struct{ note, commits string }{
		"partial":  {"lacks the content of lib/big", "3"},
		"shallow":  {"", "1"},
		"treeless": {"cut to one commit", "1"},
		"sparse":   {"", "3"},
		"lfs":      {"Git LFS", "4"},
	} {
		s, out := checkout(t, Request{Location: dir + "/../" + name})
		if notes := strings.Join(s.Notes(), " "); !strings.Contains(notes, c.note) || c.note == "" && notes != "" {
			t.Errorf("%s: notes = %q, want %q", name, notes, c.note)
		}
		equal(t, name, sh(t, out, "git status --porcelain; git rev-list --count HEAD; ./run.sh"), c.commits+"\nrun")
	}
}

func TestBadInput(t *testing.T) {
	dir := project(t)
	empty := t.TempDir()
	sh(t, dir, `git init -q --bare ../unborn
		tree=$(printf '040000 tree %s\t.git\n' $(git rev-parse HEAD:lib) | git mktree); git tag hostile $(git commit-tree -m x $tree)`)
	for _, c := range []struct{ location, ref, want string }{
		{empty, "", "it is empty"},
		{empty, "main", "not a git repository"},
		{dir + "/../unborn", "", "it is empty"},
		{dir + "/nowhere", "", "neither a folder nor"},
		{"file://" + dir + "/nowhere", "", "no such folder"},
		{dir + "/run.sh", "", "it is a file"},
		{dir, "v9", `no branch, tag or commit "v9"`},
		{dir, strings.Repeat("a", 40), "no branch, tag or commit"},
		{dir, "hostile", "forbidden path"},
		{dir, "--output=x", "not the name of a branch"},
		{dir, "v1..main", "not the name of a branch"},
		{"", "", "neither a folder nor"},
		{"--upload-pack=x", "", "neither a folder nor"},
		{"ext::sh -c x", "", "neither a folder nor"},
		{"ssh://-oProxyCommand=x/a/b", "", "neither a folder nor"},
		{"ftp://user:sesame@example.test/a", "", "cannot use ftp://example.test/a"},
	} {
		if _, err := Fetch(t.Context(), Request{Location: c.location, Ref: c.ref}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s at %q: %v, want %q", c.location, c.ref, err, c.want)
		}
	}
}

func TestAFailedCopyCanBeRepeated(t *testing.T) {
	s := must(Fetch(t.Context(), Request{Location: project(t), Ref: "main"}))
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := s.WriteTar(cancelled, io.Discard); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
	r, w := io.Pipe()
	r.Close()
	if err := s.WriteTar(t.Context(), w); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("to a closed pipe: %v", err)
	}
	equal(t, "files", filesOf(t, s), projectFiles)
	equal(t, "Close", s.Close(), nil)
	equal(t, "temporary files left", exists(s.scratch.dir), false)
}

// BenchmarkLargeRepository sets 100,000 files beside the bare commands that do the same work.
func BenchmarkLargeRepository(b *testing.B) {
	dir := b.TempDir()
	sh(b, dir, `git init -q -b main; awk 'BEGIN { print "commit refs/heads/main\ncommitter a <a@example.test> 1700000000 +0000\ndata 0"
		for (i = 0; i < 100000; i++) printf "M 644 inline d%d/f%d\ndata 7\n%06d\n", i / 100, i, i }' | git fast-import --quiet
		git reset -q --hard; sleep 1; git status -s`)
	for name, script := range map[string]string{"git status": "git status -s", "git clone": "git clone -q --no-local . .git/copy; rm -rf .git/copy", "tar": "tar -c . | cat >/dev/null"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				sh(b, dir, script)
			}
		})
	}
	plain := b.TempDir()
	sh(b, dir, "git archive main | tar -x -C "+plain)
	for name, req := range map[string]Request{"work tree": {Location: dir}, "commit": {Location: dir, Ref: "main"}, "outside git": {Location: plain}} {
		for use, f := range map[string]func(*Source){
			"FS":       func(s *Source) { must(fs.ReadFile(s.FS(), "d0/f0")) },
			"WriteTar": func(s *Source) { must(0, s.WriteTar(b.Context(), io.Discard)) },
		} {
			b.Run(name+" "+use, func(b *testing.B) {
				for b.Loop() {
					s := must(Fetch(b.Context(), req))
					f(s)
					s.Close()
				}
			})
		}
	}
}
