package main_test

import (
	"strings"
	"testing"
)

func TestCommitAndDiscardByHunk(t *testing.T) {
	t.Parallel()
	// The first hunk can be split in two.
	for name, c := range map[string]struct{ command, keys, real, view string }{
		"one of two":       {"commit", "n y", "nineteen", "two five nineteen"},
		"split":            {"commit", "s n y n", "five", "two five nineteen"},
		"all":              {"commit", "a", "two five nineteen", "two five nineteen"},
		"none":             {"commit", "d", "", "two five nineteen"},
		"quit keeps a yes": {"commit", "y q", "two five", "two five nineteen"},
		"end of input":     {"commit", "j y", "nineteen", "two five nineteen"},
		"second thoughts":  {"commit", "y K n y", "nineteen", "two five nineteen"},
		"go and search":    {"commit", "s g3 y /^.two y q", "two nineteen", "two five nineteen"},
		"bad answers":      {"commit", "x g9 /( /absent k ? n y", "nineteen", "two five nineteen"},
		"dry run":          {"commit --dry-run", "a", "", "two five nineteen"},
		"check":            {"commit --check '! grep nineteen f'", "y n", "two five", "two five nineteen"},
		"discard":          {"discard", "s y n y", "", "five"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := twoHunks(t)
			p.staged(`sed -i 's/^5$/five/' f`)
			p.sh(`stagefs ` + c.command + " -p <<'END'\n" + strings.ReplaceAll(c.keys, " ", "\n") + "\nEND")
			p.wantWords(c.real, c.view)
		})
	}
}

func TestPatchModeShowsGitsHunksAndWholeChanges(t *testing.T) {
	t.Parallel()
	p := twoHunks(t)
	p.sh(`git init -q; echo '*.o' >.gitignore; echo bye >gone; echo same >old`)
	p.staged(`sed -i 's/^7$/seven/' f; truncate -s -1 f; chmod +x f; rm gone; mv old new; printf '\0' >blob; touch x.o`)
	hunks := func(command string) string {
		return p.sh(command + ` | sed 's/^(.*? //' | grep '^[-+@ \\]' | grep -v '^[-+]\{3\}'`)
	}
	wantEqual(t, "hunks", hunks(`printf 'n\nn\nn\n' | stagefs commit -p f`), hunks(`stagefs diff f`))
	wantContains(t, p.shExit(1, `stagefs commit -p typo </dev/null`).stderr, "typo")

	shown := p.sh(`printf '%s\n' y y d y y | stagefs commit -p`)
	wantContains(t, shown, "binary, 0 B -> 1 B", "Commit the mode change", "deleted gone", "-bye", "renamed old -> new")
	wantEqual(t, "real", p.sh(`ls | xargs; stat -c %a f`), "blob f new\n755\n")
	wantEqual(t, "changes", p.changes(), "modified f, added x.o")
}

func TestPatchModeAsksAgainAboutAFileThatChanged(t *testing.T) {
	t.Parallel()
	p := twoHunks(t)
	k := onTerminal(p, "stagefs", "commit", "-p")
	k.press("y\n", "+two", "(2/2)")
	p.staged(`sed -i s/two/unseen/ f`)
	k.press("n\n", "f has changed since you answered", "+unseen")
	k.press("n\ny\n", "Committed 1 change")
	p.wantWords("nineteen", "unseen nineteen")
}

func TestPatchModeCommitsAnEditedHunk(t *testing.T) {
	t.Parallel()
	p := twoHunks(t)
	p.staged(`sed -i 's/^5$/five/' f`)
	p.setenv("GIT_EDITOR", "vim -N -u NONE -n -i NONE")
	s := startOnScreen(p, "80", "24", "stagefs commit -p")
	s.press("", "s,e,p,?]")
	s.press("s Enter e Enter", "hunk.diff")
	s.press(":%s/3$/bad/ Enter :wq Enter", "does not apply", "Edit it again")
	s.press("y Enter", "hunk.diff", "bad")
	s.press(":%s/bad/3/|%s/two/edited/ Enter", "+edited")
	s.press(":wq Enter", "(2/3)")
	s.press("y Enter n Enter", "Committed 1 change", "exit status 0")
	p.wantWords("edited five", "two five nineteen")
	wantContains(t, p.sh(`stagefs diff`), "-edited\n+two\n")

	p.setenv("GIT_EDITOR", "false")
	wantContains(t, p.sh(`printf 'e\nq\n' | stagefs commit -p`), `the editor "false" failed`, "Nothing to commit")
	wantLacks(t, p.sh(`echo q | stagefs discard -p`), ",e,")
}

func TestPatchModeEditsInABranchSession(t *testing.T) {
	p := newBranchProject(t)
	p.sh(`stagefs run --from main -- sh -c 'echo mine >>f'`)
	p.sh(`echo e | GIT_EDITOR='sed -i s/mine/edited/' stagefs commit -p -m Edit`)
	wantEqual(t, "the branch", p.sh(`git show default:f | tail -1`), "edited\n")
	wantEqual(t, "the view", p.staged(`tail -1 f`), "mine\n")
}
