package setup

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"

	"github.com/sag/sag/internal/keyfile"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/network"
)

// Settings are named values, from the environment and a .env file. Each method reads one, and
// notes what is wrong with it.
type Settings struct {
	values map[string]string
	read   map[string]bool
	errs   []error
}

// Text returns a setting without the spaces around it, or "".
func (s *Settings) Text(name string) string {
	s.read[name] = true
	return strings.TrimSpace(s.values[name])
}

// Fail notes that a setting is wrong.
func (s *Settings) Fail(name, format string, args ...any) {
	s.errs = append(s.errs, fmt.Errorf("%s: %s", name, fmt.Sprintf(format, args...)))
}

// Choice returns a setting that must be one of choices, or "".
func (s *Settings) Choice(name string, choices ...string) string {
	value := s.Text(name)
	if value != "" && !slices.Contains(choices, value) {
		s.Fail(name, "%q is not one of %s", value, strings.Join(choices, ", "))
	}
	return value
}

// Number returns a setting that must be a number above zero, or 0.
func (s *Settings) Number(name string) float64 {
	value := s.Text(name)
	number, err := strconv.ParseFloat(value, 64)
	if value != "" && (err != nil || !(number > 0 && number < 1e12)) {
		s.Fail(name, "%q is not a number above zero", value)
	}
	return number
}

// Count returns a setting that must be a whole number above zero, or 0.
func (s *Settings) Count(name string) int {
	number := s.Number(name)
	if number != float64(int(number)) {
		s.Fail(name, "%v is not a whole number", number)
	}
	return int(number)
}

// Err returns what was noted as wrong.
func (s *Settings) Err() error { return errors.Join(s.errs...) }

// Settings returns what FromEnv was given, for packages with settings of their own. Without FromEnv it is empty.
func (c Config) Settings() *Settings { return &Settings{values: c.values, read: map[string]bool{}} }

func (s *Settings) seconds(name string) time.Duration {
	return time.Duration(min(s.Number(name), 1e9) * float64(time.Second))
}

// size returns a setting that must be a size of at least so many bytes, or 0.
func (s *Settings) size(name string, least int64) int64 {
	value := s.Text(name)
	if value == "" {
		return 0
	}
	size, err := units.RAMInBytes(value)
	if err != nil || size < least {
		s.Fail(name, "%q is not a size such as 4g or 512m", value)
	}
	return size
}

// FromEnv turns SAG's settings into a Config. The environment, as os.Environ gives it, beats the
// file .env in the current folder. project is the location that is about to be set up, if any: a
// .env inside it is not the user's word. The notices are sentences to show.
func FromEnv(environ []string, project string) (Config, []string, error) {
	env := network.Environ(environ)
	values, notices, err := withDotEnv(env, ".env", project)
	if err != nil {
		return Config{}, notices, err
	}
	s := &Settings{values: values, read: map[string]bool{"SAG_API_TOKEN": true}}
	home, _ := os.UserHomeDir()
	mode := s.Choice("SAG_NETWORK", "isolated", "local", "none", "host")
	config := Config{
		values:          values,
		LogDir:          s.Text("SAG_LOG_DIR"),
		CacheDir:        s.Text("SAG_CACHE_DIR"),
		Sizes:           sizesFrom(s),
		Sandbox:         s.Choice("SAG_SANDBOX", Sandboxes()...),
		BaseImage:       s.Text("SAG_DOCKER_BASE_IMAGE"),
		GitHub:          s.Text("SAG_GITHUB_URL"),
		KubernetesImage: s.Text("SAG_KUBERNETES_IMAGE"),
		HostNetwork:     mode == "host",
		NetworkMode:     map[string]sandbox.NetworkMode{"local": sandbox.NetworkLocal, "none": sandbox.NetworkNone}[mode],
		CPUs:            s.Number("SAG_CPUS"),
		Network:         network.Config{Env: env, Home: home, File: s.Text("SAG_CONFIG")},
		ServiceImages:   strings.Fields(strings.ReplaceAll(s.Text("HANGAR_ENV_SERVICE_IMAGES"), ",", " ")),
		Actor:           s.Choice("SAG_ACTOR", "auto", "planner", "model"),
		Models:          modelsFrom(s),
		Budgets: phases.Budgets{
			Iterations:  s.Count("SAG_MAX_ITERATIONS"),
			ToolCalls:   s.Count("SAG_MAX_LOGICAL_TOOL_CALLS"),
			Tokens:      s.Count("SAG_MAX_TOKENS"),
			WallClock:   s.seconds("SAG_MAX_WALL_CLOCK_SECONDS"),
			SoftTimeout: s.seconds("SAG_DISPATCH_SOFT_TIMEOUT_SECONDS"),
			Stall:       s.seconds("SAG_DISPATCH_STALL_SECONDS"),
		},
	}
	config.Memory, config.KubernetesDisk = s.size("SAG_MEMORY", 6<<20), s.size("SAG_KUBERNETES_DISK", 100<<20)
	if file := s.Text("SAG_SIGNING_KEY"); file != "" {
		if config.Signer, err = keyfile.Signer(file); err != nil {
			s.Fail("SAG_SIGNING_KEY", "%v", err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if strings.HasPrefix(name, "SAG_") && !s.read[name] {
			notices = append(notices, name+" is not a setting of this SAG, and is ignored.")
		}
	}
	return config, notices, s.Err()
}
