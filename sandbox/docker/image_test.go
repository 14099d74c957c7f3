package docker

import (
	"reflect"
	"strings"
	"testing"

	"github.com/sag/sag/sandbox/internal/guest"
)

func TestTheTagCoversTheWholeRecipe(t *testing.T) {
	whole, err := new(Driver).recipe(t.Context(), "base")
	if err != nil {
		t.Fatal(err)
	}
	for field := range reflect.TypeFor[recipe]().Fields() {
		changed := whole
		reflect.ValueOf(&changed).Elem().FieldByIndex(field.Index).SetZero()
		if changed.tag() == whole.tag() {
			t.Errorf("the tag is the same without %s", field.Name)
		}
	}
	if shell := guest.Shell("").Argv[3]; !strings.Contains(strings.ReplaceAll(whole.Guest, "\n", ""), strings.ReplaceAll(shell, "\n", "")) {
		t.Error("the recipe lacks the script of the shell that the build runs in")
	}
}
