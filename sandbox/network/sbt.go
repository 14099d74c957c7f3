package network

import (
	"fmt"
	"slices"
	"strings"
)

// carrySBT writes the repositories from which sbt takes itself and a build's libraries: Maven's mirror of Central, and the configured ones.
func (h *host) carrySBT(mirrors []mavenMirror) {
	var lines []string
	for _, r := range h.further("maven") {
		lines = append(lines, fmt.Sprintf("sag-%d: %s, allowInsecureProtocol", len(lines)+1, r.address()))
	}
	central := slices.IndexFunc(mirrors, func(m mavenMirror) bool {
		of := strings.Split(strings.ReplaceAll(m.Of, " ", ""), ",")
		return !slices.Contains(of, "!central") && (slices.Contains(of, "central") || slices.Contains(of, "*") || slices.Contains(of, "external:*"))
	})
	switch {
	case central >= 0:
		lines = append(lines, "sag-mirror: "+mirrors[central].URL+", allowInsecureProtocol")
	case lines == nil:
		return
	default:
		lines = slices.Insert(lines, 0, "maven-central")
	}
	h.write("home/.sbt/repositories", "[repositories]\nlocal\n"+strings.Join(lines, "\n")+"\n")
}
