package main_test

import (
	"os"
	"testing"
)

func TestAgentStagesItsWorkAndCommitsOnRequest(t *testing.T) {
	p := newAgentProject(t)
	first := p.turn(0, `say 'one '; say moment; tool 'edit it'; echo new > a.txt`, "--model", "small")
	wantEqual(t, "stdout", first.stdout, "answer 1\n")
	wantContains(t, first.stderr, "  one moment\n", "  > Bash edit it\n", "claude made 1 change in session default", "30 tokens in, 4 out", "modified    a.txt")
	_, args := p.heard(1)
	wantContains(t, args, "--model=small\n")
	wantEqual(t, "real tree", p.sh(`cat a.txt`), "a\n")
	wantContains(t, p.stagefs("log"), "agent claude: the request")

	wantContains(t, p.turn(0, `echo c > c.txt`, "--commit").stderr, "Committed 2 changes")
	wantEqual(t, "real tree", p.sh(`cat a.txt c.txt`), "new\nc\n")
	wantContains(t, p.stagefs("log", "--audit"), "c.txt")
	p.stagefs("undo")
	wantEqual(t, "real changes after one undo", p.sh(`git status --porcelain`), "")
}

func TestAgentChangesAreTheTurnsOwn(t *testing.T) {
	p := newAgentProject(t)
	p.staged(`echo 1 > kept; echo 1 > again; echo 1 > dropped; echo 1 > a.txt; git add kept`)
	wantEqual(t, "nothing that lasts", p.turnChanges(`touch kept; echo 1 > again; echo x > tmp; rm tmp; git status >&2; mkdir build; echo o > build/o`), "")
	wantEqual(t, "edits", p.turnChanges(`echo 2 > again; rm dropped; echo a > a.txt; mkdir -p new/deep empty; echo n > new/deep/n; chmod +x src/b.txt`),
		"modified a.txt, modified again, deleted dropped, added empty, added new/deep/n, modified src/b.txt")
	wantEqual(t, "moves", p.turnChanges(`mv a.txt z.txt; mv src lib`), "deleted a.txt, added lib, added lib/b.txt, deleted src, deleted src/b.txt, added z.txt")
	wantEqual(t, "git", p.turnChanges(`git branch other`), "modified .git")
	wantEqual(t, "git, back to the real state", p.turnChanges(`git branch -qD other; git reset -q`), "modified .git")
}

func TestAgentIsNotBlamedForWhatTheOwnerCommitsMeanwhile(t *testing.T) {
	p := newAgentProject(t)
	p.staged(`echo mine > a.txt; rm .gitignore; git tag v1`)
	turn := p.startTurn(turnArgv(`mark started; await committed; echo new > src/b.txt`, nil)...)
	p.awaitMark("started")
	p.stagefs("commit")
	p.mark("committed")
	wantContains(t, turn.finish(0).stderr, "made 1 change")
	wantEqual(t, "changes", p.changes(), "modified src/b.txt")
}

func TestAgentAnswerKeepsNoChange(t *testing.T) {
	p := newAgentProject(t)
	p.staged(`echo mine > a.txt; mkdir build; echo old > build/o`)
	const edits = `echo x > a.txt; echo x > new; echo x > build/o; echo x > build/p; git commit -qam x >&2`
	identity := []string{"--answer", "--env", "GIT_AUTHOR_NAME", "--env", "GIT_AUTHOR_EMAIL", "--env", "GIT_COMMITTER_NAME", "--env", "GIT_COMMITTER_EMAIL"}
	for status, script := range []string{edits, edits + "; exit 9"} {
		wantContains(t, p.turn(status, script, identity...).stderr, "3 changes, taken back")
		wantEqual(t, "view", p.staged(`cat a.txt build/*; ls; git log --format=%s`), "mine\nold\na.txt\nbuild\nsrc\nfirst\n")
	}
	prompt, _ := p.heard(1)
	wantContains(t, prompt, "Do not change any file")
	wantContains(t, p.turn(2, ``, "--answer", "--commit").stderr, "an answer keeps no change")
}

func TestAgentOnlyTakesAStrayTurnBack(t *testing.T) {
	p := newAgentProject(t)
	p.staged(`echo mine > a.txt`)
	for script, stray := range map[string]string{
		`echo x >> a.txt`:              "a.txt   modified",
		`git checkout -q a.txt`:        "a.txt   modified",
		`mv src/b.txt b.txt`:           "b.txt   added",
		`mv .gitignore src`:            ".gitignore   deleted",
		`echo x > src2`:                "src2   added",
		`echo x > .git/hooks/pre-push`: ".git/hooks/pre-push   added",
		`git tag v1`:                   ".git   commits",
	} {
		refused := p.turn(4, `echo new > src/new; `+script, "--only", "src", "--commit")
		wantContains(t, refused.stderr, "the turn was taken back", stray)
		wantEqual(t, "changes after "+script, p.changes(), "modified a.txt")
		wantEqual(t, "view after "+script, p.staged(`cat a.txt; git tag`), "mine\n")
	}
	wantEqual(t, "real changes", p.sh(`git status --porcelain`), "")
	p.stagefs("undo")
	wantContains(t, p.changes(), "added src/new")

	p.stagefs("discard")
	p.sh(`cd src; stagefs agent claude go --only b.txt --only ../docs/new/page -- 'echo x > src/b.txt; mkdir -p build docs/new; echo > build/o; echo > docs/new/page'`)
	wantEqual(t, "changes", p.changes(), "added build, added docs/new/page, modified src/b.txt")
	prompt, _ := p.heard(8)
	wantContains(t, prompt, "only these paths, and what lies below them: src/b.txt, docs/new/page.")
}

func TestAgentCheckGuardsTheCommit(t *testing.T) {
	p := newAgentProject(t)
	const check = `echo "looking in $STAGEFS_MOUNT/src"; echo > litter; grep -q good a.txt`
	refused := p.turn(4, `echo bad > a.txt`, "--check", check, "--commit")
	wantEqual(t, "stdout", refused.stdout, "answer 1\n")
	wantContains(t, refused.stderr, "looking in "+p.real+"/src\n", "check exited with status 1", " restore ")
	wantEqual(t, "changes", p.changes(), "modified a.txt")
	wantEqual(t, "real tree", p.sh(`cat a.txt`), "a\n")

	wantContains(t, p.turn(0, `echo good > a.txt`, "--check", check).stderr, "The check passed")
	wantEqual(t, "real tree without --commit", p.sh(`cat a.txt`), "a\n")
	prompt, _ := p.heard(2)
	wantContains(t, prompt, check, "check exited with status 1")

	wantContains(t, p.turn(4, ``, "--check", "exit 3").stderr, "stagefs: the check exited with status 3")
	slow := p.turn(4, ``, "--check", `echo began; sleep 7654`, "--check-timeout", "2s", "--commit")
	wantContains(t, slow.stderr, "the check timed out after 2s")
	p.wantNoProcess("sleep 7654")

	// The check runs the agent's code, so it is as confined as the agent.
	p.setenv("SECRET", "1")
	p.sh(`echo key > .env`)
	p.turn(0, ``, "--check", `test -z "$SECRET" && test ! -e .env && touch ~/escaped && ! touch ../escaped`, "--commit")
	p.sh(`test ! -e ~/escaped`)
	wantEqual(t, "real tree", p.sh(`cat a.txt; ls`), "good\na.txt\nsrc\n")
}

func TestAgentFindsItsCheck(t *testing.T) {
	p := newAgentProject(t)
	noError(t, os.WriteFile(p.path("package.json"), []byte("\uFEFF"+`{"scripts": {"typecheck": "echo type error; exit 1"}}`+"\r\n"), 0o644))
	p.turn(0, `echo new > a.txt`)
	wantContains(t, p.turn(4, ``, "--commit").stderr, "npm run typecheck", "type error\n")
	p.turn(4, `echo {} > package.json`, "--commit")
	p.stagefs("discard", "package.json")

	p.sh(`echo '{"scripts": {"typecheck": "true", "check": "echo lint error; exit 1"}}' > package.json`)
	wantContains(t, p.turn(4, ``, "--commit").stderr, "lint error\n")
	p.sh(`echo '{' > package.json`)
	wantContains(t, p.turn(2, ``, "--commit").stderr, "package.json", "the agent was not started")
	p.sh(`echo 'check = "grep new a.txt"' > .stagefs.toml`)
	wantContains(t, p.turn(0, ``, "--commit").stderr, "The check passed: grep new a.txt")
	wantEqual(t, "real tree", p.sh(`cat a.txt`), "new\n")
}

func TestAgentCommitRefusesAConflict(t *testing.T) {
	p := newAgentProject(t)
	turn := p.startTurn(turnArgv(`echo agent > a.txt; mark written; await edited`, []string{"--commit"})...)
	p.awaitMark("written")
	p.sh(`echo owner > a.txt`)
	p.mark("edited")
	wantContains(t, turn.finish(3).stderr, "a.txt", "stagefs sync")
	wantEqual(t, "both sides", p.sh(`cat a.txt`)+p.staged(`cat a.txt`), "owner\nagent\n")
}

func TestAgentIsConfined(t *testing.T) {
	p := newAgentProject(t)
	for _, name := range []string{"SECRET", "ADDED", "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "https_proxy", "SSL_CERT_FILE"} {
		p.setenv(name, "set")
	}
	p.sh(`touch tracked.log; git add tracked.log; mkdir ~/open; touch .env .env.local .env.example src/x.log a.pem a.key id_rsa.pub private`)
	p.turn(0, `env > ~/.claude/env; find . -name .git -prune -o -type f -print | sort | xargs > ~/.claude/files
		touch ~/outside ~/open/inside; rm -f .env; stagefs commit >&2; echo $? > ~/.claude/commit`,
		"--env", "ADDED", "--env", "GIVEN=a=b", "--hide", "private", "--allow", p.home+"/open")
	env := p.sh(`cat ~/.claude/env`)
	wantContains(t, env, "ADDED=set", "GIVEN=a=b", "ANTHROPIC_API_KEY=set", "https_proxy=set", "SSL_CERT_FILE=set", "LC_ALL=C")
	wantLacks(t, env, "SECRET", "OPENAI_API_KEY")
	wantEqual(t, "files in sight", p.sh(`cat ~/.claude/files`), "./.env.example ./.gitignore ./a.txt ./src/b.txt ./tracked.log\n")
	wantEqual(t, "outside", p.sh(`cd; find . -name outside -o -name inside; cat .claude/commit`), "./open/inside\n4\n")
	wantEqual(t, "changes", p.changes(), "")

	p.sh(`mkdir -p ~/.config/stagefs; printf '[agent]\nno-default-hides = true\n' > ~/.config/stagefs/config.toml`)
	wantEqual(t, "without the default hides", p.turn(0, `answer=$(ls .env)`).stdout, ".env\n")
}

func TestAgentRefusesImmediateMode(t *testing.T) {
	p := newAgentProject(t)
	p.stagefs("session", "mode", "immediate")
	wantContains(t, p.turn(4, `echo new > a.txt`).stderr, "immediate mode")
	wantEqual(t, "real tree", p.sh(`cat a.txt`), "a\n")
}

func TestAgentTakesBackNothingButItsOwnTurn(t *testing.T) {
	p := newAgentProject(t)
	p.staged(`echo mine > a.txt; mkdir build; echo data > build/o`)
	turn := p.startTurn(turnArgv(`mark started; await go; rm -r build; echo x > stray`, []string{"--only", "src", "--commit"})...)
	p.awaitMark("started")
	for _, command := range []string{"discard", "commit"} {
		wantContains(t, p.execute(4, "stagefs", command).stderr, "held by an agent's turn")
	}
	p.mark("go")
	wantContains(t, turn.finish(4).stderr, "will include the work already staged")
	wantEqual(t, "view", p.staged(`cat a.txt build/o`), "mine\ndata\n")
	p.stagefs("discard")
}
