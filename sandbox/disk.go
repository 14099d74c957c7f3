package sandbox

import "strings"

// fullDisk has, in lower case, what the C library, Node, curl and apt say of a write
// that found no room.
var fullDisk = []string{
	"no space left on device", "disk quota exceeded", "enospc", "edquot", "failure writing output", "enough free space",
}

// SaysDiskFull reports whether an installer's output, or an engine's error, blames a full disk.
func SaysDiskFull(output string) bool {
	output = strings.ToLower(output)
	for _, words := range fullDisk {
		if strings.Contains(output, words) {
			return true
		}
	}
	return false
}
