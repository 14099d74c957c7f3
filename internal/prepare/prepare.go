// Package prepare knows what applications need between their installation and their first run: files of
// settings, generated clients, migrations and static files.
package prepare

import (
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// A Kind is what a command prepares. They are in the order in which to run.
type Kind int

// The kinds.
const (
	Settings Kind = iota
	Clients
	Migrations
	StaticFiles
	Translations
)

// A Command prepares a project, in its folder. It may run again, and asks no question.
type Command struct {
	Kind         Kind
	Line, Source string
	// Documented is set if the README names it. Source is then the README's line.
	Documented bool
	// Template is the file from which settings are copied.
	Template string
}

// A tool prepares the projects that have one of its files, if that shows its sign.
type tool struct {
	kind  Kind
	files string
	sign  tooling.Pattern
	// line is how it is called, and documented how a README may have it.
	line       string
	documented tooling.Pattern
}

const prisma = "prisma/schema.prisma prisma/schema schema.prisma prisma.config.ts"

var tools = []tool{
	{Clients, prisma, "", "npx --no prisma generate", `prisma generate`},
	{Migrations, "package.json", `"db:migrate" *:`, "npm run db:migrate", `(?:npm run|yarn|pnpm)(?: run)? db:migrate$`},
	{Migrations, "package.json", `"migrate" *:`, "npm run migrate", `(?:npm run|yarn|pnpm)(?: run)? migrate$`},
	{Migrations, "prisma/migrations", "", "npx --no prisma migrate deploy", `prisma migrate`},
	{Migrations, prisma, "", "npx --no prisma db push", `prisma db push`},
	{Migrations, "knexfile.js knexfile.ts knexfile.cjs", "", "npx --no knex migrate:latest", `knex migrate:latest`},
	{Migrations, ".sequelizerc", "", "npx --no sequelize-cli db:migrate", `sequelize(?:-cli)? db:migrate`},
	{Migrations, "manage.py", `django`, "python manage.py migrate --noinput", `manage(?:\.py)? migrate`},
	{Migrations, "migrations/env.py", `flask`, "python -m flask db upgrade", `flask db upgrade`},
	{Migrations, "alembic.ini", "", "python -m alembic upgrade head", `alembic upgrade`},
	{StaticFiles, "manage.py", `django`, "python manage.py collectstatic --noinput", `manage(?:\.py)? collectstatic`},
	{Translations, "manage.py", `django`, "python manage.py compilemessages --ignore=.venv", `manage(?:\.py)? compilemessages`},
}

// Commands returns what may prepare a project, in order: a copy of each template of settings, and one
// command of each further kind. Their programs are called as the plan's steps call theirs.
func Commands(p tooling.Project, plan ledger.Plan) []Command {
	all := settings(p)
	for _, t := range tools {
		file := p.First(strings.Fields(t.files)...)
		if file == "" || t.sign != "" && !t.sign.Match(p.Read(file)) {
			continue
		}
		c := Command{Kind: t.kind, Line: t.line, Source: p.Path(file) + ":1"}
		if strings.HasPrefix(c.Line, "python ") {
			c.Line = Launcher(plan, p.Dir) + c.Line
		}
		if source := documented(p, t.documented); source != "" {
			c.Source, c.Documented = source, true
		}
		if last := len(all) - 1; last < 0 || all[last].Kind != c.Kind {
			all = append(all, c)
		} else if c.Documented && !all[last].Documented {
			all[last] = c
		}
	}
	return all
}

const launcher tooling.Pattern = `(?m)^(?:uv run(?: --no-sync)?|poetry run|pdm run|pipenv run) `

// Launcher returns the words by which a plan's steps in a folder enter a virtual environment, with a space, or "".
func Launcher(plan ledger.Plan, dir string) string {
	for _, step := range slices.Backward(plan.Steps) {
		if found := launcher.Regexp().FindString(step.Command); found != "" && step.Cwd == dir {
			return found
		}
	}
	return ""
}

var guides = []string{"README.md", "README.rst", "README", "readme.md", "Readme.md", "CONTRIBUTING.md", "DEVELOPMENT.md"}

// documented returns where the project's guides show a command, or "".
func documented(p tooling.Project, command tooling.Pattern) string {
	_, source := p.Find(string(command.Between(`(?m)`, "")), guides...)
	return source
}

var marks = []string{"example", "sample", "template", "dist", "defaults"}

// Template returns the file of the repository from which a developer would copy a missing file of settings, or "".
func Template(p tooling.Project, name string) string {
	for _, mark := range marks {
		undotted := path.Join(path.Dir(name), strings.TrimPrefix(path.Base(name), "."))
		if found := p.First(name+"."+mark, name+"-"+mark, name+"_"+mark, undotted+"."+mark, path.Join(path.Dir(name), mark+path.Base(name))); found != "" {
			return found
		}
	}
	return ""
}

const (
	copied   tooling.Pattern = `\b(?:cp|mv)(?: -\w+)* +([\w./-]+) +([\w./-]+)`
	maxFiles int             = 8
)

func settings(p tooling.Project) (all []Command) {
	var made []string
	add := func(from, to string, c Command) {
		if to = path.Clean(to); p.Read(from) != "" && !p.Has(to) && p.Has(path.Dir(to)) && !path.IsAbs(to) && !slices.Contains(made, to) && len(made) < maxFiles {
			c.Template, c.Line = from, "[ -e "+shell.Quote(to)+" ] || "+strings.TrimSpace(shell.Line("cp", "--", from, to))
			all, made = append(all, c), append(made, to)
		}
	}
	for _, found := range copied.Regexp().FindAllStringSubmatch(p.Read(p.First(guides...)), 64) {
		if slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(path.Base(found[1]), mark) }) {
			add(found[1], strings.TrimSuffix(found[2], "."), Command{Source: documented(p, tooling.Pattern(strings.ReplaceAll(found[0], ".", `\.`))), Documented: true})
		}
	}
	for _, name := range []string{".env", ".env.test", ".env.local"} {
		from := Template(p, name)
		add(from, name, Command{Source: p.Path(from) + ":1"})
	}
	return all
}
