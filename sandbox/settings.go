package sandbox

import "context"

// Etc is the read-only folder of a workspace that holds Settings.Files.
const Etc = "/opt/sag/etc"

// Settings carry the host's certificates, proxy and mirrors into every workspace of a driver.
// They hold no credential. Package sandbox/network makes them.
type Settings struct {
	// Env is part of every command's environment, under Command.Env.
	Env map[string]string
	// Files maps a slash-separated name under Etc to its content. The file "ca.pem", if there is
	// one, also stands in for the system's bundle of certificates.
	Files map[string][]byte
	// AllowHosts are the hosts that stay open on private networks. Each is an address, a network
	// such as 10.1.0.0/16, or a name in which * stands for any text.
	AllowHosts []string
	// ConfigFile is where a refusal tells the user to add a host.
	ConfigFile string
	// Refused, if not nil, is given a message for the user when a workspace is first kept from a
	// host. It is called from other goroutines, before the command learns of the refusal.
	Refused func(workspace Info, message string) `json:"-"`
	// Attach, if not nil, is called with every workspace that a driver creates or opens, and with
	// the one that builds its image, before any other command. What it starts ends with Close.
	Attach func(context.Context, Workspace) error `json:"-"`
}
