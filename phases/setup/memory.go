package setup

import (
	"fmt"
	"os"
	"strings"
)

// availableMemory returns how many bytes new processes could take. Off Linux the builds run in the
// engine's virtual machine, which is taken to have room for two.
func availableMemory() int64 {
	info, _ := os.ReadFile("/proc/meminfo")
	_, rest, _ := strings.Cut(string(info), "MemAvailable:")
	var kilobytes int64
	if _, err := fmt.Sscan(rest, &kilobytes); err != nil {
		return 2 * usualMemory
	}
	return kilobytes << 10
}
