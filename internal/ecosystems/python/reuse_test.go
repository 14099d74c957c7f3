package python

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyTheProjectItselfIsUninstalled(t *testing.T) {
	dir := t.TempDir()
	packages := filepath.Join(dir, "env", "site-packages")
	installers := map[string]string{"own": "pip", "packaged": "conda"}
	for name, installer := range installers {
		info := name + "-1.dist-info/"
		for file, content := range map[string]string{
			name + ".py": "", info + "RECORD": name + ".py,,\n", info + "INSTALLER": installer + "\n", info + "direct_url.json": `{"url": "file:///build"}`,
		} {
			file = filepath.Join(packages, file)
			if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(file, []byte(content), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
	// Outside a sandbox, the script must search this folder alone.
	script, found := strings.CutPrefix(uninstallOwn[strings.Index(uninstallOwn, "find "):], `find ~ /tmp "$PWD"`)
	if !found {
		t.Fatal("the script searches other folders now")
	}
	command := exec.Command("bash", "-c", `since=1; find "$PWD"`+script+"\ntrue")
	command.Dir = dir
	if out, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for name, installer := range installers {
		if _, err := os.Stat(filepath.Join(packages, name+".py")); (err == nil) != (installer == "conda") {
			t.Errorf("%s, installed by %s: %v", name, installer, err)
		}
	}
}
