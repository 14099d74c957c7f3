package classify

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger/tooling"
)

// Plain reports whether a script is nothing but literal commands of three kinds: installs of named
// packages or of the project itself, ordinary calls of runners on the project, and commands that
// only look. Whatever such a script writes is the work of those tools, not of its author.
func Plain(set *tooling.Set, script string) bool {
	return literal(script, func(argv []string) bool { return plainCommand(set, argv) })
}

// OnlyRunners reports whether a script is nothing but literal calls of known runners, in which no
// other command can print or write anything of its own.
func OnlyRunners(set *tooling.Set, script string) bool {
	return literal(script, func(argv []string) bool {
		_, _, ok := unwrap(set, argv, 0)
		return ok || argv[0] == "cd" || argv[0] == "true" || trimmer.Match(strings.Join(argv, " "))
	})
}

// literal reports whether a script is made of literal commands that all fit, and writes no file but a log in /tmp.
func literal(script string, fits func(argv []string) bool) bool {
	plain := true
	file := shell.Walk(script, shell.Options{}, func(c shell.Command) { plain = plain && len(c.Argv) > 0 && fits(c.Argv) })
	if file == nil {
		return false
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case nil, *syntax.File, *syntax.Stmt, *syntax.Comment, *syntax.BinaryCmd, *syntax.CallExpr, *syntax.Word, *syntax.Lit, *syntax.DblQuoted:
		case *syntax.SglQuoted:
			plain = plain && !node.Dollar
		case *syntax.ParamExp:
			plain = plain && shell.Text(script, node) == "$?"
		case *syntax.Redirect:
			target := node.Word.Lit()
			plain = plain && (logFile.Match(target) || node.Op == syntax.DplOut && (target == "1" || target == "2"))
		default:
			plain = false
		}
		return plain
	})
	return plain
}

const (
	installOption = `-[qUgyDev]+|-r \w[\w./-]*|--(?:upgrade|quiet|user|system|editable|no-save|global|no-deps|force-reinstall|no-cache-dir|no-build-isolation|pre|no-audit|no-fund|no-package-lock|legacy-peer-deps|ignore-scripts|frozen-lockfile|frozen|locked|all-extras|all-groups|dev)`
	packageName   = `(?:@[a-z][\w.-]*/)?[A-Za-z][\w.\[\],-]*(?:[<>=!~@][\w.*<>=!~^,-]*)?|\.(?:\[[\w,-]+\])?`
	packages      = `(?: (?:` + installOption + `|` + packageName + `|\.venv))*`

	logFile tooling.Pattern = `^(?:/dev/null|/tmp/[\w-]+(?:\.(?:log|txt|out))?)$`
	trimmer tooling.Pattern = `^(?:tail|head)(?: -n)?(?: -?\d+)?$`
	viewers tooling.Pattern = `^(?:ls|cat|head|tail|grep|wc|echo|pwd|which|true|mkdir|sleep)$`
	looks   tooling.Pattern = `^(?:\w+ --?version|git (?:status|log|diff|show|ls-files|describe)(?: .*)?|find .*|sed -n [\d,]+p [\w./-]+|env|sort)$`
	acts    tooling.Pattern = ` (?:-(?:exec|ok|fpr|fls|delete)|--out|--ext)`
	archive tooling.Pattern = `\.(?:whl|gz|tgz|zip|tar|bz2|xz)(?:$|[ \[])`
	// tame matches an argument that names nothing outside the project and carries no code.
	tame tooling.Pattern = `^(?:[\w.:-][\w./:#\[\],+ -]*|--?[\w.-]+=[\w.#*,-]*)$`
	// unsafe matches the ways to make any runner run or fetch something of the caller's choice.
	unsafe tooling.Pattern = `\.\.(?:/|$| )|[:\]]/| -[A-Za-z]+/|exec|--config`
)

func plainCommand(set *tooling.Set, argv []string) bool {
	line := strings.Join(argv, " ")
	switch {
	case viewers.Match(argv[0]), looks.Match(line) && !acts.Match(line):
		return true
	case argv[0] == "tee":
		return len(argv) == 2 && logFile.Match(argv[1])
	case argv[0] == "cd":
		return len(argv) == 2 && argv[1] != "-" && tame.Match(argv[1]) && !unsafe.Match(argv[1])
	case set.Plain.Installers.Between("", packages).Or(set.Plain.Commands).Whole().Match(line):
		return !archive.Match(line) && !strings.Contains(line, "..") && line[0] != '/'
	}
	call, _, ok := unwrap(set, argv, 0)
	if !ok || slices.ContainsFunc(argv, func(arg string) bool { return !tame.Match(strings.TrimSuffix(arg, "/...")) }) {
		return false
	}
	own := strings.Join(append([]string{path.Base(call.Argv[0])}, call.Argv[1:]...), " ")
	own = set.Plain.Safe.Regexp().ReplaceAllString(strings.ReplaceAll(own, "/...", ""), "")
	return !unsafe.Or(set.Plain.Unsafe).Match(own) && !strings.Contains(line, "../") && !strings.Contains(line, ":/") && !strings.Contains(line, "]/")
}
