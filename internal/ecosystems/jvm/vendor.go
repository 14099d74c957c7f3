package jvm

import (
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// vendorFailure is a build that accepts only one vendor's JDK. Gradle's init script and claimVendor read the variable.
var vendorFailure = tooling.Failure{
	Name: "jdk-vendor", Signatures: []string{`jdk \[ .*vendor='([\w .-]+)'`, `\{languageVersion=\d+, vendor=([A-Z][\w ]+)`, `\{languageVersion=\d+, vendor=(?:vendor )?matching\('([\w .-]+)'`},
	Cause: "The build asks for a JDK from $1", Next: "Let the build's toolchain accept any vendor.",
	Repair: func(in tooling.Incident) *ledger.Repair {
		return &ledger.Repair{Kind: ledger.RepairVariable, Env: map[string]string{"SAG_JDK_VENDOR": in.Detail}, Reason: "lets conda-forge's OpenJDK stand in"}
	},
}

// claimVendor registers the JDKs with Maven as that vendor's.
func claimVendor(l *tooling.Launch) {
	if !l.ByActor {
		l.Shell = append(l.Shell, `[[ ! $SAG_JDK_VENDOR =~ ^[[:alnum:]_\ .-]+$ ]] || command -p sed -i "s|</version></provides>|</version><vendor>$SAG_JDK_VENDOR</vendor></provides>|" ~/.m2/toolchains.xml`)
	}
}
