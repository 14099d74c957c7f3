package recipe

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func TestADockerfileComesWithADockerignore(t *testing.T) {
	const own = "docs\r\n**/.netrc\r\n!.netrc"
	folder, files := t.TempDir(), fstest.MapFS{}
	for name, content := range map[string]string{
		".dockerignore": own, "Dockerfile.dockerignore": "", ".gitignore": "*.log\n/out\n", "tests/id_rsa": "x", ".env.example": "",
		"id_rsa": "x", ".env.test": "DB_PASSWORD=s3same4s3same", ".env.ci": "PORT=1", ".netrc": "", "out/a": "", "a.log": "", "web/.npmrc": "_authToken=sesame", "!odd [1]/prod.env": "",
	} {
		files[name] = &fstest.MapFile{Data: []byte(content)}
	}
	if err := os.CopyFS(folder, files); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.Command("sh", "-ec", `cd "$0"; git init -q; git add tests`, folder).CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	recipe := &Recipe{files: []string{"src/test/store.jks"}}
	for _, want := range []int{3, 1} {
		if written, err := recipe.WriteFiles(folder, []File{{"Dockerfile", nil}}); err != nil || len(written) != want {
			t.Fatalf("wrote %v, want %d files: %v", written, want, err)
		}
	}
	for name, start := range map[string]string{".dockerignore": own + "\n", "Dockerfile.dockerignore": ""} {
		content, _ := os.ReadFile(filepath.Join(folder, name))
		added, kept := strings.CutPrefix(string(content), start)
		if !kept {
			t.Errorf("%s lost its lines:\n%s", name, content)
		}
		for line, want := range map[string]bool{
			"id_rsa": true, ".env.test": true, "**/.env.local": true, "**/.netrc": true, "out": true, "**/*.log": true, "web": true, "?odd??1?": true, "**/.git/config": true,
			".env.ci": false, "**/id_rsa": false, "**/.env*": false, "**/*.jks": false, "tests": false, ".git": false,
		} {
			if slices.Contains(strings.Split(added, "\n"), line) != want {
				t.Errorf("%s has %q: want %v\n%s", name, line, want, added)
			}
		}
	}
}
