package network

import (
	"strings"
	"testing"
)

func TestHostsThatStayOpen(t *testing.T) {
	for _, c := range [][2]string{
		{"NO_PROXY=Corp.test:8080, .lab.test,*.dev.test", "*.*.dev.test *.corp.test *.dev.test *.lab.test corp.test lab.test"},
		{"NO_PROXY=10.1.2.3/16,192.168.*,172.16.0.1:80,[fd00::1]:80,fd00:1::/32", "10.1.0.0/16 172.16.0.1/32 192.168.0.0/16 fd00:1::/32 fd00::1/128"},
		{"NO_PROXY=localhost,127.0.0.1,::1,169.254.169.254,<local>", ""},
		{"NO_PROXY=*", ""},
		{"GOPRIVATE=*.corp.test,code.test/team/*,*", "*.corp.test code.test"},
		{"HTTPS_PROXY=proxy.test:3128", "proxy.test"},
		{"GOPROXY=https://mirror.test/go,direct", "mirror.test"},
	} {
		if got := strings.Join(fromHost(t, home(t, Environ(c[:1]))).AllowHosts, " "); got != c[1] {
			t.Errorf("%s opens %q, want %q", c[0], got, c[1])
		}
	}
}

func TestBadAllowHostsAreNamed(t *testing.T) {
	for entry, want := range map[string]string{
		"169.254.169.254": "always closed", "fe80::/64": "always closed", "localhost": "always closed", "*": "SAG_NETWORK=local",
		"10.0.0.0/33": "not a name", "10.1.2": "not a name", "git.*": "not a name", "two words": "not a name", "": "not a name", "https://u:SECRET@a.test/": "not a URL",
	} {
		_, err := FromHost(home(t, nil, ".config/sag/config.yaml", "allow_hosts: ['"+entry+"']"))
		if err == nil || !strings.Contains(err.Error(), "config.yaml: allow_hosts") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%q: %v; want %q", entry, err, want)
		}
	}
}
