package templates_test

import (
	"testing"

	"github.com/sag/sag/internal/templates"
)

func TestIsFor(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{".env.example", ".env"}: true, {"api/env.sample", "api/.env.test"}: true, {"example.env", ".env"}: true,
		{"config.example.json", "config.json"}: true, {"phpunit.xml.dist", "phpunit.xml"}: true, {"settings-template.py", "settings.py"}: true,
		{".env.example", "api/.env"}: false, {".env.example", ".rspec"}: false, {"examples.py", "s.py"}: false, {".env", ".env"}: false,
	} {
		if got := templates.IsFor(pair[0], pair[1]); got != want {
			t.Errorf("%q: got %v", pair, got)
		}
	}
}
