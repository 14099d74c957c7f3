package kubernetes

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox"
)

// create asks an API server for a workspace whose container waits for each reason in turn, and then
// runs. No process can be started in it. It returns what was made or started, in order, and the error.
func create(t *testing.T, waiting ...[2]string) (requests []string, err error) {
	var mu sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		switch last := path.Base(r.URL.Path); {
		case last == "exec":
			requests = append(requests, last)
			http.Error(w, `{"message":"it ran"}`, http.StatusBadRequest)
		case r.Method == http.MethodPost:
			requests = append(requests, last)
			fmt.Fprint(w, `{"metadata":{"name":"w"}}`)
		case last != "w":
			fmt.Fprint(w, `{}`)
		case len(waiting) > 0:
			fmt.Fprintf(w, `{"status":{"phase":"Pending","containerStatuses":[{"state":{"waiting":{"reason":%q,"message":%q}}}]}}`, waiting[0][0], waiting[0][1])
			waiting = waiting[1:]
		default:
			fmt.Fprint(w, `{"status":{"phase":"Running","podIP":"192.0.2.1"}}`)
		}
	}))
	defer server.Close()
	driver, err := New(t.Context(), Config{Server: server.URL, Image: "base", Log: io.Discard})
	must(t, err)
	_, err = driver.Create(t.Context(), sandbox.Spec{Name: "w"})
	return requests, err
}

func TestOnlyAPullThatCannotPassEndsTheWait(t *testing.T) {
	backOff := [2]string{"ImagePullBackOff", `Back-off pulling image "base"`}
	for state, want := range map[[2]string]string{
		{"ErrImagePull", "pull QPS exceeded"}:                                          "it ran",
		{"ErrImagePull", "unexpected status: 502 Bad Gateway"}:                         "it ran",
		{"CreateContainerError", "context deadline exceeded"}:                          "it ran",
		{"ErrImagePull", `failed to resolve reference "base": not found`}:              "cannot start: failed to resolve",
		{"ImagePullBackOff", `Back-off pulling image: ErrImagePull: 401 Unauthorized`}: "cannot start",
		{"ImageInspectError", "short name mode is enforcing"}:                          "cannot start: short name",
	} {
		if _, err := create(t, state, backOff); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", state, err)
		}
	}
}

func TestNothingRunsBeforeThePolicyExists(t *testing.T) {
	if requests, _ := create(t); strings.Join(requests, " ") != "pods networkpolicies exec" {
		t.Error(requests)
	}
	if rbac, _ := os.ReadFile("rbac.yaml"); !strings.Contains(string(rbac), "{key: "+labelRole+", operator: Exists}]\n  policyTypes: [Ingress, Egress]") {
		t.Error("rbac.yaml does not close the driver's Pods")
	}
}

func TestManifests(t *testing.T) {
	in := func(config Config, mode sandbox.NetworkMode) *workspace {
		return &workspace{Driver: &Driver{config: config}, pod: &pod{}, info: sandbox.Info{Spec: sandbox.Spec{Network: mode}}}
	}
	plain, allowing := in(Config{}, ""), Config{Settings: sandbox.Settings{AllowHosts: []string{"100.64.0.0/11", "100.96.0.0/11", "169.254.7.7", "git.example"}}}
	for name, test := range map[string]struct {
		manifest   object
		has, lacks string
	}{
		"workspace": {plain.manifest(), `"ephemeral-storage":"8Gi" do-not-disrupt":"true" safe-to-evict":"false"`, ""},
		"disk":      {in(Config{Disk: 1 << 35}, "").manifest(), `"limits":{"cpu":"2","ephemeral-storage":"34359738368"`, `"ephemeral-storage":"8Gi"`},
		"service":   {plain.serviceManifest(ledger.Service{Image: "postgres:16"}, "", nil, nil), `"docker.io/library/postgres:16" do-not-disrupt":"true"`, ""},
		"default":   {plain.policy(), `"10.0.0.0/8" "169.254.0.0/16" "168.63.129.16/32" "fc00::/7" "port":53`, ""},
		"allowed":   {in(allowing, "").policy(), `{"cidr":"100.64.0.0/11","except":[]} {"cidr":"100.96.0.0/11","except":["100.100.100.200/32"]}`, "169.254.7.7 git.example"},
		"local":     {in(Config{}, sandbox.NetworkLocal).policy(), `"169.254.0.0/16" "fd00:ec2::/32"`, `"10.0.0.0/8" "fc00::/7"`},
		"none":      {in(allowing, sandbox.NetworkNone).policy(), `"egress":[{"to":[{"podSelector"`, "ipBlock port"},
	} {
		data, _ := json.Marshal(test.manifest)
		for _, word := range strings.Fields(test.has + " " + test.lacks) {
			if strings.Contains(string(data), word) != strings.Contains(test.has, word) {
				t.Errorf("%s: %s in %s", name, word, data)
			}
		}
	}
}
