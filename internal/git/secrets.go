package git

import (
	"bytes"
	"strings"
	"sync"

	"github.com/sag/sag/internal/lazy"
)

// A secretSearch says what counts as a credential in a text. A provider's token always does.
type secretSearch struct {
	// keys counts private keys.
	keys bool
	// passwords counts those that look made to be kept secret, and weakPasswords any other.
	passwords, weakPasswords bool
	// placeholders passes over what only shows where a credential goes.
	placeholders bool
}

type secretKind int

const (
	providerToken secretKind = iota
	privateKey
	password
)

// A secretRule matches from a place where one of its marks stands, in either case. A password is the pattern's last group.
type secretRule struct {
	kind    secretKind
	marks   string
	pattern lazy.Regexp
}

func rule(kind secretKind, marks, pattern string) secretRule {
	return secretRule{kind, marks, lazy.Compile(`^(?:` + pattern + `)`)}
}

var secretRules = []secretRule{
	rule(privateKey, "private", `PRIVATE KEY(?: BLOCK)?-----(?:\\[rn]|[\s"'+,])*[A-Za-z0-9+/]{4}[\w+/=.]*`),
	rule(privateKey, "putty-user age-secret client-key", `PuTTY-User-Key-File-\d|AGE-SECRET-KEY-1[A-Z0-9]{50}|client-key-data"?: *"?\w{8}`),
	rule(providerToken, "private_key_id", `private_key_id": *"[0-9a-f]{40}"`),
	rule(providerToken, "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat-", `gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{40,}|glpat-[\w-]{20,}`),
	rule(providerToken, "akia asia aiza ya29. gocspx-", `A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{35}(?:[^\w+/-]|$)|ya29\.[\w-]{50,}|GOCSPX-[\w-]{28}`),
	rule(providerToken, "npm_ pypi-age dckr_pat_ hf_ hvs. dop_v1_", `npm_[A-Za-z0-9]{36}\b|pypi-AgE[\w-]{20,}|dckr_pat_[\w-]{27}|hf_[A-Za-z0-9]{34}\b|hvs\.[\w-]{24,}|dop_v1_[0-9a-f]{64}`),
	rule(providerToken, "sk- sk_live_ rk_live_", `sk-(?:ant|proj|svcacct|or)-[\w-]{32,}|sk-[A-Za-z0-9]{32,}|[sr]k_live_[A-Za-z0-9]{20,}`),
	rule(providerToken, "xox hooks.slack", `xox[abeprs]-\d+-[\w-]{16,}|hooks\.slack\.com/services/T\w+/B\w+/\w{20,}`),
	rule(password, "pass secret token auth apikey key",
		`(?i)(?:pass(?:word|wd|phrase)?|secret|token|auth(?:ident|orization)?|apikey|key(?:base|_base)?)["']?(?:[ \t]*(?:=>|[=:>])|[ \t]+value=)[ \t]*["']?(?:(?:bearer|basic) )?([^\s"'<,;]+)`),
	rule(password, "password", `password ([^\s"']+)[ \t]*(?:\r?\n|$)`),
	rule(password, "://", `://[^\s/:@"']*:([^\s/@"']+)@`),
}

var (
	placeholder = lazy.Compile(`(?i)example|sample|dummy|fake|your|change_?me|xxxx|0000|123456|abcdef|\.\.\.`)
	// notLiteral is a variable, a switch, a version or a path.
	notLiteral = lazy.Compile(`^(?:[$%{(\[<#@*&|>~^]|\.*/|\d+\.\d|(?i:true|false|null|none|yes|no)$)`)
	// keyName is what may stand before "key". Alone, that word is a map's key or a cache's.
	keyName   = lazy.Compile(`(?i)(?:api|access|secret|private|account|signing|encryption|master|license)[_.-]?$`)
	localHost = lazy.Compile(`^(?:localhost|127\.0\.0\.1|[\w-]+)(?:[:/\s"']|$)`)
)

type mark struct {
	text string
	rule *secretRule
}

// marksByStart finds marks by their first three characters, so that a text is read once, however many rules there are.
var marksByStart = sync.OnceValues(func() (starts *[1 << 15]bool, marks map[uint][]mark) {
	starts, marks = new([1 << 15]bool), map[uint][]mark{}
	for i, r := range secretRules {
		for _, text := range strings.Fields(r.marks) {
			start := roll(roll(roll(0, text[0]), text[1]), text[2])
			starts[start], marks[start] = true, append(marks[start], mark{text, &secretRules[i]})
		}
	}
	return starts, marks
})

// roll keeps five bits of each of the last three characters, which are the same in both cases.
func roll(hash uint, c byte) uint { return (hash<<5 | uint(c&31)) & (1<<15 - 1) }

func (s secretSearch) finds(text []byte) bool {
	return anyMark(text, func(m mark, before, rest []byte) bool {
		wanted := m.rule.kind == providerToken || m.rule.kind == privateKey && s.keys || m.rule.kind == password && s.passwords
		return wanted && s.accepts(m, before, rest)
	})
}

// hasMark reports whether any search could find something.
func hasMark(text []byte) bool { return anyMark(text, func(mark, []byte, []byte) bool { return true }) }

// anyMark reports whether accept is true of a mark that stands in the text.
func anyMark(text []byte, accept func(m mark, before, rest []byte) bool) bool {
	starts, marks := marksByStart()
	var hash uint
	for i, c := range text {
		if hash = roll(hash, c); !starts[hash] || i < 2 {
			continue
		}
		before, rest := text[max(i-22, 0):i-2], text[i-2:min(i+400, len(text))]
		for _, m := range marks[hash] {
			if len(rest) >= len(m.text) && bytes.EqualFold(rest[:len(m.text)], []byte(m.text)) && accept(m, before, rest) {
				return true
			}
		}
	}
	return false
}

// accepts reports whether a credential starts at a mark.
func (s secretSearch) accepts(m mark, before, rest []byte) bool {
	// A token's prefix turns up by chance inside names and encoded data.
	if m.rule.kind == providerToken && len(before) > 0 && strings.IndexByte(encoded, before[len(before)-1]) >= 0 {
		return false
	}
	match := m.rule.pattern().FindSubmatch(rest)
	switch {
	case match == nil:
		return false
	case m.rule.kind != password:
		return !s.placeholders || !placeholder.Match(match[0])
	case notLiteral.Match(match[1]), m.text == "key" && !keyName.Match(before):
		return false
	case s.weakPasswords:
		return true
	case m.text == "://":
		return !localHost.Match(rest[len(match[0]):]) && !placeholder.Match(match[1]) && !bytes.HasPrefix(match[1], []byte("pass"))
	}
	value := string(match[1])
	return len(value) >= 8 && strings.ContainsAny(value, digits) && strings.ContainsAny(value, letters) && !strings.Contains(value, "://")
}

const (
	digits  = "0123456789"
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	encoded = digits + letters + "+"
)
