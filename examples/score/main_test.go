package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestItBuildsToUnderTenMiB(t *testing.T) {
	if testing.Short() {
		t.Skip("links a program")
	}
	program := filepath.Join(t.TempDir(), "score")
	if out, err := exec.Command("go", "build", "-o", program, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	info, err := os.Stat(program)
	if err != nil {
		t.Fatal(err)
	}
	if info.Size() >= 10<<20 {
		t.Errorf("it has %d bytes: package ci imports too much", info.Size())
	}
}
