package compose

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

type vars = map[string]string

func project(files vars) tooling.Project {
	fsys := fstest.MapFS{}
	for name, text := range files {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return tooling.Project{FS: fsys, Dir: "."}
}

func TestLoad(t *testing.T) {
	got, err := Load(project(vars{
		".env": "TAG=16\nPORT=54${TAG}\n", "db/db.env.sample": "A=\"two\nlines\"\nB=from the file\nC=${PORT}\n", "db/word": "x", "db/init.sql": "x",
		"compose.yaml": "include: [db/compose.yaml]\nservices:\n  tools: {image: alpine, profiles: [tools], ports: ['1-65535:1-65535']}\n",
		"db/compose.yaml": `
secrets: {word: {file: ./word}}
services:
  db:
    build: {context: ., args: {TAG: $TAG}}
    env_file: db.env
    environment: {B: "${UNSET-default}", TAG: , D: "$$kept${NONE:-$NEITHER}"}
    secrets: [word]
    ports: ["9187:9187"]
    healthcheck: {disable: no}`,
		"db/Dockerfile":         "ARG TAG\nFROM postgres:$TAG\nCOPY init.sql /docker-entrypoint-initdb.d/\n",
		"compose.override.yaml": "services:\n  db: {ports: ['$PORT:5432']}\n",
	}), Options{})
	want := Project{{Service: ledger.Service{
		Name: "db", Image: "postgres:16", Port: 5432, LocalPort: 5416, Source: "db/compose.yaml:4",
		Env:    vars{"A": "two\nlines", "B": "default", "C": "5416", "D": "$kept", "TAG": "16"},
		Mounts: vars{"/run/secrets/word": "db/word", "/docker-entrypoint-initdb.d/init.sql": "db/init.sql"},
	}}}
	if diff := cmp.Diff(want, got.Select(nil, nil)); err != nil || diff != "" || len(got.Select(nil, []string{"tools"})) != 2 {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestNothingOfTheHostIsRead(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("HOME", dir)
	t.Setenv("MINE", "private")
	for name, text := range map[string]string{".env": "MINE=private", "mine.env": "LEAK=private", "mine.yaml": "services: {a: {image: private}}"} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, folder := range []string{"./", filepath.ToSlash(dir) + "/", "~/", "../" + filepath.Base(dir) + "/"} {
		for _, text := range []string{
			"services: {a: {image: '$MINE', environment: [MINE], env_file: own.env}}",
			"services: {a: {image: x, env_file: '@mine.env', label_file: '@mine.env', volumes: ['@mine.env:/x']}}",
			"services: {a: {extends: {file: '@mine.yaml', service: a}}}",
			"include: ['@mine.yaml']", "include: [{path: own.yaml, env_file: '@.env', project_directory: '@'}]",
			"services: {a: {image: x, secrets: [s, e]}}\nsecrets: {s: {file: '@mine.env'}, e: {environment: MINE}}",
		} {
			text = strings.ReplaceAll(text, "@", folder)
			got, err := Load(project(vars{"compose.yaml": text, "own.env": "A=${MINE}\nMINE", "own.yaml": "services: {a: {image: '$MINE'}}"}), Options{})
			if said := fmt.Sprint(got, err); strings.Contains(said, "private") || len(got) > 0 && got[0].Mounts != nil {
				t.Errorf("%s gave %s", text, said)
			}
		}
	}
}

func TestBadInput(t *testing.T) {
	doubling := "A=xxxxxxxx\n" + strings.Repeat("A=$A$A\n", 60)
	for want, files := range map[string]vars{
		"no compose file":        {},
		"not valid YAML":         {"compose.yml": "services: ["},
		"one extends itself":     {"compose.yml": "services: {a: {extends: a}}"},
		"does not describe":      {"compose.yml": "services: {a: {extends: b}}"},
		"set it":                 {"compose.yml": "services: {a: {image: '${A:?set it}'}}"},
		"more than 4 MiB":        {"compose.yml": "services: {}", ".env": doubling},
		"is no assignment":       {"compose.yml": "services: {}", ".env": "A='open"},
		"compose.yml: ":          {"compose.yml": "services: {a: {ports: {b: [1]}, depends_on: 7}}"},
		"outside the repository": {"compose.yml": "include: [/other.yml]"},
	} {
		if _, err := Load(project(files), Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
}

// However options are written, the operands of run begin at the image.
func TestParseCallFindsTheOperands(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		options := rapid.SliceOf(rapid.SampledFrom([]string{"-d", "-itd", "--rm", "-e A=b", "-eA=b", "--env=A=b", "-p 1:2", "--name run", "--health-cmd -x", "--no-deps"})).Draw(t, "options")
		program := rapid.SampledFrom([]string{"docker", "sudo docker container", "docker compose -f a.yml -p run", "/usr/bin/docker-compose --verbose"}).Draw(t, "program")
		call, ok := ParseCall(strings.Fields(program + " run " + strings.Join(options, " ") + " redis -d --port 1"))
		if !ok || call.Verb != "run" || strings.Join(call.Operands, " ") != "redis -d --port 1" || len(call.Values("-e", "--env")) != strings.Count(strings.Join(options, " "), "A=b") {
			t.Fatalf("%+v", call)
		}
	})
}

func FuzzLoad(f *testing.F) {
	f.Add("services: {a: {build: ., ports: ['1:2'], volumes: ['.:/a'], env_file: .env}, b: {extends: a}}", "A=$B", "FROM a AS b\nENV A b\nCOPY a /b\nCMD c")
	f.Add("a: {image: redis, links: [b]}", "A='", "ENV A=1\nWORKDIR a\nFROM b")
	f.Fuzz(func(t *testing.T, text, env, dockerfile string) {
		p := project(vars{"compose.yml": text, ".env": env, "Dockerfile": dockerfile})
		loaded, _ := Load(p, Options{})
		for _, s := range loaded.Select(nil, nil) {
			for _, source := range s.Mounts {
				if !p.Has(source) {
					t.Errorf("%s is not in the repository", source)
				}
			}
		}
		if call, ok := ParseCall(strings.Fields("docker " + env)); ok && len(call.Operands) > 0 {
			call.Service(p, "/workspace/a", nil)
		}
	})
}
