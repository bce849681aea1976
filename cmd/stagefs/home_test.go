package main_test

import (
	"strings"
	"testing"

	"stagefs/control"
)

func TestTheHomeLandsOnlyByName(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`echo old | tee f ~/.rc; mkdir ~/.config; echo old > ~/.config/app`)
	p.staged(`echo new > f`)
	digest := p.status().Digest
	p.stagedWith("--home", `echo new | tee ~/.rc ~/.config/app; mkdir -p ~/.tool/cache; touch ~/.tool/cache/{a,b}`)
	const real = `cat f ~/.rc ~/.config/app | xargs; find ~ -maxdepth 1 -name .tool | wc -l`
	wantEqual(t, "a run that does not ask", p.staged(real), "new old old\n0\n")
	wantEqual(t, "one that does", p.stagedWith("--confine", real), "new new new\n1\n")
	wantContains(t, p.stagedWith("--home=read-only", `cat ~/.rc; touch ~/x 2>&1 || true`), "old\n", "Read-only")
	wantContains(t, p.stagefs("status"), "1 change to commit", "when named: ~/.config/app, ~/.rc\n", "2 new files: ~/.tool/\n")
	wantEqual(t, "the digest", p.status().Digest, digest)
	wantEqual(t, "the project's list", p.changes(), "modified f")
	wantEqual(t, "a plain diff", p.stagefs("diff", "--name-only"), "f\n")
	wantContains(t, p.sh(`stagefs diff ~/.rc; stagefs diff --root ~ | git -C ~ apply --check --numstat`), "+++ b/~/.rc", "\t.config/app\n")

	for _, named := range []string{"~", "~/.config", "'~'", "f ~"} {
		wantContains(t, p.shExit(2, "stagefs commit "+named).stderr, "~/.config/app", "own name")
	}
	p.sh(`stagefs commit --ignored --check 'true'; stagefs status --exit-code`)
	wantEqual(t, "after a commit of everything", p.sh(real), "new old old\n0\n")
	p.sh(`stagefs commit '~/.rc' ~/.tool`)
	wantEqual(t, "after a commit by name", p.sh(real), "new new old\n1\n")
	wantContains(t, p.stagefs("undo"), "~/.rc")
	wantEqual(t, "after one undo", p.sh(real), "new old old\n0\n")
	p.stagefs("undo")
	wantEqual(t, "after another", p.sh(real), "old old old\n0\n")

	p.sh(`echo mine > ~/.rc`)
	wantContains(t, p.shExit(3, `stagefs commit f ~/.rc`).stderr, "~/.rc")
	wantEqual(t, "after a conflict in the home", p.sh(real), "old mine old\n0\n")
}

func TestTheHomeIsInNoCheckpointAndNoGate(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`mkdir -p ~/.config/stagefs; printf '[run]\nconfine = true\n' > ~/.config/stagefs/config.toml; stagefs checkpoint empty`)
	p.staged(`echo kept > ~/state; echo new > f`)
	p.sh(`stagefs commit --dry-run --check 'test ! -e ~/state && echo check > ~/left'`)
	p.stagefs("restore", "empty")
	const read = `ls ~ . | xargs`
	wantEqual(t, "after a restore", p.staged(read), ".: "+p.home+": state\n")
	p.staged(`echo new > f`)
	p.stagefs("session", "fork", "default", "copy")
	p.stagefs("discard")
	wantEqual(t, "after a discard", p.staged(read), ".: "+p.home+":\n")
	p.sh(`stagefs daemon stop; stagefs undo`)
	wantEqual(t, "after its undo", p.staged(read), ".: f "+p.home+": state\n")
	wantEqual(t, "in the fork", p.stagedIn("copy", `cat ~/state`), "kept\n")
	p.sh(`stagefs -s copy commit; stagefs session rm copy`)
	wantEqual(t, "in a new session of its name", p.stagedIn("copy", `ls ~`), "")
}

func TestWhatLiesInAStagedHome(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`mkdir -p ~/src/project ~/.cache/go-build ~/.nvm/versions/node/v1 ~/open ~/.config/gh; echo made-up > ~/.config/gh/hosts.yml`)
	p.real = p.home + "/src/project"
	p.setenv("GOCACHE", "")
	p.sh(`echo other > f; stagefs -s other mount ~/view`)
	seen := p.stagedWith("--hide-secrets --allow "+p.home+"/open", `echo new > ~/src/project/g; touch ~/.cache/go-build/shared ~/open/shared
		ls -A ~/.local/state/stagefs | wc -l; cat ~/view/f
		for dir in ~/view ~/.nvm/versions/node/v1; do touch $dir/x 2>&1 | grep -c Read-only || true; done
		mkdir ~/.nvm/versions/node/v2; mv ~/src ~/moved 2>&1 | grep -c busy || true
		mv ~/.config ~/.moved || true; stagefs run --confine -- touch ~/nested`)
	wantEqual(t, "in the run", seen, "0\nother\n1\n1\n1\n")
	wantEqual(t, "the next run", p.stagedWith("--confine --hide-secrets", `grep -rs made-up ~ || true; ls ~/nested`), p.home+"/nested\n")
	wantEqual(t, "the project's changes", p.changes(), "added g")
	var status control.Status
	p.decode(&status, "status", "--json")
	for _, change := range status.Home.Changes {
		if strings.HasPrefix(string(change.Path), "~/src") {
			t.Errorf("%s is staged twice", change.Path)
		}
	}
	p.sh(`test -e ~/.cache/go-build/shared -a -e ~/open/shared -a ! -e ~/nested -a ! -e ~/.nvm/versions/node/v2`)
	wantEqual(t, "the owner's shell", p.sh(`echo 'stagefs -s third run --home -- touch ~/third; stagefs status --json | grep -c ~/nested\"' |
		sed 's,~/nested,nested,' | SHELL=/bin/sh stagefs shell --home; ls ~/third 2> /dev/null || true`), "1\n")
}

// saveByLockAndRename counts up in ~/.claude.json as Claude Code saves it.
const saveByLockAndRename = `#!/bin/bash -e
for i in $(seq "$1"); do
	until mkdir ~/.claude.json.lock 2> /dev/null; do sleep 0.002; done
	count=$(cat ~/.claude.json 2> /dev/null || echo 0)
	echo $((count + 1)) > ~/.claude.json.tmp.$$
	mv ~/.claude.json.tmp.$$ ~/.claude.json
	rmdir ~/.claude.json.lock
done
eval "$2"`

func TestAnAgentsOwnFileReachesTheRealHome(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh("cat > ../bin/claude <<'END'\n" + saveByLockAndRename + "\nEND\nchmod +x ../bin/claude")
	p.sh(`claude 30 & outside=$!; stagefs -s b run --confine -- claude 30 & other=$!
		stagefs run --confine -- claude 30 'touch ~/.claude/state ~/.other'; wait $outside; wait $other`)
	wantEqual(t, "after three copies", p.sh(`cat ~/.claude.json; ls -A ~ ~/.claude | grep -e claude.json -e state -e other`), "90\n.claude.json\nstate\n")

	// Another command of the session writes it while the agent runs, and changes only what it sees itself.
	p.sh(`stagefs run --confine -- claude 1 'touch up; until test -e done; do sleep 0.02; done; cat ~/.claude.json > read' & agent=$!
		stagefs run --confine -- bash -ec 'until test -e up; do sleep 0.02; done
			echo planted >> ~/.claude.json; echo planted > ~/x; mv ~/x ~/.claude.json; ls -l ~ -a > /dev/null; touch done'
		wait $agent`)
	wantEqual(t, "the real file, and the agent's", p.sh(`cat ~/.claude.json`)+p.staged(`cat read`), "91\n91\n")
	wantEqual(t, "the other command's", p.stagedWith("--confine", `cat ~/.claude.json`), "planted\n")
}

func TestMountsBelowAStagedHomeFollowWhatTheyAreIn(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`mkdir ~/.ssh ~/open; echo made-up > f; stagefs -s a mount ~/.ssh/view; stagefs -s b mount ~/open/view`)
	wantEqual(t, "in a hidden directory", p.stagedWith("--hide-secrets --allow "+p.home+"/open", `ls -A ~/.ssh; touch ~/open/view/made`), "")
	wantEqual(t, "in an allowed one", p.sh(`ls ~/open/view | xargs`), "f made\n")
}

// The kernel drops a mount if it is told to forget a name above it.
func TestAProjectInTheHomeStaysInPlaceThroughChangesAroundIt(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`mkdir -p ~/src/project ~/.ssh; echo made-up > ~/.ssh/id_rsa`)
	p.real = p.home + "/src/project"
	p.sh(`stagefs run --confine --hide-secrets -- bash -ec 'echo one | tee ~/src/note ~/src/other; chmod 750 ~/src; touch up
			until test -e go; do sleep 0.02; done; echo new > ~/src/project/f; ls -A ~/.ssh > ~/src/project/keys' & run=$!
		until stagefs status | grep -q up; do sleep 0.02; done
		stagefs commit ~/src/note; stagefs undo; stagefs discard ~/src; stagefs undo; stagefs discard ~
		touch ~/src/mine ~/.ssh/more; chmod 755 ~/src ~/.ssh .; stagefs run --home -- touch go; wait $run`)
	wantEqual(t, "what the run went on to do", p.staged(`cat f keys`), "new\n")
}

func TestAFileOfTheHomeLandsInPartAndInImmediateMode(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`seq 20 > ~/.rc; stagefs session mode immediate`)
	p.stagedWith("--home", `sed -i 's/^2$/two/; s/^19$/nineteen/' ~/.rc`)
	p.sh(`printf 'y\nn\n' | stagefs commit -p ~/.rc`)
	wantEqual(t, "the real file", p.sh(`grep '[a-z]' ~/.rc`), "two\n")
	p.stagefs("undo")
	wantEqual(t, "after the undo", p.sh(`grep -c '[a-z]' ~/.rc || true`), "0\n")
}

func TestRootsAsSettings(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`mkdir -p ~/.config/stagefs ~/notes; printf '[run]\nalso = ["~/notes"]\nhome = "read-only"\n' > ~/.config/stagefs/config.toml`)
	wantEqual(t, "what can be written", p.staged(`touch ~/notes/a ~/b 2> /dev/null || true; cd; find notes/a b 2> /dev/null || true`), "notes/a\n")
	wantEqual(t, "what is real", p.sh(`ls ~/notes`), "")
	for setting, refusal := range map[string]string{`also = ["/usr"]`: "run.also would widen", `home = "staged"`: "run.home would widen", `home = "real"`: "run.home"} {
		p.sh(`printf '[run]\n%s\n' '` + setting + `' > .stagefs.toml`)
		wantContains(t, p.shExit(2, `stagefs run -- true`).stderr, refusal)
	}
}

func TestNoChangeOfTheHomeLandsAlongWithANamedOne(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`mkdir ~/docs; echo old | tee ~/.rc ~/docs/a; echo key > ~/.key`)
	const real = `cd; { grep -Rs . .rc .key .tool docs moved || true; } | LC_ALL=C sort | xargs`
	before := p.sh(real)
	for _, c := range []struct{ script, named, along, after string }{
		{`ln .rc .tool/x; echo new > .tool/x`, "~/.tool", "~/.rc", ".key:key .rc:new .tool/x:new docs/a:old\n"},
		{`mv docs .tool/`, "~/.tool", "~/docs", ".key:key .rc:old .tool/docs/a:old\n"},
		{`mv .key .tool/`, "~/.tool", "~/.key", ".rc:old .tool/.key:key docs/a:old\n"},
		{`mv docs moved; echo new > moved/b`, "~/moved/b", "~/docs", ".key:key .rc:old moved/a:old moved/b:new\n"},
	} {
		p.stagedWith("--home", `cd; mkdir .tool; `+c.script)
		wantContains(t, p.shExit(2, `stagefs commit `+c.named).stderr, c.along, "would land too")
		wantEqual(t, "after the refusal of: "+c.script, p.sh(real), before)
		p.sh(`stagefs commit ` + c.named + " " + c.along)
		wantEqual(t, "with both named: "+c.script, p.sh(real), c.after)
		p.sh(`stagefs undo; stagefs discard`)
	}
}

func TestAnAgentThatOutlivesItsCallerStillSavesItsOwnFile(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ agent, caller string }{
		"the caller is killed": {
			`trap 'sleep 0.3; save' TERM; touch ~/.claude/up; while true; do sleep 0.02 || true; done`,
			`stagefs run --confine -- claude & until test -e ~/.claude/up; do sleep 0.02; done; kill -KILL $!`,
		},
		"it is kept": {
			`(until test -e ~/.claude/go; do sleep 0.02; done; save) &`,
			`stagefs run --confine --keep -- claude; touch ~/.claude/go`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			p.sh(`cat > ../bin/claude <<'END'
#!/bin/bash
mkdir ~/.claude.json.lock; exec > ~/.claude.json 2> /dev/null
save() { echo saved; rmdir ~/.claude.json.lock; touch ~/.claude/done; exit; }
` + c.agent + "\nEND\nchmod +x ../bin/claude")
			p.sh(c.caller + `; until test -e ~/.claude/done; do sleep 0.02; done`)
			wantEqual(t, "the real file, and its lock", p.sh(`cd; cat .claude.json; ls -d .claude.json*`), "saved\n.claude.json\n")
		})
	}
}

func TestAnAppendToAnAgentsOwnFileKeepsThatOfAnotherCopy(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`stagefs run --confine --profile claude -- bash -ec 'exec >> ~/.claude.json; echo one; touch ~/.claude/up
			until test -e ~/.claude/go; do sleep 0.02; done; echo three' & agent=$!
		until test -e ~/.claude/up; do sleep 0.02; done; echo two >> ~/.claude.json; touch ~/.claude/go; wait $agent`)
	wantEqual(t, "the real file", p.sh(`cat ~/.claude.json`), "one\ntwo\nthree\n")
}

func TestTheBackupsOfAnotherAgentsLoginAreHidden(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`echo made-up | tee ~/.claude.json{,.backup,.backup.1}`)
	const read = `{ cat ~/.claude.json* || true; } | wc -l`
	wantEqual(t, "in the real home", p.stagedWith("--hide-secrets", read), "0\n")
	wantEqual(t, "in a staged one", p.stagedWith("--hide-secrets --confine", read), "0\n")
	wantEqual(t, "for that agent", p.stagedWith("--hide-secrets --confine --profile claude", read), "3\n")
}

func TestTheHomeFollowsAKilledRenamingOrRemoval(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	killedIn := func(command string) {
		p.sh(`stagefs daemon stop; if STAGEFS_FAILPOINT=home-follows stagefs session ` + command + `; then exit 1; fi`)
	}
	homeOf := func(session string) string { return p.sh(`stagefs -s ` + session + ` run --home -- ls ~`) }
	p.sh(`stagefs -s a run --home -- touch ~/made`)
	killedIn("rename a b")
	wantEqual(t, "under the new name, and the old", homeOf("b")+"|"+homeOf("a"), "made\n|")
	killedIn("rm b")
	wantEqual(t, "in a new session of that name", homeOf("b"), "")
}

// Each change to the real home is repeated for file watchers, with nodes that are made up.
func TestAnAgentsOwnFileOutlastsChangesBesideIt(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	read := p.sh(`echo login > ~/.claude.json
		stagefs run --confine --profile claude -- bash -ec 'ls ~; exec < ~/.claude.json; touch ~/.claude/up
			until test -e ~/.claude/go; do sleep 0.02; done; cat' & agent=$!
		until test -e ~/.claude/up; do sleep 0.02; done
		for i in $(seq 20); do mkdir ~/.beside$i; sleep 0.03; done; touch ~/.claude/go; wait $agent`)
	wantEqual(t, "what the agent read", read, "login\n")
}
