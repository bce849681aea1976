package main_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// reportedStep spells out the documented fields, so that renaming one breaks the tests.
type reportedStep struct {
	ID           string   `json:"id"`
	Time         string   `json:"time"`
	Command      string   `json:"command"`
	Commands     []string `json:"commands"`
	Paths        []string `json:"paths"`
	IgnoredFiles int      `json:"ignored_files"`
	Git          bool     `json:"git"`
	Open         bool     `json:"open"`
	Prompt       string   `json:"prompt"`
	PromptID     string   `json:"prompt_id"`
}

// steps returns `stagefs steps --json`, oldest first.
func (p *project) steps(args ...string) []reportedStep {
	p.t.Helper()
	var list struct {
		Steps []reportedStep `json:"steps"`
	}
	p.decode(&list, append([]string{"steps"}, args...)...)
	slices.Reverse(list.Steps)
	return list.Steps
}

// stepPaths lists the steps on one line: "@1 a,b @2 git".
func (p *project) stepPaths(args ...string) string {
	p.t.Helper()
	var words []string
	for _, step := range p.steps(args...) {
		if step.Git {
			step.Paths = append(step.Paths, "git")
		}
		words = append(words, step.ID, strings.Join(step.Paths, ","))
	}
	return strings.Join(words, " ")
}

func (p *project) stepLabels() string {
	p.t.Helper()
	var labels []string
	for _, step := range p.steps() {
		labels = append(labels, step.Command)
	}
	return strings.Join(labels, "\n")
}

// agent runs a script as a run's program that starts one shell for each command.
func (p *project) agent(commands ...string) {
	p.t.Helper()
	p.stagefs(append([]string{"run", "--", "bash", "-ec", `for command; do sh -ec "$command"; done; true`, "agent"}, commands...)...)
}

func TestEachCommandIsAStep(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`seq 30 > f; echo same > same`)
	p.agent(`sed -i 2s/.*/first/ f`, `cat f > /dev/null`, `echo same > same; touch f; : > gone; rm gone`, `echo n > n; mkdir -p d/e empty; echo > d/e/x`, `sed -i 28s/.*/third/ f`)
	wantEqual(t, "steps", p.stepPaths(), "@1 f @2 d/e/x,empty,n @3 f")
	wantEqual(t, "steps of a directory", p.stepPaths("d"), "@2 d/e/x,empty,n")
	wantEqual(t, "the newest", p.stepPaths("-n", "1"), "@3 f")
	wantEqual(t, "label", p.steps()[0].Command, "sed -i 2s/.*/first/ f")
	wantContains(t, p.stagefs("steps"), "@3  ", " ago  sed -i 28s/.*/third/ f  ", "  3 files\n")
	wantEqual(t, "show", p.sh(`stagefs show @1 | grep '^[-+][^-+]'`), "-2\n+first\n")
	wantEqual(t, "show applies", p.sh(`stagefs show @1 | git apply; sed -n 2p f; seq 30 > f`), "first\n")

	names := func(args ...string) string {
		t.Helper()
		return strings.Join(strings.Fields(p.stagefs(append([]string{"diff", "--name-only"}, args...)...)), " ")
	}
	p.stagefs("checkpoint", "end")
	p.agent(`echo later > later`)
	wantEqual(t, "from a step", names("--from", "@2"), "f later")
	wantEqual(t, "between steps", names("--from", "@1", "--to", "@2"), "d/e/x n")
	wantEqual(t, "to a step", names("--to", "@1"), "f")
	wantEqual(t, "from a step to a checkpoint", names("--from", "@2", "--to", "end"), "f")
	wantEqual(t, "backwards", p.sh(`stagefs diff --from @3 --to @2 | grep '^[-+][^-+]'`), "-third\n+28\n")

	wantContains(t, p.shExit(1, `stagefs show @9`).stderr, "has no step @9", "stagefs steps")
	wantContains(t, p.shExit(2, `stagefs revert 1`).stderr, `"1" is not the name of a step`)
	wantContains(t, p.shExit(2, `stagefs rewind ''`).stderr, "needs the ID of a step")
}

func TestTheProgramsOwnWritesAreDividedByPausesAndCommands(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.staged(`echo > a; sleep 1.2; echo > b; sh -c 'echo > c'; echo > d; true`)
	wantEqual(t, "steps", p.stepPaths(), "@1 a @2 b @3 c @4 d")
}

func TestARedirectionBelongsToItsCommand(t *testing.T) {
	t.Parallel()
	for _, shell := range []string{"bash", "dash"} {
		p := newProject(t)
		p.sh(`echo old > out`)
		p.stagefs("run", "--", shell, "-c", `echo > own; seq 3 > out; sh -c 'sleep 1.3; echo' > slow; true`)
		wantEqual(t, shell, p.stepPaths(), "@1 own @2 out @3 slow")
		wantEqual(t, "label", p.steps()[1].Command, "seq 3")
		wantContains(t, p.stagefs("show", "@2"), "-old\n+1\n")
	}
}

func TestCommandsThatWriteAtOnceShareAStep(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	// Each writes until it sees that the other has.
	p.staged(`sh -c 'until test -e b; do echo >> a; done; echo >> a' & sh -c 'until test -e a; do :; done; echo > b'; wait; sh -c 'echo > c'; true`)
	wantEqual(t, "steps", p.stepPaths(), "@1 a,b @2 c")
	wantEqual(t, "commands of the first", len(p.steps()[0].Commands), 2)

	p.staged(`mkfifo $TMPDIR/go; sh -c 'echo > quiet; read x < $TMPDIR/go; echo > again' & until test -e quiet; do sleep 0.01; done
		sleep 1.1; sh -c 'echo > other'; echo > $TMPDIR/go; wait`)
	wantEqual(t, "with one that is alive and quiet", p.stepPaths("quiet", "other", "again"), "@3 quiet @4 other @5 again")
}

func TestIgnoredPathsAreCountedAndDivideNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; printf '*.log\nbuild/\n' > .gitignore; git add .; git commit -qm first`)
	p.staged(`sh -c 'until test -e build/stop; do echo >> dev.log; sleep 0.002; done' &
		until test -e dev.log; do sleep 0.01; done
		sh -c 'echo 1 > a; sleep 0.1; mkdir build; echo > build/x; echo > build/y; echo 2 >> a'
		sh -c 'echo > b'; sh -c 'echo > build/stop'; wait`)
	wantEqual(t, "steps", p.stepPaths(), "@1 a @2 b")
	wantEqual(t, "ignored files", p.steps()[0].IgnoredFiles, 2)
	wantEqual(t, "commands", len(p.steps()[0].Commands), 1)
	wantContains(t, p.stagefs("rewind", "@1"), "Ignored paths (2 written meanwhile)", "left alone")
	wantEqual(t, "the view", p.staged(`ls . build | xargs`), ".: build dev.log build: stop x y\n")
}

func TestLabelsSeeThroughWrappersAndLaunchers(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`cd ../bin
		printf '#!/bin/sh\nshift; sh -c "$*; true"; true\n' > npx
		printf '#!/usr/bin/env node\nrequire("child_process").spawnSync(__dirname + "/codex-x86_64", {stdio: "inherit"})\n' > codex
		cat > codex-x86_64 <<-'END'
		#!/bin/bash
		echo > own
		bash -c "source /dev/null && shopt -u extglob 2>/dev/null || true && eval 'echo '\"'\"'it is'\"'\"' > a' < /dev/null && pwd -P >| /dev/null"
		bash -lc 'touch b && touch c'
		true
		END
		chmod +x npx codex codex-x86_64`)
	p.stagefs("run", "--", "timeout", "100", "npx", "-y", "codex")
	wantEqual(t, "labels", p.stepLabels(), "codex\necho 'it is' > a\ntouch b && touch c")
}

func TestAnAgentIsAProgramHoweverItIsStarted(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`mkdir -p ~/.config/stagefs; printf '[profile.helper]\ncommands = ["my-helper"]\n' > ~/.config/stagefs/config.toml
		printf '#!/bin/bash\ntouch $1.1; touch $1.2; true\n' > ../bin/my-helper
		printf '#!/bin/bash\necho > own; my-helper inner; true\n' > ../bin/claude; chmod +x ../bin/{my-helper,claude}`)
	p.agent(`my-helper deep; true`, `echo > early; exec my-helper late`, `claude`)
	wantEqual(t, "labels", p.stepLabels(), strings.Join([]string{
		"touch deep.1", "touch deep.2", "echo > early; exec my-helper late", "touch late.1", "touch late.2", "claude", "my-helper inner",
	}, "\n"))
}

func TestStepsInABranchSession(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -qb main; seq 30 > f; mkdir docs; echo guide > docs/g; git add .; git commit -qm first`)
	p.stagefs("session", "new", "default", "--from", "main", "--branch", "topic")
	p.agent(`sed -i 2s/.*/first/ f`, `git commit -qam second`, `rm -r docs`, `sed -i 20s/.*/later/ f`)
	wantEqual(t, "steps", p.stepPaths(), "@1 f @2 git @3 docs/g @4 f")
	state := func() string {
		t.Helper()
		return p.staged(`git log --format=%s | xargs; git status -s; grep '[a-z]' f || true`)
	}
	p.stagefs("rewind", "@2")
	wantEqual(t, "rewound", state(), "first\n M f\nfirst\n")
	p.stagefs("undo")
	p.sh(`echo owners >> f; git commit -qam owners`)
	p.stagefs("revert", "@3")
	p.stagefs("sync")
	p.stagefs("revert", "@4")
	wantEqual(t, "reverted across a rebase", state(), "second owners first\nfirst\nowners\n")
	p.stagefs("commit")
	wantEqual(t, "the branch", p.sh(`git diff --name-only main topic`), "f\n")
}

func TestWritesThroughAMountOrTheAPIAreSteps(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; echo > f; git add f; git commit -qm first`)
	mount := p.mount()
	p.sh(fmt.Sprintf(`cd %s; cp f copy; mv copy moved; cd "$OLDPWD"
		stagefs call fs.write '{"path": "d/api", "content": "x"}'; stagefs call fs.delete '{"path": "f"}'
		stagefs call git.create_tag '{"name": "v1"}'`, mount))
	wantEqual(t, "steps", p.stepPaths(), "@1 copy @2 copy,moved @3 d/api @4 f @5 git")
	wantEqual(t, "labels", p.stepLabels(), "cp f copy\nmv copy moved\nfs.write\nfs.delete\ngit.create_tag")
}

func TestStepsOutlastTheDaemonACommitAndAFork(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`seq 30 > f; mkdir docs; printf 'binary\0' > docs/picture`)
	p.agent(`sed -i 2s/.*/first/ f; rm -r docs`, `sed -i 28s/.*/second/ f`)
	entries := len(p.log().Entries)
	p.killDaemon()
	p.stagefs("session", "fork", "default", "copy")
	p.stagefs("commit")
	p.stagefs("gc")
	wantEqual(t, "entries of the log", len(p.log().Entries), entries+1)
	p.agent(`echo > n`)
	wantEqual(t, "steps", p.stepPaths(), "@1 docs/picture,f @2 f @3 n")
	wantEqual(t, "steps of the fork", p.stepPaths("-s", "copy"), "@1 docs/picture,f @2 f")
	p.stagefs("revert", "@1")
	wantEqual(t, "after a revert", p.staged(`grep '[a-z]' f; tr -d '\0' < docs/picture`), "second\nbinary")

	p.stagefs("gc", "--keep", "1")
	wantEqual(t, "after gc", p.stepPaths(), "@3 n")
	wantContains(t, p.shExit(1, `stagefs rewind @2`).stderr, "no longer has the step @2")
	p.stagefs("gc", "--keep", "0")
	p.stagefs("daemon", "stop")
	p.agent(`echo > m`)
	wantEqual(t, "numbers are not used again", p.stepPaths(), "@4 m")
}

func TestRewindAndRevertWhileTheAgentRuns(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`seq 30 > f; mkfifo $TMPDIR/{ready,go}`)
	output := p.sh(`stagefs run -- bash -ec 'sh -c "sed -i 2s/.*/first/ f"; sh -c "sed -i 28s/.*/second/ f; echo > n"
			for turn in 1 2 3; do echo > $TMPDIR/ready; read < $TMPDIR/go; echo $(grep "[a-z]" f; ls); done' &
		for operation in 'revert @1' undo 'rewind @2'; do read < $TMPDIR/ready; stagefs $operation > /dev/null; echo > $TMPDIR/go; done; wait`)
	wantEqual(t, "what the agent saw", output, "second f n\nfirst second f n\nfirst f\n")
	p.stagefs("restore", "@2")
	wantEqual(t, "forward again", p.changes(), "modified f, added n")
	p.stagefs("rewind", "@1")
	wantEqual(t, "before the first", p.changes(), "")
}

func TestGitsStateIsPartOfAStep(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; seq 30 > f; git add .; git commit -qm first`)
	p.agent(`touch f; git status`, `echo 31 >> f; git commit -qam second`, `touch f; git status`, `echo > n`, `git add n; git commit -qm third`)
	wantEqual(t, "steps", p.stepPaths(), "@1 f,git @2 n @3 git")
	state := func() string {
		t.Helper()
		return p.staged(`git fsck --no-dangling 2>&1; git log --format=%s | xargs; git status -s`)
	}
	wantContains(t, p.shExit(3, `stagefs revert @1`).stderr, "git's state", "never merged")
	wantEqual(t, "after the refusal", state(), "third second first\n")
	p.stagefs("revert", "@3")
	wantEqual(t, "after a revert", state(), "second first\n?? n\n")
	p.stagefs("revert", "@1")
	wantEqual(t, "after both", state(), "first\n?? n\n")

	p.stagefs("discard")
	p.sh(`echo > own; git add own; git commit -qm owners`)
	p.stagefs("restore", "@3")
	wantEqual(t, "restored past a discard", state(), "third second first\n?? own\n")
	p.stagefs("rewind", "@2")
	wantEqual(t, "rewound", state(), "second first\n?? own\n")
}

func TestCommittedGitStateStays(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; seq 30 > f; git add .; git commit -qm first`)
	p.agent(`echo 31 >> f; git commit -qam second`)
	p.stagefs("commit")
	p.agent(`echo > n; git add n; git commit -qm third`)
	wantContains(t, p.stagefs("rewind", "@1"), "real repository stays")
	wantEqual(t, "the view", p.staged(`git log --format=%s | xargs; git status -s`), "second first\n M f\n")
}

func TestARevertedChangeIsGuardedInGitCommits(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; seq 30 > f; git add .; git commit -qm first`)
	p.agent(`echo unwanted > bad`, `echo 31 >> f`, `git add -A; git commit -qm both`)
	p.stagefs("revert", "@1")
	refusal := p.shExit(anyExit, `stagefs commit`)
	wantContains(t, refusal.stderr, "commit refused", "bad")
	wantEqual(t, "real commits", p.sh(`git log --format=%s`), "first\n")
}

func TestBlameNamesTheStepOfEachLine(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`printf 'one\r\ntwo\r\nthree\r\nfour\r\nlast' > f; printf '\0' > binary`)
	p.agent(`sed -i s/two/second/ f`, `mv f g`, `sed -i '3a \\x1b[2Jadded' g`, `sed -i /second/d g`)
	p.stagefs("revert", "@4")
	columns := `stagefs blame g | sed -E 's/ +\(.* [0-9]+\)//'`
	wantEqual(t, "blame", p.sh(columns), "^ one\n@1 second\n^ three\n@3 \\033[2Jadded\n^ four\n^ last\n")
	wantEqual(t, "git's layout", p.sh(`stagefs blame g | grep -cE '^@1 \(sed -i s/two/second/ f +[0-9-]{10} [0-9:]{8} [-+][0-9]{4} 2\) second$'`), "1\n")
	wantEqual(t, "JSON", p.sh(`stagefs blame g --json | tr -d ' \n' | grep -o '"line":2,[^}]*'`), `"line":2,"step":"@1","text":"second\r"`+"\n")
	wantContains(t, p.shExit(2, `stagefs blame binary`).stderr, "is binary")
	wantContains(t, p.shExit(1, `stagefs blame f`).stderr, "no file")
}

func TestARunReadsStepsButNothingHidden(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.agent(`echo secret > .env`, `echo secret > gone.env; echo open > shared`, `rm gone.env`, `echo open > f`)
	inRun := func(want int, script string) outcome {
		t.Helper()
		return p.execute(want, append([]string{"stagefs", "run", "--hide", "*.env", "--"}, bashArgv(script)...)...)
	}
	seen := inRun(0, `stagefs steps --json; for n in 1 2 3 4; do stagefs show @$n; stagefs diff --from @$n; stagefs diff --to @$n; done; stagefs blame shared`).stdout
	wantContains(t, seen, "echo open > f", "+open", "(hidden)")
	wantLacks(t, seen, "secret", ".env")
	inRun(1, `stagefs blame .env`)
	for _, command := range []string{"rewind @1", "revert @4", "restore @1"} {
		inRun(4, "stagefs "+command)
	}
}

func TestAnEventAnnouncesEachStep(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	output := p.sh(`stagefs events --type session.step > ../events 2> ../following & events=$!
		until grep -q following ../following; do sleep 0.01; done
		stagefs run -- bash -ec 'sh -c "echo > a"; sh -c "echo > b"; until grep -q @2 ../events; do sleep 0.01; done'
		kill $events; grep -o '"id":.*"paths":[^]]*' ../events`)
	wantEqual(t, "events", output, `"id":"@1","command":"echo \u003e a","paths":["a"`+"\n"+`"id":"@2","command":"echo \u003e b","paths":["b"`+"\n")
}

func TestLookingDoesNotDivideAnOpenStep(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	output := p.staged(`sh -c 'echo 1 > a; stagefs steps; echo 2 > a; echo > b'; true`)
	wantContains(t, output, "@1 ", "a, so far")
	wantEqual(t, "steps", p.stepPaths(), "@1 a,b")
	wantContains(t, p.stagefs("show", "@1", "a"), "+2\n")
}

func TestStepsAreGroupedUnderPrompts(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.staged(`sh -c 'echo > before'
		for n in 1 2; do
			printf '{"hook_event_name": "UserPromptSubmit", "prompt": "task\\n%d"}' $n | stagefs hook
			sh -c "echo > a$n"; echo > b$n
		done`)
	p.agent(`echo > after`)
	var prompts []string
	for _, step := range p.steps() {
		prompts = append(prompts, step.PromptID+" "+step.Prompt)
	}
	wantEqual(t, "prompts", strings.Join(prompts, ","), " ,p1 task\n1,p1 task\n1,p2 task\n2,p2 task\n2, ")
	wantContains(t, p.stagefs("steps"), "\np2: task 2\n@5 ")
	wantEqual(t, "a prompt's patch", p.stagefs("show", "--name-only", "p1"), "a1\nb1\n")
	p.stagefs("rewind", "--prompt")
	wantEqual(t, "before the last prompt", p.changes(), "added a1, added b1, added before")
	p.stagefs("undo")
	p.stagefs("rewind", "--prompt", "@3")
	wantEqual(t, "before a step's prompt", p.changes(), "added before")
	p.stagefs("undo")
	p.stagefs("rewind", "p2")
	wantEqual(t, "before a prompt by its ID", p.changes(), "added a1, added b1, added before")
}

func TestEachCommandOfAShellIsAStep(t *testing.T) {
	t.Parallel()
	const lines, labels = "echo 1 > a\necho 2 > b\ncp b c\n", "echo 1 > a\necho 2 > b\ncp b c"
	for _, shell := range []string{"bash", "zsh", "fish"} {
		t.Run(shell, func(t *testing.T) {
			p := newProject(t)
			p.sh(`touch ~/.zshrc; mkdir -p ~/.local/share/fish/generated_completions`)
			p.setenv("SHELL", shell)
			k := onTerminal(p, "stagefs", "shell")
			k.press("", "(stagefs:default) ")
			k.press(lines+"exit\n", "3 changes staged")
			wantEqual(t, "labels", p.stepLabels(), labels)
		})
	}
	t.Run("sh", func(t *testing.T) {
		p := newProject(t)
		p.setenv("SHELL", "dash")
		k := onTerminal(p, "stagefs", "shell")
		k.press("", "(stagefs:default) ")
		k.press("(exit 7)\necho status $?\n", "status 7")
		k.press(lines+"exit\n", "3 changes staged")
		wantEqual(t, "steps", p.stepPaths(), "@1 a @2 b @3 c")
	})
	t.Run("from a pipe", func(t *testing.T) {
		p := newProject(t)
		p.setenv("SHELL", "bash")
		wantEqual(t, "output", p.sh("stagefs shell <<'END'\nset -eu\n"+lines+"bash -c 'echo \"[${BASH_ENV-}]\"'\nEND"), "[]\n")
		wantEqual(t, "labels", p.stepLabels(), labels)
	})
}

func TestATurnsStepsAreUnderItsPrompt(t *testing.T) {
	p := newAgentProject(t)
	p.turn(0, `echo own > a.txt; sh -c 'rm -r src'`)
	p.agent(`echo > after`)
	steps := p.steps()
	wantEqual(t, "labels", p.stepLabels(), "claude\nrm -r src\necho > after")
	wantEqual(t, "prompts", steps[0].Prompt+","+steps[1].Prompt+","+steps[2].Prompt, "the request,the request,")
}
