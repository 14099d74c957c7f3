package workbench_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sag/sag/report/workbench"
	"github.com/sag/sag/resultcard"
)

func TestTheAPI(t *testing.T) {
	logs := t.TempDir()
	notCompiling(t, logs)
	shortOfCI(t, logs)
	s := serve(t, workbench.Config{LogDir: logs, Prefix: "/ui", Token: "secret"})
	s.want("/api/runs", nil, http.StatusOK, `"total":2`)

	s.base, s.client = s.url+"/ui", http.DefaultClient
	get := func(path string, status int, header ...string) string {
		t.Helper()
		response, body := s.do(path, nil, append([]string{"Authorization", "Bearer secret"}, header...)...)
		if response.StatusCode != status {
			t.Errorf("%s with %v: status %d, want %d: %s", path, header, response.StatusCode, status, body)
		}
		return body
	}
	for path, wants := range map[string][]string{
		"/api/runs?state=failed":             {`"id":"broken"`, `"total":1`, `cannot find symbol`},
		"/api/runs?q=nothing+like+it":        {`{"items":[],"total":0,"page":1,"pages":1}`},
		"/api/runs/red":                      {`"state":"partial"`, `"missing_tests":["EbbTest#falls","EbbTest#turns"]`},
		"/api/runs/red/turns":                {`"total":4`, `"tool":"build"`},
		"/api/runs/red/tests?status=failed":  {`"total":1`, `"name":"rises"`, `"message":"expected: 4\nbut was: 3"`, `"step":"verify"`},
		"/api/runs/broken/tests?status=none": {`"items":[]`},
	} {
		body := get(path, http.StatusOK)
		for _, want := range wants {
			if !json.Valid([]byte(body)) || !strings.Contains(body, want) {
				t.Errorf("%s lacks %s: %s", path, want, body)
			}
		}
	}
	var got resultcard.Card
	must(t, json.Unmarshal([]byte(get("/api/runs/red", http.StatusOK)), &got))
	want, err := resultcard.Load(logs + "/red")
	must(t, err)
	if diff := cmp.Diff(want.Dimensions, got.Dimensions); diff != "" {
		t.Error(diff)
	}

	for _, path := range []string{"/api/runs/none", "/api/none", "/api/runs/..%2Fred"} {
		if body := get(path, http.StatusNotFound); !strings.HasPrefix(body, `{"error":`) {
			t.Errorf("%s gives %s", path, body)
		}
	}
	get("/api/runs", http.StatusUnauthorized, "Authorization", "")
	get("/api/runs", http.StatusUnauthorized, "Authorization", "Bearer wrong")
	get("/api/runs", http.StatusForbidden, "Host", "example.com")
	get("/api/runs", http.StatusForbidden, "Origin", "http://example.com")
	// The header opens nothing but the API.
	get("/runs/red", http.StatusUnauthorized)
}
