package main_test

import (
	"strings"
	"testing"
)

func TestMistypedWordsGetASuggestion(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for arguments, meant := range map[string]string{
		"comit": "commit", "apply": "commit", "session lsit": "list", "session remove x": "rm", "daemon stpo": "stop",
		"help stauts": "status", "help session frok": "fork", "completion bsh": "bash", "commit --dryrun": "--dry-run", "status --jsn": "--json",
	} {
		wantContains(t, p.shExit(2, "stagefs "+arguments).stderr, "Did you mean this?", "\t"+meant+"\n")
	}
	wantContains(t, p.stagefs("help", "session", "fork"), "stagefs session fork FROM TO")
	wantContains(t, p.stagefs("help"), "Everyday:")

	p.stagefs("-s", "refactor", "checkpoint", "tests-pass")
	for arguments, meant := range map[string]string{
		"-s refactr status": "refactor", "-s ref commit": "refactor", "session rm Refactor": "refactor", "session fork refatcor x": "refactor",
		"-s defualt diff": "default", "-s refactor restore test-pass": "tests-pass",
	} {
		wantContains(t, p.shExit(1, "stagefs "+arguments).stderr, `Did you mean "`+meant+`"?`)
	}
	if complaint := p.shExit(1, "stagefs -s unrelated status").stderr; strings.Contains(complaint, "Did you mean") {
		t.Errorf("a name that is near none got %q", complaint)
	}
}

func TestAMistypedPathIsAnErrorAndChangesNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; git commit -q --allow-empty -m first`)
	commands := []string{"diff", "diff --stat", "commit", "commit --dry-run", "commit --branch b -m text", "discard", "discard --ignored"}
	for _, command := range commands {
		wantContains(t, p.shExit(1, "stagefs "+command+" flie").stderr, `"flie"`)
	}
	p.staged(`echo new >file`)
	for _, command := range append(commands, "restore 1") {
		wantContains(t, p.shExit(1, "stagefs "+command+" file flie").stderr, `"flie"`)
	}
	wantEqual(t, "changes", p.changes(), "added file")
}
