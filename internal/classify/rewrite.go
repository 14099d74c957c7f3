package classify

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger/tooling"
)

// A Rewritten is a script as it will run.
type Rewritten struct {
	// CommandInfo is what remains; Text is empty when that is nothing of use.
	tooling.CommandInfo
	Text string
	// Removed has the commands that were taken out, and Kept the others.
	Removed, Kept []Statement
	// Changes has a phrase for each other difference from CI's script.
	Changes []string
}

// Rewrite takes out of a step's script what must not run or need not.
func (k *Classifier) Rewrite(script, dir string, env map[string]string) Rewritten {
	return k.rewrite(script, dir, env, false)
}

// Unpublish takes out only what publishes, for a command that is to be pinned with all of its work. Its Changes are whole clauses.
func (k *Classifier) Unpublish(script string) Rewritten { return k.rewrite(script, ".", nil, true) }

const (
	search       tooling.Pattern = `^(?:e?grep(?: -[^v ]+)* [^-]|read\b)`
	changesFiles tooling.Pattern = `^(?:mkdir|chmod|touch|cp|mv|ln|tar|sed|git)\b`
	exports      tooling.Pattern = `^echo (\w+)=`
	signs        tooling.Pattern = `^(?:gpg[v2]?|(?:sha\d*|md5)sum|cosign|minisign)(?: |$)`
	readies      tooling.Pattern = `^(?:curl|wget|chmod|cd) `
)

func (k *Classifier) rewrite(script, dir string, env map[string]string, pinned bool) Rewritten {
	file, all := k.read(script, dir, env, 0)
	r := Rewritten{Text: script}
	unwanted := func(s Statement) bool { return s.Purpose == tooling.Publishes || !pinned && s.Purpose.Reason() != "" }
	testing, gone := map[*syntax.Stmt]bool{}, map[*syntax.Stmt]bool{}
	// searched has the pipelines that end in a search, which fails where a linter has no complaint.
	searched := map[*syntax.Stmt]bool{}
	for i := range all {
		s := &all[i]
		if file != nil && !pinned {
			r.unsetMirrors(s)
		}
		if file != nil && !unwanted(*s) {
			r.amend(s, script, pinned)
		}
		searched[s.whole], testing[s.whole] = search.Match(s.Line), testing[s.whole] || s.Purpose == tooling.Tests
	}
	for _, s := range all {
		if !unwanted(s) {
			continue
		}
		if r.Removed = append(r.Removed, s); testing[s.whole] && file != nil {
			replace(s.stmt, "cat")
		} else if gone[s.whole] = true; file != nil {
			replace(s.whole, strconv.FormatBool(s.Purpose != tooling.Lints || !searched[s.whole]))
		}
	}
	for _, s := range all {
		if !unwanted(s) && !gone[s.whole] {
			r.Kept = append(r.Kept, s)
			r.Add(s.CommandInfo)
		}
	}
	prepares := strings.Contains(script, "GITHUB_") || slices.ContainsFunc(r.Kept, func(s Statement) bool { return changesFiles.Match(s.Line) })
	switch {
	case len(r.Removed) > 0 && (r.Purpose == tooling.Prints || r.Purpose == tooling.Prepares && !prepares), r.servesUpload():
		r.Text = ""
	case file != nil && len(r.Removed)+len(r.Changes) > 0:
		file.Stmts = slices.DeleteFunc(file.Stmts, func(stmt *syntax.Stmt) bool { return gone[stmt] })
		var out strings.Builder
		_ = syntax.NewPrinter(syntax.Indent(2)).Print(&out, file) // a Builder takes every write
		r.Text = strings.TrimSpace(out.String())
	}
	return r
}

// servesUpload reports whether all that remains beside a removed upload is to sign it, or to fetch and verify its uploader.
func (r *Rewritten) servesUpload() bool {
	return slices.ContainsFunc(r.Removed, func(s Statement) bool { return s.Purpose == tooling.Publishes }) &&
		slices.ContainsFunc(r.Kept, func(s Statement) bool { return signs.Match(s.Line) }) &&
		!slices.ContainsFunc(r.Kept, func(s Statement) bool {
			return s.Purpose != tooling.Prints && !signs.Match(s.Line) && !readies.Match(s.Line)
		})
}

func word(literal string) *syntax.Word {
	return &syntax.Word{Parts: []syntax.WordPart{&syntax.Lit{Value: literal}}}
}

func replace(stmt *syntax.Stmt, program string) {
	stmt.Cmd, stmt.Redirs = &syntax.CallExpr{Args: []*syntax.Word{word(program)}}, nil
}

// unsetMirrors keeps a command from setting the variables that override this machine's package sources.
func (r *Rewritten) unsetMirrors(s *Statement) {
	unset := func(a *syntax.Assign) bool {
		drop := a.Name != nil && s.Set.IsMirror(a.Name.Value)
		if drop {
			r.Changes = append(r.Changes, "does not set "+a.Name.Value)
		}
		return drop
	}
	switch cmd := s.stmt.Cmd.(type) {
	case *syntax.DeclClause:
		had := len(cmd.Args)
		if cmd.Args = slices.DeleteFunc(cmd.Args, unset); had > 0 && len(cmd.Args) == 0 {
			replace(s.stmt, "true")
		}
	case *syntax.CallExpr:
		if cmd.Assigns = slices.DeleteFunc(cmd.Assigns, unset); len(cmd.Assigns)+len(cmd.Args) == 0 {
			replace(s.stmt, "true")
		}
		if len(s.stmt.Redirs) > 0 && s.Set.IsMirror(exports.Find(s.Line)) {
			s.Purpose = tooling.Provides
		}
	}
}

// amend lets the descriptions change the words of a command that is kept.
func (r *Rewritten) amend(s *Statement, script string, pinned bool) {
	cmd, ok := s.stmt.Cmd.(*syntax.CallExpr)
	if !ok || s.Line == "" {
		return
	}
	e := tooling.Edit{Command: s.Command, CommandInfo: s.CommandInfo, Calls: s.calls}
	var words map[string][]*syntax.Word
	var assigns map[string][]*syntax.Assign
	e.Words, words = sources(script, cmd.Args)
	e.Assignments, assigns = sources(script, cmd.Assigns)
	for _, amend := range s.Set.Amend {
		if !pinned {
			amend(&e)
		}
	}
	if unpublish(&e, pinned); e.Changes == nil {
		return
	}
	s.CommandInfo, r.Changes = e.CommandInfo, append(r.Changes, e.Changes...)
	cmd.Args = nodes(e.Words, words, word)
	cmd.Assigns = nodes(e.Assignments, assigns, func(text string) *syntax.Assign {
		name, value, _ := strings.Cut(text, "=")
		return &syntax.Assign{Name: &syntax.Lit{Value: name}, Value: word(value)}
	})
}

func sources[N syntax.Node](script string, all []N) (texts []string, byText map[string][]N) {
	byText = map[string][]N{}
	for _, node := range all {
		text := shell.Text(script, node)
		texts, byText[text] = append(texts, text), append(byText[text], node)
	}
	return texts, byText
}

// nodes turns texts back into nodes. One that the script had keeps its node, and so its place on its line.
func nodes[N syntax.Node](texts []string, had map[string][]N, literal func(string) N) (all []N) {
	for _, text := range texts {
		if same := had[text]; len(same) > 0 {
			all, had[text] = append(all, same[0]), same[1:]
		} else {
			all = append(all, literal(text))
		}
	}
	return all
}

// unpublish takes the words that upload out of a runner's call. It still uploads if they are not all written out in it.
func unpublish(e *tooling.Edit, pinned bool) {
	if !e.Uploads || len(e.Calls) != 1 || e.Set.Runner(e.Calls[0].Runner).Uploads == nil {
		return
	}
	runner := e.Set.Runner(e.Calls[0].Runner)
	uploads := runner.Uploads(e.Calls[0])
	e.Uploads = len(uploads) == 0
	for _, upload := range uploads {
		i, instead := slices.Index(e.Words, upload), strings.Fields(runner.Instead[upload])
		switch {
		case i < 0:
			e.Uploads = true
			continue
		case len(instead) == 0 && pinned:
			e.Changes = append(e.Changes, text.Code(upload)+" was left out")
		case len(instead) == 0:
			e.Changes = append(e.Changes, "runs without "+text.Code(upload)+", which uploads")
		case pinned:
			instead = instead[:1] // the options that follow the goal switch work off
			e.Changes = append(e.Changes, upload+" became "+instead[0])
		default:
			e.Changes = append(e.Changes, "runs "+text.Code(strings.Join(instead, " "))+" in place of "+text.Code(upload))
		}
		e.Words = slices.Replace(e.Words, i, i+1, instead...)
	}
}
