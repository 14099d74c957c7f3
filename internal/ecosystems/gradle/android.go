package gradle

import (
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/ledger/tooling"
)

const androidManifest = "src/main/AndroidManifest.xml"

func hasAndroid(p tooling.Project) bool {
	return p.Glob(androidManifest, "*/"+androidManifest, "*/*/"+androidManifest) != nil
}

// IsAndroid reports whether a project is Android's: it has such a module, and none that is not has tests.
func IsAndroid(p tooling.Project) bool {
	return hasAndroid(p) && !slices.ContainsFunc(p.Glob("src/*[tT]est", "*/src/*[tT]est", "*/*/src/*[tT]est"), func(tests string) bool {
		module := p.In(p.Path(path.Dir(path.Dir(tests))))
		return !module.Has(androidManifest) && !strings.Contains(module.Read(module.First("build.gradle", "build.gradle.kts")), "android {")
	})
}

// Recognises implements [tooling.Recogniser].
func (Ecosystem) Recognises(p tooling.Project) bool {
	return !slices.ContainsFunc(p.Upwards(), func(folder tooling.Project) bool {
		return (folder.Dir == p.Dir || folder.Has("settings.gradle", "settings.gradle.kts")) && IsAndroid(folder)
	})
}
