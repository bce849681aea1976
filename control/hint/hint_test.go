package hint_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"stagefs/control/hint"
)

func TestComplete(t *testing.T) {
	task := hint.Reader{Session: "task"}
	elsewhere := hint.Reader{Session: "task", Workspace: "/my work", Elsewhere: true}
	below := hint.Reader{Workspace: "/work", InSubdirectory: true}
	for _, c := range []struct {
		reader     hint.Reader
		text, want string
	}{
		{hint.Reader{}, "Run `stagefs undo`.", "Run `stagefs undo`."},
		{task, "`stagefs sync`, or `stagefs commit --force`", "`stagefs -s task sync`, or `stagefs -s task commit --force`"},
		{task, "The session's `stagefs session mode staged` isn't", "The session's `stagefs -s task session mode staged` isn't"},
		{task, "`stagefs session list` `stagefs gc --keep 0` `make`", "`stagefs session list` `stagefs gc --keep 0` `make`"},
		{task, "`stagefs -s other unmount`", "`stagefs -s other unmount`"},
		{task, "The file \"a \\\" `stagefs undo`\" stays; `stagefs log`", "The file \"a \\\" `stagefs undo`\" stays; `stagefs -s task log`"},
		{task, "`git merge \"a$b\"`", "`git merge 'a$b'`"},
		{elsewhere, "`stagefs undo` `stagefs fsck`", "`stagefs -C '/my work' -s task undo` `stagefs -C '/my work' fsck`"},
		{elsewhere, "`stagefs -s other log` `git merge x`", "`stagefs -C '/my work' -s other log` `git -C '/my work' merge x`"},
		{elsewhere, "`stagefs commit --help`", "`stagefs commit --help`"},
		{
			hint.Reader{Workspace: "/work", InSubdirectory: true, CommitArgs: []string{"--no-git", "'a b'"}},
			"`stagefs commit --force` `stagefs commit --no-git` `stagefs commit`",
			"`stagefs -C /work commit --force --no-git 'a b'` `stagefs -C /work commit --no-git 'a b'` `stagefs commit`",
		},
		{below, "`stagefs restore 7` `stagefs commit --force`", "`stagefs restore 7` `stagefs commit --force`"},
		{below, "`stagefs restore 7 \"a\"` `stagefs discard \"-p\"`", "`stagefs -C /work restore 7 a` `stagefs -C /work discard ./-p`"},
	} {
		got := c.reader.Complete(c.text)
		if got != c.want {
			t.Errorf("%+v completes %s\n  to %s\nwant %s", c.reader, c.text, got, c.want)
		}
		if again := c.reader.Complete(got); again != got {
			t.Errorf("a second pass turns %s into %s", got, again)
		}
	}
}

func TestAShellReadsTheNamesBack(t *testing.T) {
	for _, name := range []string{
		"plain", "café", "two  words", "it's", `"quoted"`, `back\slash`, "$HOME", "*", "~", "=ls", "#", "a;b", "!!", "100%",
		"`stagefs undo`", "line\nbreak", "caf\xe9", "\x1b[2J'", "\u202e",
	} {
		fromDaemon := hint.Reader{Session: "task"}.Complete(fmt.Sprintf("`stagefs commit %q`", name))
		shown := hint.Reader{Workspace: "/" + name, Elsewhere: true}.Complete(fromDaemon)
		typed := strings.Split(shown, "`")[1]
		got, err := exec.Command("bash", "-c", `stagefs() { printf '[%s]' "$@"; }; `+typed).Output()
		if want := fmt.Sprintf("[-C][/%s][-s][task][commit][%[1]s]", name); err != nil || string(got) != want {
			t.Errorf("%s gives %q, %v; want %q", typed, got, err, want)
		}
	}
}
