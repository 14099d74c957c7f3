package text

import (
	"bytes"
	"html"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"pgregory.net/rapid"
)

func TestExamples(t *testing.T) {
	for _, c := range [][2]string{
		{Terminal("\x1b[1;31mred\x1b[0m\r\n\tnext"), "red\n\tnext"},
		{Terminal("\x1b]0;title\aa\x1b]8;;link\x1b\\b\x1b(Bc"), "abc"},
		{Terminal("\x1b]never ends\nseen"), "\nseen"},
		{Terminal("a\u202eb\u009b2Jc\xff"), "ab2Jc\ufffd"},
		{Line(" a\n\tb  c "), "a b c"},
		{Markdown("test_one *[x](y)* <b>"), `test_one \*\[x\](y)\* \<b\>`},
		{Markdown("1. one"), `1\. one`},
		{Markdown("17.0.1"), "17.0.1"},
		{Fenced("a\n```\n"), "````text\na\n```\n````"},
		{Cell(" =1+1"), "' =1+1"},
		{Cell("a=1"), "a=1"},
		{Clip("héllo", 5), "héllo"},
		{Clip("héllo!", 5), "héll…"},
		{Duration(400 * time.Millisecond), "0.4s"},
		{Duration(9990 * time.Millisecond), "10s"},
		{Duration(59700 * time.Millisecond), "1m 00s"},
		{Duration(130 * time.Minute), "2h 10m"},
		{Number(-123456), "-123,456"},
		{Plural(1, "test") + Plural(1200, "test"), "1 test1,200 tests"},
		{Percent(99999, 100000), "99.9%"},
		{Percent(7, 7) + Percent(0, 7) + Percent(0, 0), "100%0%"},
		{Percent(1, 5000), "<0.1%"},
		{Bytes(999_999), "1.0 MB"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func FuzzTerminal(f *testing.F) {
	f.Add("\x1b[31mred\x1b]0;x\a\x1b\x1b[\xc2\x1b[m\x9b")
	f.Fuzz(func(t *testing.T, s string) {
		if got := Terminal(s); !utf8.ValidString(got) || strings.ContainsFunc(got, unsafe) {
			t.Errorf("Terminal(%q) = %q", s, got)
		}
	})
}

func TestMarkdownShowsTextLiterally(t *testing.T) {
	markdown := goldmark.New(goldmark.WithExtensions(extension.Table, extension.Strikethrough))
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.StringOfN(rapid.RuneFrom([]rune("ab1 \n\\`*_[]()<>|~&;#+-=.!:é")), 0, 12, -1).Draw(t, "s")
		if Line(s) == "" {
			return
		}
		for source, want := range map[string]string{
			Markdown(s): "<p>" + html.EscapeString(Line(s)) + "</p>\n",
			Code(s):     "<p><code>" + html.EscapeString(Line(s)) + "</code></p>\n",
		} {
			var got bytes.Buffer
			if err := markdown.Convert([]byte(source), &got); err != nil || got.String() != want {
				t.Fatalf("%q renders as %q, want %q (%v)", source, &got, want, err)
			}
		}
	})
}

func TestFirstLine(t *testing.T) {
	for script, want := range map[string]string{
		"make test\n": "make test", "# build\ncd src\n\nmake\nmake test": "make …", "cd a && make\nls": "cd a && make …", "cd a": "cd a", "echo 0123456789abc": "echo 0123456789 …",
	} {
		if got := FirstLine(script, 15); got != want {
			t.Errorf("%q gives %q, want %q", script, got, want)
		}
	}
}
