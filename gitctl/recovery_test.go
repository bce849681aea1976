package gitctl

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"stagefs/overlaystore"
)

// prepared returns a plan that moves a branch, creates one with an upstream, and moves HEAD and index.
func prepared(t *testing.T) (*fixture, []byte) {
	f := newFixture(t, oneCommit)
	f.inView("save c; git switch -q --track -c topic main; save d")
	plan, err := f.Prepare(t.Context(), f.state(), false)
	check(t, explained(err))
	return f, plan.Intent
}

const leftovers = `find .git -name '*.lock' -o -name '*stagefs*'`

func TestApplyLosesARaceWithTheOwner(t *testing.T) {
	for name, c := range map[string]struct {
		owner string
		paths []string
	}{
		"commit": {"save e", []string{".git/HEAD", ".git/refs/heads/main"}},
		"switch": {"git switch -qc other", []string{".git/HEAD"}},
		"add":    {"echo mine > c; git add c", []string{"c"}},
	} {
		t.Run(name, func(t *testing.T) {
			f, intent := prepared(t)
			f.inReal(c.owner)
			before := f.inReal(gitState)
			wantError(t, f.Apply(t.Context(), intent), overlaystore.ErrConflict, c.paths...)
			check(t, f.Revert(t.Context(), intent))
			f.wantReal(gitState+";"+leftovers, before)
		})
	}
}

func TestTheOwnersLocksAreRespected(t *testing.T) {
	for lock, named := range map[string]string{".git/index.lock": ".git/index.lock", ".git/refs/heads/main.lock": ".git", ".git/config.lock": ".git"} {
		t.Run(lock, func(t *testing.T) {
			t.Parallel()
			f, intent := prepared(t)
			before := f.inReal("touch " + lock + ";" + gitState)
			wantError(t, f.Apply(t.Context(), intent), overlaystore.ErrWrite, named)
			check(t, explained(f.Revert(t.Context(), intent)))
			f.wantReal(gitState+";"+leftovers, before+"\n"+lock)
		})
	}
}

func TestRevertLeavesWhatTheOwnerBuiltOn(t *testing.T) {
	f, intent := prepared(t)
	f.copyFiles(f.view, f.unguarded())
	check(t, f.Apply(t.Context(), intent))
	f.inReal("save e")
	failures, err := f.CheckRevert(t.Context(), intent)
	check(t, err)
	if got, want := failurePaths(failures), []string{".git/HEAD", ".git/refs/heads/topic"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	check(t, f.Revert(t.Context(), intent))
	f.wantReal(logAndStatus, "e d c first")
}

func TestUndoKeepsALaterAddition(t *testing.T) {
	f, intent := prepared(t)
	check(t, f.Apply(t.Context(), intent))
	f.inReal("echo later > e; git add e")
	check(t, f.Revert(t.Context(), intent))
	f.wantReal(logAndStatus, "first\nA  e")
}

// The stored form must stay readable, since journals and undo records outlive a release.
func TestIntentOfFormat1(t *testing.T) {
	f := newFixture(t, oneCommit)
	commit, blob := f.inReal("git rev-parse HEAD"), f.inReal("git rev-parse :a")
	intent := fmt.Appendf(nil, `{"version":1,"token":"T","session":"s","repositories":[{"dir":".git",
		"refs":[{"name":"refs/heads/\\xe9","new":%[1]q}],"settings":[{"key":"branch.x.remote","value":"."}],
		"worktrees":[{"git_dir":".git","dir":".","old":{"ref":"refs/heads/main","commit":%[1]q},"new":{"ref":"refs/heads/\\xe9","commit":%[1]q},
		"index":[{"path":"c","new":[{"mode":"100644","id":%[2]q,"skip_worktree":true}]}]}]}]}`, commit, blob)
	check(t, explained(f.Apply(t.Context(), intent)))
	f.wantReal("git branch --show-current; git config branch.x.remote; git ls-files -t c", "\xe9\n.\nS c")
	wantError(t, f.Revert(t.Context(), []byte(`{"version":2}`)), overlaystore.ErrDamaged)
}

// killer stands in for git. On its Nth call it takes the locks that git would, then kills its
// parent and itself, like a power cut.
const killer = `#!/bin/bash
echo >> "$CALLS"
[ "$(wc -l < "$CALLS")" = "$FATAL" ] || exec "$REAL_GIT" "$@"
case "$*" in
*update-ref*) touch "$GIT_DIR"/{HEAD,refs/heads/main,refs/heads/topic,packed-refs}.lock ;;
*symbolic-ref*) touch "$GIT_DIR/HEAD.lock" ;;
*update-index*) touch "$GIT_INDEX_FILE.lock" ;;
*"config --file /"*) touch "$GIT_DIR/config.lock" ;;
esac
kill -KILL $PPID $$
`

// victim is the process that TestKilledAtEveryStep kills.
func victim(verb string) error {
	intent, err := os.ReadFile("../intent")
	if err != nil {
		return err
	}
	root, err := os.Getwd()
	if err != nil {
		return err
	}
	w := New(root, filepath.Join(root, "../victim"))
	return map[string]func(context.Context, []byte) error{"apply": w.Apply, "revert": w.Revert}[verb](context.Background(), intent)
}

func TestKilledAtEveryStep(t *testing.T) {
	realGit, err := exec.LookPath("git")
	check(t, err)
	self, err := os.Executable()
	check(t, err)
	for _, c := range []struct{ killed, next string }{{"apply", "revert"}, {"apply", "apply"}, {"revert", "revert"}, {"revert", "apply"}} {
		t.Run(c.killed+" then "+c.next, func(t *testing.T) {
			t.Parallel()
			f, intent := prepared(t)
			dir := filepath.Dir(f.real)
			check(t, os.WriteFile(filepath.Join(dir, "intent"), intent, 0o600))
			shell(t, dir, "cat > git <<'END'\n"+killer+"END\nchmod +x git")
			move := map[string]func(context.Context, []byte) error{"apply": f.Apply, "revert": f.Revert}
			want := map[string]string{"revert": f.inReal(gitState)}
			check(t, f.Apply(t.Context(), intent))
			want["apply"] = f.inReal(gitState)

			for fatal := 1; ; fatal++ {
				check(t, move[map[string]string{"apply": "revert", "revert": "apply"}[c.killed]](t.Context(), intent))
				cmd := exec.Command(self)
				cmd.Dir = f.real
				cmd.Env = append(os.Environ(), "VICTIM="+c.killed, "PATH="+dir+":"+os.Getenv("PATH"), "REAL_GIT="+realGit,
					fmt.Sprint("FATAL=", fatal), fmt.Sprint("CALLS=", dir, "/calls", fatal))
				out, err := cmd.CombinedOutput()
				if err == nil && fatal > 5 {
					return
				}
				if cmd.ProcessState.ExitCode() != -1 {
					t.Fatalf("call %d was not fatal: %v %s", fatal, err, out)
				}
				check(t, explained(move[c.next](t.Context(), intent)))
				f.wantReal(gitState+";"+leftovers, want[c.next])
			}
		})
	}
}
