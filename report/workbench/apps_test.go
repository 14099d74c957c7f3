package workbench_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/sag/sag/report/workbench"
)

type workspaceWithApp struct{ workbench.Control }

func (workspaceWithApp) Workspaces(context.Context) ([]workbench.Workspace, error) {
	return []workbench.Workspace{{Name: "sag-shop", Apps: []string{"http://localhost:8000"}}}, nil
}

func TestTheLinkToAnAppTellsItNothing(t *testing.T) {
	s := serve(t, workbench.Config{LogDir: t.TempDir(), Control: workspaceWithApp{}})
	s.want("/workspaces", nil, http.StatusOK, "app running")
	s.want("/workspaces/sag-shop", nil, http.StatusOK, `href="http://localhost:8000" target="_blank" rel="noopener noreferrer"`)
}
