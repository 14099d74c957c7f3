package main

import (
	"os"
	"os/exec"
	"runtime/debug"
	"strings"

	"github.com/sag/sag/internal/shell"
)

// program returns the words that start this program from any folder.
func program() string {
	self, err := os.Executable()
	if _, missing := exec.LookPath("sag"); missing == nil || err != nil {
		return "sag"
	}
	// "go run" deletes what it built.
	here, err := os.Getwd()
	if info, known := debug.ReadBuildInfo(); err == nil && known && strings.Contains(self, "go-build") {
		return "go -C " + shell.Quote(here) + " run " + info.Path
	}
	return shell.Quote(self)
}
