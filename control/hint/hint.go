// Package hint completes the commands that messages suggest, so that they can be typed as they stand.
//
// A message writes a command in backquotes, with neither -s nor -C, and with paths relative to the
// workspace. Text that stagefs did not write goes in with %q. Inside a command that becomes one word
// of the shell; outside it is passed over, whatever it looks like.
package hint

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Reader describes who is to type the commands.
type Reader struct {
	// Session is given to each command that acts on one. Leave it empty if they reach it anyway.
	Session string
	// Workspace is the directory that -C has to name for a reader who is Elsewhere, and for a
	// command with paths if the reader is InSubdirectory.
	Workspace                 string
	Elsewhere, InSubdirectory bool
	// CommitArgs are the paths and flags, as words of the shell, of a commit that has failed. A hint to
	// try it again with another flag keeps them, or it would land more than was asked for.
	CommitArgs []string
}

const (
	goString = `"(?:[^"\\\n]|\\.)*"`
	// word is in the quoting of Go or, once it has been completed, of the shell.
	word = `(?:` + goString + `|\$'(?:[^'\\]|\\.)*'|'[^']*'|\\.|[^\s"'\\` + "`" + `])+`
)

var (
	quotationOrCommand = regexp.MustCompile(`(?:^|[\s(])` + goString + "|`(?:stagefs|git)(?: " + word + ")+`")
	words              = regexp.MustCompile(word)
	plainWord          = regexp.MustCompile(`^[\pL\pN\pM_./@:+,-]+$`)
)

// withoutSession are the starts of the commands that -s means nothing to.
var withoutSession = []string{
	"compare", "completion", "daemon", "dashboard", "doctor", "fsck", "gc", "help", "start", "version", "agent status", "call capabilities",
	"session fork", "session list", "session new", "session prune", "session rename", "session rm", "session stop",
}

// firstPath says after how many arguments the paths of a command begin.
var firstPath = map[string]int{"commit": 0, "diff": 0, "discard": 0, "restore": 1, "steps": 0, "blame": 0, "show": 1, "compare": 2}

// Complete returns text with each of its commands completed. A second reader can add to the result.
func (r Reader) Complete(text string) string {
	return quotationOrCommand.ReplaceAllStringFunc(text, func(match string) string {
		if match[0] != '`' {
			return match
		}
		return "`" + r.Command(match[1:len(match)-1]) + "`"
	})
}

// Command completes one command of stagefs or git, which is not in backquotes.
func (r Reader) Command(command string) string {
	all := words.FindAllString(command, -1)
	for i, each := range all {
		all[i] = forShell(each)
	}
	program, rest := all[0], all[1:]
	directory, rest := cutFlag(rest, "-C")
	session, rest := cutFlag(rest, "-s")
	if slices.Contains(rest, "--help") && !slices.Contains(rest, "--") {
		return strings.Join(all, " ")
	}
	ours := program == "stagefs"
	if ours && retriesCommit(rest) {
		rest = append(rest, slices.DeleteFunc(slices.Clone(r.CommitArgs), func(arg string) bool { return slices.Contains(rest, arg) })...)
	}
	if directory == nil && (r.Elsewhere || r.InSubdirectory && ours && hasPaths(rest)) {
		directory = []string{"-C", quote(r.Workspace)}
	}
	if session == nil && r.Session != "" && ours && needsSession(rest) {
		session = []string{"-s", quote(r.Session)}
	}
	return strings.Join(slices.Concat([]string{program}, directory, session, rest), " ")
}

func cutFlag(args []string, name string) (flag, rest []string) {
	if len(args) >= 2 && args[0] == name {
		return args[:2], args[2:]
	}
	return nil, args
}

func retriesCommit(args []string) bool {
	isRetryFlag := func(arg string) bool { return arg == "--force" || arg == "--dry-run" || arg == "--no-git" }
	return len(args) > 0 && args[0] == "commit" && slices.ContainsFunc(args, isRetryFlag)
}

func needsSession(args []string) bool {
	line := strings.Join(args, " ") + " "
	return !slices.ContainsFunc(withoutSession, func(start string) bool { return strings.HasPrefix(line, start+" ") })
}

// hasPaths may take the value of a flag for a path, which only costs a needless -C.
func hasPaths(args []string) bool {
	operands := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg[0] == '-' })
	if len(operands) == 0 {
		return false
	}
	before, takesPaths := firstPath[operands[0]]
	return takesPaths && len(operands) > 1+before
}

// forShell turns a word that %q wrote into one of the shell, and leaves any other as it is.
func forShell(word string) string {
	text, err := strconv.Unquote(word)
	if err != nil || word[0] != '"' {
		return word
	}
	// Only a path can start like a flag: git and stagefs allow no such name.
	if strings.HasPrefix(text, "-") {
		text = "./" + text
	}
	return quote(text)
}

// Path is what %q gives inside a command.
func Path(path string) string { return forShell(strconv.Quote(path)) }

// Word is for an argument that is no path. Unlike %q, it leaves one that starts like a flag as it is.
func Word(text string) string { return quote(text) }

func quote(text string) string {
	needsEscape := func(r rune) bool { return r == '`' || r == utf8.RuneError || !unicode.IsPrint(r) }
	switch {
	case plainWord.MatchString(text):
		return text
	case !strings.ContainsFunc(text, needsEscape):
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	var escaped strings.Builder
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || strings.IndexByte("`'\\", b) >= 0 {
			fmt.Fprintf(&escaped, `\%03o`, b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return "$'" + escaped.String() + "'"
}
