package main_test

import (
	"context"
	"os"
	"strings"
	"testing"

	"stagefs/control"
)

// hiding is staged, confined, with the patterns hidden.
func (p *project) hiding(script string, patterns ...string) string {
	p.t.Helper()
	argv := []string{"run", "--confine"}
	for _, pattern := range patterns {
		argv = append(argv, "--hide", pattern)
	}
	return p.stagefs(append(argv, bashArgv(script)...)...)
}

// holdHiding begins a run that lasts until end is called.
func (p *project) holdHiding(params control.BeginRunParams) (end func()) {
	p.t.Helper()
	ctx := context.Background()
	client, err := control.Dial(ctx, p.ownerSocket())
	noError(p.t, err)
	p.t.Cleanup(func() { client.Close() })
	_, err = client.BeginRun(ctx, params)
	noError(p.t, err)
	return func() { noError(p.t, client.EndRun(ctx, control.EndRunParams{})) }
}

const listFiles = `find . -name .git -prune -o ! -name . -printf '%P\n' | sort | xargs`

func TestHiddenFilesCannotBeRead(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; mkdir -p secrets old/inner other; echo plain >old/plain
		for f in .env secrets/key old/inner/key moved.pem; do echo SECRET >$f; done; ln .env other/link; ln -s .env pointer`)
	// This also fills the kernel's caches.
	p.staged(`echo SECRET >staged.pem; mv old new; mv moved.pem disguised; grep -r SECRET .`)
	patterns := []string{".env", "secrets/", "*.pem", "/old/inner/key"}
	wantEqual(t, "listing", p.hiding(listFiles, patterns...), "new new/inner new/plain other pointer\n")

	var flags, reads []string
	for _, pattern := range patterns {
		flags = append(flags, "--confine", "--hide", pattern)
	}
	for _, path := range []string{".env", "secrets/key", "staged.pem", "new/inner/key", "disguised", "other/link", "pointer", `"$STAGEFS_MOUNT"/.env`} {
		reads = append(reads, "cat "+path)
	}
	reads = append(reads, "stat secrets", "grep -r SECRET .", "stagefs diff | grep -e SECRET -e key -e pem",
		"stagefs status --json | grep -e pem -e disguised", "stagefs diff .env", "stagefs diff moved.pem")
	wantEqual(t, "what succeeds when hidden", whichSucceed(p, flags, reads...), "")
	wantEqual(t, "what succeeds afterwards", whichSucceed(p, []string{"--confine"}, reads...), strings.Join(reads, "\n"))
}

func TestHiddenFilesSurviveWhatARunDoes(t *testing.T) {
	t.Parallel()
	for script, changes := range map[string]string{
		`rm -rf conf; test ! -e conf`:                                                "deleted conf/deep/plain",
		`git clean -qfdx; test -z "$(ls)"`:                                           "deleted conf/deep/plain",
		`mv conf moved; test ! -e moved/deep/.env`:                                   "deleted conf/deep/plain, added moved/deep/plain",
		`exec 3<conf; rm -r conf; mkdir conf; >conf/new; test "$(ls -A conf)" = new`: "deleted conf/deep/plain, added conf/new",
		`rm -r conf; mkdir tmp; >tmp/new; mv tmp conf`:                               "deleted conf/deep/plain, added conf/new",
		`cd conf/deep; for try in 'echo x >.env' 'mv plain .env' 'ln plain .env' 'mkdir .env' 'rm .env' 'chmod 0 .env' 'mv .env x'; do
			if eval "$try"; then exit 1; fi; done`: "",
	} {
		p := newProject(t)
		p.sh(`git init -q; mkdir -p conf/deep; echo SECRET >conf/deep/.env; echo plain >conf/deep/plain`)
		p.hiding(script, ".env")
		wantEqual(t, "changes of "+script, p.changes(), changes)
		wantEqual(t, "the view after "+script, p.staged(`cat conf/deep/.env`), "SECRET\n")
		p.stagefs("commit", "--ignored")
		wantEqual(t, "the real tree after "+script, p.sh(`grep -r SECRET .`), "./conf/deep/.env:SECRET\n")
	}
}

func TestHidingLeavesARunItsOwnFiles(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`mkdir src; echo code >src/file; echo SECRET >gone.log`)
	p.staged(`rm gone.log`)
	output := p.hiding(`echo one >debug.log; sed -i s/one/two/ debug.log; mv src logs; echo own >logs/own
		if echo x >gone.log; then exit 1; fi
		cat debug.log logs/*; stagefs diff | grep -c -e '^+two' -e SECRET; `+listFiles, "*.log", "logs/")
	wantEqual(t, "output", output, "two\ncode\nown\n1\ndebug.log logs logs/file logs/own\n")
}

func TestHidingHoldsForTheMountButNotForTheOwner(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`echo SECRET >a.key; echo SECRET >b.pem`)
	inView := func() string {
		return p.sh(`stagefs call session.status >/dev/null; cd ` + p.mount() + `; ` + listFiles)
	}
	p.staged(`echo SECRET >staged.key`)
	wantEqual(t, "before", inView(), "a.key b.pem staged.key\n")

	endKeys := p.holdHiding(control.BeginRunParams{Hide: []string{"*.key"}})
	endBoth := p.holdHiding(control.BeginRunParams{Hide: []string{"*.pem", "a.key"}})
	p.sh(`echo SECRET >later.key; ln later.key link; >plain`)
	wantEqual(t, "under both", inView(), "plain\n")
	p.shExit(1, `test -e `+p.mount()+`/later.key`)
	wantEqual(t, "the owner's status", p.changes(), "added staged.key")
	wantContains(t, p.stagefs("diff"), "+SECRET")
	p.stagefs("commit")
	wantEqual(t, "committed", p.sh(`cat staged.key`), "SECRET\n")
	wantEqual(t, "after the commit", inView(), "plain\n")

	endKeys()
	wantEqual(t, "under the second", inView(), "later.key link plain staged.key\n")
	endBoth()
	wantEqual(t, "after", inView(), "a.key b.pem later.key link plain staged.key\n")
}

func TestTrackedFilesCannotBeHidden(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; mkdir keys; git init -q sub; touch keys/{tracked,untracked}.pem sub/{inner,loose}.pem .git/x.pem added.pem
		git -C sub add inner.pem; git -C sub commit -qm one; git add keys/tracked.pem sub 2>/dev/null`)
	p.staged(`git add added.pem`)
	refusal := p.shExit(2, `stagefs run --hide '*.pem' touch ran`).stderr
	wantContains(t, refusal, "tracked file cannot be hidden", "keys/tracked.pem", "sub/inner.pem", "added.pem")

	end := p.holdHiding(control.BeginRunParams{HideUntracked: []string{"*.pem", "keys/"}})
	wantEqual(t, "listing", p.staged(`test -e .git/x.pem; `+listFiles), "added.pem keys keys/tracked.pem sub sub/inner.pem\n")
	end()
}

func TestHideRefusesWhatItCannotDo(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for _, pattern := range []string{"", "./.env", "[a", ".git", p.path(".env"), strings.Repeat("x", 70_000)} {
		wantContains(t, p.execute(2, "stagefs", "run", "--hide", pattern, "touch", "ran").stderr, "cannot hide")
	}
	wantContains(t, p.stagedExit(4, `stagefs run --hide .env touch ran`).stderr, "not permitted inside a run")
	wantEqual(t, "changes", p.changes(), "")
}

func TestHideFromSettingsAndInAShell(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`touch a b c`)
	noError(t, os.WriteFile(p.path(".stagefs.toml"), []byte("[run]\nhide = ['a']\n"), 0o644))
	wantEqual(t, "listing", p.sh(`echo 'ls; stagefs commit; echo $?' | SHELL=/bin/sh stagefs shell --hide b`), "c\n4\n")
}

func TestHidingOutlastsAKeptRun(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`touch .env`)
	p.stagefs("run", "--keep", "--hide", ".env", "true")
	p.stagedExit(1, `test -e .env`)
	p.stagefs("unmount")
	waitUntil(t, "it shows again", func() bool { return p.stagedExit(anyExit, `test -e .env`).exit == 0 })
}

func TestARunCannotUnhideAFileByCallingItTracked(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; for f in {a,b,c}.pem; do echo SECRET >$f; done`)
	p.hiding(`echo own >own.pem; git add own.pem; id=$(git hash-object own.pem)
		git update-index --add --cacheinfo 100644,$id,a.pem --cacheinfo 100644,$id,b.pem/x --cacheinfo 160000,$id,c.pem`, "*.pem")
	defer p.holdHiding(control.BeginRunParams{HideUntracked: []string{"*.pem"}})()
	wantEqual(t, "listing", p.staged(listFiles), "own.pem\n")
}

func TestHidingOutlastsAKilledRunsCommand(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	output := p.sh(`echo SECRET >.env; mkfifo ../out
		stagefs run --hide .env sh -c 'trap "" TERM; echo started; while ! cat .env; do sleep 0.05; done' >../out 2>/dev/null &
		{ read -r line; echo $line; kill -9 $!; cat; } <../out`)
	wantEqual(t, "output", output, "started\n")
	waitUntil(t, "it shows again", func() bool { return p.stagedExit(anyExit, `test -e .env`).exit == 0 })
}

func TestTheHideSettingHoldsForChecks(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`echo SECRET >.env; printf '[run]\nhide = [".env"]\n' >.stagefs.toml`)
	p.staged(`echo new >file`)
	p.stagefs("commit", "--check", "test -e file && test ! -e .env")
	wantEqual(t, "the real tree", p.sh(`cat file .env`), "new\nSECRET\n")
}
