package main_test

import (
	"fmt"
	"os"
	"regexp"
	"testing"
)

func TestRunPutsTheViewAtTheProjectsPath(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; mkdir sub; echo real >sub/file; ln -s project ../link`)
	before := p.fingerprint()
	wantEqual(t, "directory and user", p.sh(`cd sub; stagefs run sh -c 'pwd -P; id -u; echo staged >"$STAGEFS_WORKSPACE/sub/file"'`),
		fmt.Sprintf("%s/sub\n%d\n", p.real, os.Getuid()))
	wantEqual(t, "through a link", p.sh(`cd ../link; stagefs run sh -c 'pwd; cat "$PWD/sub/file" "$STAGEFS_MOUNT/sub/file"'`),
		p.top+"/link\nstaged\nstaged\n")
	wantEqual(t, "capabilities", p.staged(`grep -E '^Cap(Inh|Prm|Eff|Amb)' /proc/self/status | cut -f2 | uniq`), "0000000000000000\n")
	wantSameTree(t, "the real tree", p.fingerprint(), before)
}

func TestRunStartsInADirectoryThatOnlyTheViewHas(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; mkdir gone`)
	p.sh(`mkdir ../projects`)
	wantContains(t, p.execute(1, "stagefs", "-C", "../projects/typo", "run", "true").stderr, "cannot work in")
	p.sh(`test ! -e ~/.local/state/stagefs`)
	p.staged(`mkdir -p new/deep; rmdir gone`)
	want := p.real + "/new/deep\n"
	wantEqual(t, "-C", p.stagefs("-C", "new/deep/", "run", "pwd"), want)
	p.setenv("VIEW", p.mount())
	wantEqual(t, "from a lasting mount", p.sh(`cd "$VIEW/new/deep"; stagefs run pwd`), want)
	for _, dir := range []string{"gone", "never"} {
		wantContains(t, p.execute(1, "stagefs", "-C", dir, "run", "true").stderr, "cannot enter", dir, "in the view")
	}
}

func TestRunExitsAsAShellWould(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`printf '#!/bin/sh\n' >removed; chmod +x removed`)
	p.staged(`rm removed; mkdir bin; printf '#!/bin/sh\nexit 42' >bin/staged-tool; echo 'exit $1' >bare; touch plain
		printf '#!/bin/sh\r\n' >crlf; echo '#!/no/such' >orphan; chmod +x bin/* bare crlf orphan`)
	for _, c := range []struct {
		command string
		exit    int
		says    string
	}{
		{`stagefs run sh -c 'exit 3'`, 3, "next:"},
		{`stagefs run sh -c 'kill -KILL $$'`, 137, "next:"},
		{`PATH=$PWD/bin:$PATH stagefs run staged-tool --new -s`, 42, "next:"},
		{`stagefs run ./bare 9`, 9, "next:"},
		{`stagefs run no-such-tool`, 127, `"no-such-tool": command not found`},
		{`stagefs run ./removed`, 127, "no such file in the view"},
		{`stagefs run ./crlf`, 127, "carriage return"},
		{`stagefs run ./orphan`, 127, `interpreter "/no/such"`},
		{`stagefs run ./plain`, 126, "permission denied"},
		{`stagefs run --`, 2, "needs a command"},
	} {
		wantContains(t, p.shExit(c.exit, c.command).stderr, c.says)
	}
}

func TestRunPassesOnDescriptorsAndIgnoredSignals(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	const command = ` sh -c 'cat - /dev/fd/3 /dev/fd/5 "$0"; ls /proc/$$/fd' <(echo pipe) 3<<<three 5<<<five`
	wantEqual(t, "streams", p.sh(`echo input | stagefs run`+command), p.sh(`echo input |`+command))
	wantEqual(t, "under nohup", p.sh(`nohup stagefs run sh -c 'kill -HUP $$; echo alive'`), "alive\n")
	wantEqual(t, "with a closed pipe", p.sh(`set +e; stagefs run yes | head -1; echo ${PIPESTATUS[0]}`), "y\n141\n")
}

func TestRunHidesTheStoreAndTheOwnersSocket(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.stagedIn("other", `echo secret >file`)
	p.mount("-s", "other")
	visible := p.staged(`echo work >file; stagefs status >/dev/null
		find ~/.local/state/stagefs "$XDG_RUNTIME_DIR/stagefs" ! -type d | sort | sed "s|^$STAGEFS_MOUNT|MOUNT|; s|^$STAGEFS_SOCKET|SOCKET|"`)
	wantEqual(t, "visible files", visible, "MOUNT/file\nSOCKET\n")
	p.stagedExit(4, `stagefs commit`)
	p.stagedExit(4, `unset STAGEFS_SOCKET; stagefs commit`)
	wantEqual(t, "the real tree", p.sh(`ls`), "")
}

func TestRunLetsSSHReadItsRootOwnedIncludes(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	const port = `ssh -G stagefs-test | grep ^port`
	wantContains(t, p.shExit(anyExit, `unshare --map-current-user `+port).stderr, "Bad owner")
	wantEqual(t, "in a run", p.staged(port), "port 2222\n")
	wantEqual(t, "confined", p.stagefs("run", "--confine", "sh", "-c", port), "port 2222\n")
}

func TestRunProtectsAGitDirectoryOutsideTheProject(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q ../main; cd ../main; git commit -q --allow-empty -m first; git worktree add -q ../project`)
	before := fingerprintOf(t, p.top+"/main")
	wantEqual(t, "history", p.staged(`git commit -q --allow-empty -m second; git log --format=%s`), "second\nfirst\n")
	wantSameTree(t, "the main work tree", fingerprintOf(t, p.top+"/main"), before)
}

func TestRunSaysWhatIsStaged(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; echo out >.gitignore`)
	wantEqual(t, "no change", p.stagedExit(0, `true`).stderr, "stagefs: nothing is staged in session default\n")
	wantEqual(t, "changes", p.stagedExit(0, `touch a b; echo staged >out`).stderr,
		"stagefs: 2 changes and 1 ignored path staged in session default; next: stagefs diff, then commit or discard\n")
	p.sh(`echo newer >out; touch -d '+1 minute' out`)
	wantContains(t, p.stagedExit(0, `true`).stderr, "hide newer real files: out; `stagefs discard --ignored`")

	fresh := p.execute(0, "stagefs", "run", "--new", "sh", "-c", `touch c; printf %s "$STAGEFS_SESSION"`)
	wantContains(t, fresh.stderr, "new session "+fresh.stdout+"\n", "next: stagefs -s "+fresh.stdout+" diff")
	wantEqual(t, "the fresh session", p.changes("-s", fresh.stdout), "added c")
}

func TestRunNamesAnotherRunOfItsSession(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	said := p.sh(`mkfifo ../started ../finish
		stagefs run sh -c 'echo >../started; read x <../finish' & read <../started
		stagefs run true 2>&1; stagefs -s apart run true 2>&1; echo >../finish; wait $!; stagefs run true 2>&1`)
	wantEqual(t, "warnings", fmt.Sprint(regexp.MustCompile(`\S+ is also in use by [^;]*`).FindAllString(said, -1)),
		"[default is also in use by 1 other run]")
}

func TestALongRunDoesNotHoldOtherSessions(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	// A confined run's copy of the mount table follows no unmount outside.
	wantEqual(t, "after remounting", p.sh(`stagefs -s other mount >/dev/null
		coproc stagefs run --confine sh -c 'echo; read x'; read <&${COPROC[0]}
		stagefs -s other unmount >/dev/null; stagefs -s other run echo mounted; stagefs session rm other >/dev/null
		echo >&${COPROC[1]}; wait`), "mounted\n")
}

func TestARunInsideARunStaysInItsSession(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.stagedExit(5, `stagefs run sh -c 'touch inner; exit 5'`)
	p.staged(`stagefs run --confine sh -c 'touch confined; stagefs status; ! touch ~/outside'`)
	for _, inner := range []string{`stagefs -s other run`, `stagefs run --new`, `STAGEFS_SESSION=other stagefs run`} {
		wantContains(t, p.stagedExit(4, inner+` touch astray`).stderr, "cannot start a run in another")
	}
	p.stagedExit(4, `echo stagefs commit | SHELL=sh stagefs shell`)
	wantEqual(t, "changes", p.changes(), "added confined, added inner")
}

func TestRootKeepsItsPowerOverFilesButNotMounts(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`stagefs mount; echo text >~/locked; chmod 0 ~/locked`)
	output := p.execute(0, "unshare", "--map-root-user", "stagefs", "run", "sh", "-ec",
		`id -u; cat ~/locked; umount -l "$PWD" || touch "$PWD/staged"`).stdout
	wantEqual(t, "output", output, "0\ntext\n")
	wantEqual(t, "changes", p.changes(), "added staged")
}

// withoutNamespaces holds command prefixes that deny user namespaces as systems do.
var withoutNamespaces = map[string][]string{
	"none can be made": {"unshare", "--map-current-user", "--keep-caps", "sh", "-ec",
		`echo 0 >/proc/sys/user/max_user_namespaces; exec setpriv --inh-caps=-all --ambient-caps=-all "$@"`, "sh"},
	// Like Ubuntu's AppArmor profile, any Landlock rule on files denies mounts in a new namespace.
	"mounts are denied": {"python3", "-c", `
import ctypes, os, struct, sys
libc, MAKE_BLOCK, NO_NEW_PRIVS = ctypes.CDLL(None), 1 << 11, 38
rules = libc.syscall(444, struct.pack("Q", MAKE_BLOCK), 8, 0)
assert libc.prctl(NO_NEW_PRIVS, 1, 0, 0, 0) == libc.syscall(446, rules, 0) == 0
os.execvp(sys.argv[1], sys.argv[1:])`},
}

func TestRunWithoutNamespaces(t *testing.T) {
	t.Parallel()
	for name, prefix := range withoutNamespaces {
		t.Run(name, func(t *testing.T) {
			p := newProject(t)
			p.sh(`git init -q; mkdir sub; echo real >sub/file`)
			before := p.fingerprint()
			view := p.mount()
			run := func(exit int, args ...string) outcome {
				return p.execute(exit, append(append(prefix[:len(prefix):len(prefix)], "stagefs", "-C", "sub", "run"), args...)...)
			}
			result := run(0, "bash", "-c", `pwd; echo staged >file; touch "$TMPDIR/free" && stagefs status >/dev/null || exit
				(setsid sleep 600 &); cd "$STAGEFS_WORKSPACE/sub"
				for try in 'echo x >file' 'truncate -s0 file' 'rm file' 'touch new' 'mv ../sub ../moved' 'mv ../../project "$TMPDIR"' \
					'ln file "$TMPDIR/link"' 'rm -r ~/.local/state/stagefs'; do
					eval "$try" 2>/dev/null && echo "allowed: $try"
				done; true`)
			wantEqual(t, "output", result.stdout, view+"/sub\n")
			wantContains(t, result.stderr, "user namespaces are not allowed", view, "Left open", "sleep (pid")
			for _, flag := range []string{"--confine", "--no-network", "--hide=.env"} {
				wantContains(t, run(1, flag, "touch", "ran").stderr, "nothing was run", "user namespaces are not allowed")
			}
			wantEqual(t, "changes", p.changes(), "modified sub/file")
			wantSameTree(t, "the real tree", p.fingerprint(), before)
		})
	}
}

func TestRunGivesCodexAServerOfItsOwn(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`mkdir -p ~/.codex/app-server-control; touch ~/.codex/config.toml ~/.codex/app-server-control/outer`)
	const list = `find ~/.codex -type f -printf '%f\n' | sort`
	wantEqual(t, "inside", p.staged(`touch ~/.codex/app-server-control/inner; `+list), "config.toml\ninner\n")
	wantEqual(t, "outside", p.sh(list), "config.toml\nouter\n")
}
