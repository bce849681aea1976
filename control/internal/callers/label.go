package callers

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const maxLabelRunes = 500

// sandboxes put the command that they confine after "--".
var sandboxes = []string{"bwrap", "codex-linux-sandbox", "firejail", "srt"}

func isSandbox(argv []string) bool { return slices.Contains(sandboxes, programName(argv)) }

// programLabel names a run's program in the steps that it writes itself.
func (a agents) programLabel(argv []string) string {
	if isBridge(argv) {
		argv = argv[1:] // it writes what its agent asks for
	}
	if isInteractiveShell(argv) {
		return programName(argv)
	}
	if agent := a.of(argv); agent != "" {
		return agent
	}
	return commandLine(argv)
}

// commandLabel gives a command as its author wrote it, without what an agent put around it.
func commandLabel(argv []string) string {
	for isSandbox(argv) && slices.Contains(argv, "--") {
		argv = argv[slices.Index(argv, "--")+1:]
	}
	script, isScript := shellScript(argv)
	switch {
	case isScript:
		return shorten(unwrap(script))
	case len(argv) > 1 && strings.HasPrefix(argv[1], "--codex-run-as-"), programName(argv) == "apply_patch":
		return "codex" // its editing tool, which it runs as a process of its own
	}
	return commandLine(argv)
}

// shellScript returns the argument of a shell's -c.
func shellScript(argv []string) (script string, found bool) {
	if !isShell(argv) {
		return "", false
	}
	operand, hasC := firstOperand(argv)
	return operand, hasC
}

func isInteractiveShell(argv []string) bool {
	if !isShell(argv) {
		return false
	}
	operand, _ := firstOperand(argv)
	return operand == ""
}

// firstOperand passes over a shell's options, and says whether -c was among them.
func firstOperand(argv []string) (operand string, hasC bool) {
	for i := 1; i < len(argv); i++ {
		word := argv[i]
		isShort := !strings.HasPrefix(word, "--")
		switch {
		case !strings.HasPrefix(word, "-") && !strings.HasPrefix(word, "+"):
			return word, hasC
		case slices.Contains([]string{"--rcfile", "--init-file", "--init-command"}, word), isShort && strings.HasSuffix(strings.ToLower(word), "o"):
			i++ // its value
		}
		hasC = hasC || isShort && strings.Contains(word, "c")
	}
	return "", false
}

// quotedWord is one word of a shell, made of quoted parts and plain ones.
const quotedWord = `((?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[^\s'"\\])+)`

var (
	// Claude Code loads a snapshot of the user's shell, evaluates the command, and saves the directory.
	claudeWrapper = regexp.MustCompile(`(?s)&& eval ` + quotedWord + `.* && pwd -P >\|`)
	// Codex loads such a snapshot too, and then starts the user's shell.
	codexWrapper = regexp.MustCompile(`(?s)shell_snapshots.*\nexec \S+ -l?c ` + quotedWord)
	wordPart     = regexp.MustCompile(`(?s)'[^']*'|"(?:[^"\\]|\\.)*"|\\.`)
	escaped      = regexp.MustCompile("\\\\([\"\\\\$`!])")
	plainWord    = regexp.MustCompile(`^[\pL\pN_@%+=:,./^~-]+$`)
)

func unwrap(script string) string {
	for _, wrapper := range []*regexp.Regexp{claudeWrapper, codexWrapper} {
		if match := wrapper.FindStringSubmatch(script); match != nil {
			return unquote(match[1])
		}
	}
	return script
}

func unquote(word string) string {
	return wordPart.ReplaceAllStringFunc(word, func(part string) string {
		switch part[0] {
		case '\'':
			return part[1 : len(part)-1]
		case '"':
			return escaped.ReplaceAllString(part[1:len(part)-1], "$1")
		}
		return part[1:]
	})
}

// commandLine quotes the words that a shell would need quoted.
func commandLine(argv []string) string {
	words := slices.Clone(asTyped(argv))
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return shorten(strings.Join(words, " "))
}

func shorten(label string) string {
	label = strings.TrimSpace(label)
	if short := fmt.Sprintf("%.*s", maxLabelRunes, label); short != label {
		return short + "…"
	}
	return label
}
