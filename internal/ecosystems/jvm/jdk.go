package jvm

import (
	_ "embed" // the scripts
	"fmt"
	"html"
	"slices"
	"strconv"
	"strings"

	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// LTS lists the JDKs with long-term support, oldest first.
var LTS = []int{8, 11, 17, 21, 25}

// QuickStart has the options that suit a JVM which only prints a version.
const QuickStart = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Xshare:auto"

var (
	//go:embed activate.sh
	claimGradleCache string
	//go:embed outputs.sh
	ownOutputs string
)

var java = tooling.Toolchain{
	Name: "java", Programs: []string{"java", "javac"}, Direct: true,
	Conda: []string{"openjdk=V"}, Default: "17", StandIns: []string{"8", "11", "17", "21", "25", "29"},
	Offline: tooling.Offline{
		After: `find . -type d \( -path '*/build/test-results' -o -path '*/target/*-reports' \) -prune -exec rm -rf {} +; rm -rf ~/.gradle/caches/build-cache-*`,
	},
	// The links carry the host's certificates and proxy; while they dangle the JVM ignores them.
	// The class archive shortens the start of every JVM.
	Finish: `jre=$home; [ ! -d "$home/jre" ] || jre=$home/jre
			conf=$jre/conf; [ -d "$conf" ] || conf=$jre/lib
			ln -sf "$etc/java/cacerts" "$jre/lib/security/jssecacerts"
			ln -sf "$etc/java/net.properties" "$conf/net.properties"
			[ -n "$(find "$jre/lib" -name classes.jsa)" ] || "$home/bin/java" -Xshare:dump >/dev/null 2>&1 || true`,
	Probe: "java -version", Release: release, Env: map[string]string{"JAVA_HOME": "$home"},
	Caches: []string{".m2/repository", ".m2/wrapper", ".gradle/wrapper"}, OwnOutputs: ownOutputs, Activate: activate, Export: export,
	Releases: tooling.Releases{First: 10, Date: "2018-03-22", Days: 182.62, Available: []int{17, 21, 11, 8, 25, 24, 23, 22, 20, 10, 9, 7}, Significant: feature},
	Input:    true, Image: `(?:jdk|temurin|corretto|zulu|sapmachine)[-:]?(\d+)`,
}

// feature finds the feature release, which is what builds care for: vendors number their updates in ways of their own.
const feature tooling.Pattern = `^(?:1\.)?(\d+)`

// release turns 1.8.0_472 into 8.0.472.
func release(version string) string {
	return strings.Replace(strings.TrimPrefix(version, "1."), "_", ".", 1)
}

// activate registers every JDK with Maven and Gradle, and under the variables that GitHub's runners have.
func activate(jdks []ledger.Installation) (map[string]string, string) {
	const entry = "  <toolchain>\n    <type>jdk</type>\n    <provides><version>%s</version></provides>\n" +
		"    <configuration><jdkHome>%s</jdkHome></configuration>\n  </toolchain>\n"
	var entries, variables string
	var homes []string
	for _, jdk := range jdks {
		major := feature.Find(jdk.Version)
		homes = append(homes, jdk.Home)
		entries += fmt.Sprintf(entry, major, html.EscapeString(jdk.Home))
		if strings.HasPrefix(jdk.Version, "1.") {
			entries += fmt.Sprintf(entry, "1."+major, html.EscapeString(jdk.Home))
		}
		variables = "for arch in $names; do echo JAVA_HOME_" + major + "_$arch=" + shell.Quote(jdk.Home) + "; done\n" + variables
	}
	const key = "org.gradle.java.installations."
	// Plans say X64 on every machine.
	return nil, "names=X64; [ $HOSTTYPE != aarch64 ] || names='X64 ARM64'\n" + variables +
		shell.Line("put", ".m2/toolchains.xml", "<toolchains>\n"+entries+"</toolchains>\n") +
		shell.Line("put_line", ".gradle/gradle.properties", key, key+"paths="+strings.Join(homes, ",")+"\n"+key+"auto-download=false") + claimGradleCache
}

func export(version, home string) ([]string, map[string]string) {
	return []string{fmt.Sprintf(`find /usr/local/share/ca-certificates -name '*.crt' -exec \
      %s/bin/keytool -importcert -noprompt -storepass changeit \
      -keystore "$(find -L %[1]s -name cacerts)" -alias {} -file {} \;`, home)}, map[string]string{"JAVA_HOME_" + feature.Find(version) + "_X64": home}
}

// Launcher returns the program that builds the project and the words that start it. A wrapper is
// preferred, and is started through its shell where it has lost its run bit.
func Launcher(p tooling.Project, tool, wrapper, properties string) (program, command string) {
	if !p.Has(wrapper) || !p.Has(properties) {
		return tool, tool
	}
	if p.Executable(wrapper) {
		return wrapper, "./" + wrapper
	}
	return wrapper, "bash ./" + wrapper
}

// Wrapped returns the version of a tool that the nearest wrapper downloads, by its file of properties.
func Wrapped(p tooling.Project, name, file string) (ledger.Toolchain, bool) {
	for _, folder := range p.Upwards() {
		if version, source := folder.Find(`(?m)^\s*distributionUrl\s*=.*(?:maven|gradle)-(\d+(?:\.\d+)+)`, file); source != "" {
			return ledger.Toolchain{Name: name, Version: version, Source: source}, true
		}
	}
	return ledger.Toolchain{Name: name}, false
}

// JDK chooses a JDK: the pinned one; else the long-term release that was usual on the project's
// date, raised to the highest language level in the manifests, and lowered to one that still
// compiles the lowest and is no newer than limit.
func JDK(p tooling.Project, levelPattern string, limit int, manifests ...string) ledger.Toolchain {
	if pinned, ok := java.Pinned(p); ok {
		return pinned
	}
	choice := ledger.Toolchain{Name: "java", Source: p.Source(manifests...)}
	usual, needed := min(17, limit, java.Releases.At(p.Day().AddDate(0, -6, 0))), 0
	for _, file := range manifests {
		for _, found := range tooling.Pattern(levelPattern).Regexp().FindAllStringSubmatch(p.Read(file), -1) {
			level := feature.Number(found[1])
			needed, usual = max(needed, level), min(usual, newestJDKCompiling(level))
		}
	}
	if _, source := p.Find(levelPattern, manifests...); source != "" {
		choice.Source = source
	}
	version := LTS[0]
	for _, lts := range LTS {
		if lts <= usual {
			version = lts
		}
	}
	choice.Version = strconv.Itoa(max(version, jdkFor(needed)))
	return choice
}

// jdkFor returns the oldest long-term JDK that compiles a language level.
func jdkFor(level int) int {
	if i := slices.IndexFunc(LTS, func(lts int) bool { return lts >= level }); i >= 0 {
		return LTS[i]
	}
	return level
}

// newestJDKCompiling returns the newest long-term JDK that still compiles a language level.
func newestJDKCompiling(level int) int {
	switch {
	case level <= 6:
		return 8
	case level == 7:
		return 17
	}
	return slices.Max(LTS)
}
