package jvm

import (
	"strconv"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

const nameTheJDK = "Name the JDK that the project needs in .java-version, or in its workflow."

// classFileBase is what a class file's major version exceeds its JDK's by.
const classFileBase = 44

func inUse(in tooling.Incident) int { return feature.Number(in.Receipt.Toolchains["java"]) }

// atLeast proposes the oldest long-term JDK from level on, if the one in use is older.
func atLeast(in tooling.Incident, level int) *ledger.Repair {
	if level <= inUse(in) {
		return nil
	}
	return in.Use("java", strconv.Itoa(jdkFor(level)))
}

// atMost proposes a JDK, if the one in use is newer.
func atMost(in tooling.Incident, version int) *ledger.Repair {
	if version >= inUse(in) {
		return nil
	}
	return in.Use("java", strconv.Itoa(version))
}

// older proposes the long-term JDK before the one in use.
func older(in tooling.Incident) *ledger.Repair {
	version := LTS[0]
	for _, lts := range LTS {
		if lts < inUse(in) {
			version = lts
		}
	}
	return atMost(in, version)
}

// Failures lists the ways in which a build fails on the wrong JDK. newest returns the newest JDK that the project's build tool runs on.
func Failures(newest func(tooling.Project) int) []tooling.Failure {
	return []tooling.Failure{
		{
			Name: "jdk-for-level", Cause: "This JDK cannot compile for Java $1", Next: nameTheJDK,
			Signatures: []string{
				`invalid (?:target|source) release: (?:1\.)?(\d+)`, `release version (?:1\.)?(\d+) not supported`,
				`Source option (?:1\.)?(\d+) is no longer supported`, `Target option (?:1\.)?(\d+) is no longer supported`,
			},
			Repair: func(in tooling.Incident) *ledger.Repair {
				if level := feature.Number(in.Detail); level <= inUse(in) {
					return atMost(in, newestJDKCompiling(level))
				}
				return atLeast(in, feature.Number(in.Detail))
			},
		},
		{
			Name: "jdk-too-old", Cause: "A dependency or plugin needs a newer JDK (class file version $1)", Next: nameTheJDK,
			Signatures: []string{`more recent version of the Java Runtime \(class file version (\d+)`, `Unsupported major\.minor version (\d+)`},
			Repair:     func(in tooling.Incident) *ledger.Repair { return atLeast(in, feature.Number(in.Detail)-classFileBase) },
		},
		{
			// A library is newer than the compiler, or else the JDK's own classes are newer than a compiler that the build brings.
			Name: "class-file-version", Cause: "The compiler cannot read class files of version $1", Next: nameTheJDK, Signatures: []string{`class file has wrong version (\d+)`},
			Repair: func(in tooling.Incident) *ledger.Repair {
				if level := feature.Number(in.Detail) - classFileBase; level > inUse(in) {
					return atLeast(in, level)
				}
				return older(in)
			},
		},
		{
			Name: "jdk-required", Cause: "The build requires JDK $1 or later", Next: nameTheJDK,
			Signatures: []string{
				`Detected JDK .*not in the allowed range \[?(?:1\.)?(\d+)`, `Gradle requires JVM (\d+) or later`, `requires at least JVM runtime version (\d+)`, `component,? compatible with Java (\d+) and the consumer`,
			},
			Repair: func(in tooling.Incident) *ledger.Repair { return atLeast(in, feature.Number(in.Detail)) },
		},
		{
			Name: "jdk-without-release", Signatures: []string{`invalid flag: --release`, `Unrecognized option: --add-(?:opens|exports)`}, Next: nameTheJDK,
			Cause: "The build uses options that came with JDK 9", Repair: func(in tooling.Incident) *ledger.Repair { return atLeast(in, 9) },
		},
		{
			Name: "jdk-lacks-module", Signatures: []string{`package (javax\.(?:xml\.bind|activation|xml\.ws))\S* does not exist`, `NoClassDefFoundError: (javax/xml/bind)`, `Could not find artifact (com\.sun:tools)`},
			Cause: "The build uses $1, which left the JDK after version 8", Next: nameTheJDK, Repair: func(in tooling.Incident) *ledger.Repair { return atMost(in, 8) },
		},
		{
			Name: "jdk-too-new", Cause: "A build tool or library does not support this JDK", Next: nameTheJDK,
			Signatures: []string{
				`Unsupported class file major version`, `Could not determine java version from`, `Could not initialize class org\.codehaus\.groovy\.(?:vmplugin|reflection|runtime)`,
				`does not (?:"opens|export) \S+ to unnamed module`, `is not supported by the current version of Byte Buddy`, `NoSuchFieldError: Class com\.sun\.tools\.javac`,
			},
			Repair: func(in tooling.Incident) *ledger.Repair {
				if limit := newest(in.Project); limit < inUse(in) {
					return atMost(in, limit)
				}
				return older(in)
			},
		},
		{
			Name: "second-jdk", Cause: "The build asks for a toolchain with JDK $1", Next: "Set that JDK up in the workflow too.",
			Signatures: []string{
				`jdk \[ .*version='[\[(]?(?:1\.)?(\d+)`, `Cannot find matching toolchain.*version\W+(?:1\.)?(\d+)`, `matching.*: \{languageVersion=(\d+)`,
				`found for request (?:specification|filter): \{languageVersion=(\d+)`, `Unable to download toolchain.*languageVersion=(\d+)`, `Cannot find a Java installation .*Compatible with Java (\d+)`,
			},
			Repair: func(in tooling.Incident) *ledger.Repair { return in.Beside("java", in.Detail) },
		},
		vendorFailure,
	}
}

// WrapperFailure is a wrapper script that cannot start its tool. The version that it pins stands in.
func WrapperFailure(name, wrapper, properties string, signatures ...string) tooling.Failure {
	return tooling.Failure{
		Name: name + "-wrapper", Signatures: append(signatures, wrapper+`: Permission denied`,
			// Its line ends are Windows'.
			wrapper+`: (?:\S+\^M: bad interpreter|cannot execute: required file not found|line \d+: (?:\$'\\r'|syntax error near unexpected token .*\\r)|\d+: (?:\r: not found|Syntax error))`, `env: \W+(?:ba)?sh\\r`), Outside: true,
		Cause: wrapper + " could not download or start its " + name, Next: "Allow the address in the wrapper's properties on this network, or name a mirror (see docs/networks.md).",
		Repair: func(in tooling.Incident) *ledger.Repair {
			tool, _ := Wrapped(in.Project, name, properties)
			return &ledger.Repair{Kind: ledger.RepairWrapper, Toolchain: &tool, Reason: "runs " + tool.String() + " in its place"}
		},
	}
}

// HeapSignatures show that a JVM ran out of heap.
var HeapSignatures = []string{`OutOfMemoryError: (?:Java heap space|GC overhead)`, `JVM heap space is exhausted`}
