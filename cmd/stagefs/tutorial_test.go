package main_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

var (
	// tutorialPart is a terminal session, or the table of keys for a screen that the command before it opens.
	tutorialPart = regexp.MustCompile("(?s)```console\n(.*?)```|\n\\| press \\|[^\n]*\n[^\n]*\n(.*?)\n\n")
	typedLine    = regexp.MustCompile(`^((?:\(stagefs:\w+\) )?\$) (.*)\n`)
	endingPrompt = regexp.MustCompile(`(?:^|\n)(?:\(stagefs:\w+\) )?\$$`)
	inBackquotes = regexp.MustCompile("`([^`]+)`")
)

// A tutorialCommand is one that the page has its reader type.
type tutorialCommand struct {
	prompt, line, output string
	// keyTable has the rows of a table, if the command opens a screen.
	keyTable string
}

func readTutorial(t *testing.T) (commands []tutorialCommand) {
	page, err := os.ReadFile(checkoutPath("docs/tutorial.md"))
	noError(t, err)
	for _, part := range tutorialPart.FindAllStringSubmatch(string(page), -1) {
		for line := range strings.Lines(part[1]) {
			if typed := typedLine.FindStringSubmatch(line); typed != nil {
				commands = append(commands, tutorialCommand{prompt: typed[1], line: typed[2]})
			} else {
				commands[len(commands)-1].output += line
			}
		}
		commands[len(commands)-1].keyTable = part[2]
	}
	return commands
}

// awaitPrompt waits for a prompt below the first lines of the terminal's history, and returns all of its lines.
func (s screen) awaitPrompt(below int) []string {
	s.t.Helper()
	var lines []string
	if !eventually(s.timeout, func() bool {
		shown := strings.TrimSpace(s.tmux("capture-pane", "-p", "-J", "-S", "-"))
		lines = strings.Split(shown, "\n")
		return len(lines) > below && endingPrompt.MatchString(shown)
	}) {
		s.t.Fatalf("no prompt came:\n%s", strings.Join(lines, "\n"))
	}
	return lines
}

// followKeyTable presses the keys of each row's first column, and waits for the texts of its last.
func (s screen) followKeyTable(table string) {
	s.t.Helper()
	quoted := func(cell string) (texts []string) {
		for _, match := range inBackquotes.FindAllStringSubmatch(cell, -1) {
			texts = append(texts, match[1])
		}
		return texts
	}
	for row := range strings.Lines(table) {
		cells := strings.Split(row, "|")
		for _, key := range quoted(cells[1]) {
			s.tmux("send-keys", "--", key) // tmux types what is not a key's name
		}
		s.press("", quoted(cells[3])...)
	}
}

// asPattern reads … as any text within its line or, on a line of its own, as any lines.
func asPattern(output string) *regexp.Regexp {
	pattern := ""
	for line := range strings.Lines(output) {
		if line == "…\n" {
			pattern += `(?:.*\n)*`
		} else {
			pattern += strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*")
		}
	}
	return regexp.MustCompile("^" + pattern + "$")
}

// TestTheTutorial types the page into a terminal, starting with the sources and no stagefs installed.
func TestTheTutorial(t *testing.T) {
	p := newInstallProject(t)
	p.sh(`cd "$CHECKOUT"; cp -r Makefile go.mod go.sum cmd control fusefs gitctl overlaystore scripts "$OLDPWD"
		rm "$OLDPWD/../bin/stagefs"; echo "PS1='$ '" >~/.bashrc; echo ls >~/.bash_history`)
	p.setenv("SHELL", "/bin/bash")
	p.setenv("LC_ALL", "C.UTF-8")
	p.setenv("PAGER", "cat")
	s := screen{p}
	s.tmux("-f", "/dev/null", "new-session", "-d", "-x", "120", "-y", "40", "bash")
	defer func() {
		s.tmux("kill-server")
		// The harness checks the tutorial's store, and stops its daemon.
		p.real = p.home + "/greeter"
		noError(t, os.Symlink(p.home+"/.local/bin/stagefs", p.top+"/bin/stagefs"))
	}()

	history := s.awaitPrompt(0)
	for _, command := range readTutorial(t) {
		typedAt := len(history)
		wantEqual(t, "the prompt for "+command.line, history[typedAt-1], command.prompt)
		s.tmux("send-keys", "-l", "--", command.line+"\r")
		s.followKeyTable(command.keyTable)
		history = s.awaitPrompt(typedAt)
		output := ""
		for _, line := range history[typedAt : len(history)-1] {
			output += strings.TrimRight(line, " ") + "\n"
		}
		if command.keyTable == "" && !asPattern(command.output).MatchString(output) {
			t.Fatalf("%s printed:\n%s\nbut the tutorial shows:\n%s", command.line, output, command.output)
		}
	}

	wantEqual(t, "the reviewed branch", p.sh(`cd ~/greeter; git log --format=%s morning; git grep '' morning`), `Say good morning
Greet people
morning:README:Usage: sh greet.sh NAME
morning:docs/guide.md:Be polite.
morning:greet.sh:echo Good morning, $1
`)
	wantEqual(t, "what stagefs left in the repository", p.sh(`cd ~/greeter; git status --short --ignored; git for-each-ref refs/stagefs`), "")
}
