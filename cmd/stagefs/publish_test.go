package main_test

import (
	"strings"
	"testing"
)

const branchLog = `git log --format=%s feat | xargs`

func TestASessionsCommitsGoToABranchAgainAndAgain(t *testing.T) {
	p := newGitProject(t, gitFirst+"echo owner >> b")
	p.staged(`echo 1 >> a; git commit -qm one a; echo loose > n; echo 2 >> a`)
	before, changes := p.fingerprint().without(".git"), p.changes()
	objects := p.sh(`git count-objects -v`)

	planned := p.stagefs("commit", "--branch", "feat", "--dry-run")
	wantContains(t, planned, "1 new commit on feat", "one", `not on the branch: changes to "a", "n".`)
	wantEqual(t, "after a dry run", p.sh(`git count-objects -v; git branch --list feat`), objects)
	_, digest, _ := strings.Cut(strings.TrimSpace(planned), "Digest: ")
	p.stagefs("commit", "--branch", "feat", "--expect", digest)
	wantEqual(t, "the commit itself", p.sh(`git rev-parse feat`), p.staged(`git rev-parse HEAD`))
	wantContains(t, p.stagefs("commit", "--branch", "feat"), "already")

	p.staged(`git commit -qm two a`)
	p.shExit(3, `stagefs commit --branch feat --expect `+digest)
	p.sh(`stagefs daemon stop; stagefs commit --branch feat --expect ` + p.status().Digest)
	p.staged(`git commit -q --amend -m amended`)
	wantContains(t, p.stagefs("commit", "--branch", "feat"), "1 new commit on feat", "rewrote the branch")
	wantEqual(t, "the branch", p.sh(branchLog+`; git fsck --no-dangling; git log --format=%s; git status -s`), "amended one first\nfirst\n M b\n")
	wantSameTree(t, "the work tree", p.fingerprint().without(".git"), before)

	wantContains(t, p.stagefs("undo"), "branch feat", "session default")
	wantEqual(t, "after undo", p.sh(branchLog), "two one first\n")
	wantEqual(t, "after all undos", p.sh(`stagefs undo >&2; stagefs undo >&2; git branch --list feat`), "")
	wantEqual(t, "pending changes", p.changes(), changes)
	wantEqual(t, "the session's commits", p.staged(`git log --format=%s | xargs`), "amended one first\n")
	wantEqual(t, "a plain commit after all that", p.sh(`stagefs commit --branch feat >&2; stagefs commit >&2; git log --format=%s | xargs`), "amended one first\n")
}

func TestAPlainCommitGoesOnFromTheBranchThatTheSessionMoved(t *testing.T) {
	p := newGitProject(t, gitFirst)
	p.staged(`git switch -qc feat; git commit -q --allow-empty -m one`)
	p.stagefs("commit", "--branch", "feat")
	p.staged(`git commit -q --allow-empty -m two`)
	p.stagefs("commit")
	wantEqual(t, "the branch", p.sh(branchLog+`; git for-each-ref refs/stagefs`), "two one first\n")
}

func TestABranchSessionsOtherBranchNotesAndCaches(t *testing.T) {
	p := newGitProject(t, gitFirst+"echo node_modules > .git/info/exclude")
	p.sh(`stagefs session new task --from main`)
	p.stagedIn("task", `mkdir -p node_modules/.cache; touch yarn.lock node_modules/{p,.cache/x}; git add .; git commit -qm lock`)
	wantEqual(t, "changes", p.changes("-s", "task", "--all"), "added node_modules/p, added yarn.lock")

	refusal := p.shExit(3, `stagefs -s task commit --branch feat --expect other`).stderr
	_, digest, _ := strings.Cut(strings.TrimSpace(p.sh(hintFor(t, "--dry-run", refusal))), "Digest: ")
	wantContains(t, p.stagefs("-s", "task", "commit", "--branch", "feat", "--expect", digest), `The lock file "yarn.lock"`, "`yarn install`")
	wantEqual(t, "the branch", p.sh(branchLog), "lock first\n")
}

func TestWhatABranchOfTheSessionsCommitsRefuses(t *testing.T) {
	p := newGitProject(t, gitFirst+"git branch theirs")
	refuses := func(status int, arguments, why string) {
		t.Helper()
		refs := p.sh(`git for-each-ref`)
		wantContains(t, p.shExit(status, `stagefs commit --branch `+arguments).stderr, why)
		wantEqual(t, "the refs after "+arguments, p.sh(`git for-each-ref`), refs)
	}
	p.staged(`echo good >> a; echo bad >> b; git switch -qc empty`)
	refuses(4, "feat", "no git commit of its own")
	p.staged(`git commit -qam agent`)
	refuses(2, "a..b", "not a valid branch name")
	refuses(2, "feat a", "no paths to choose")
	refuses(3, "theirs --force", "this session did not make it")
	refuses(3, "theirs/below", "above or below")

	p.stagefs("discard", "b")
	refuses(3, "feat", "taken back")
	p.sh(hintFor(t, "--force", p.shExit(3, `stagefs commit --branch feat`).stderr))
	p.staged(`git commit -qam 'without b'`)
	p.sh(`git worktree add -q ../other feat`)
	refuses(3, "feat", "checked out in")
	p.sh(`git -C ../other commit -q --allow-empty -m owner; git worktree remove ../other`)
	refuses(3, "feat --force", "has moved")
	p.shExit(3, `stagefs undo`)

	p.staged(`GIT_SEQUENCE_EDITOR='sed -i 1s/pick/edit/' git rebase -qi HEAD~2`)
	refuses(3, "new", "not finished its rebase")
	p.staged(`git rebase --abort; git branch second HEAD~; git switch -q main`)
	refuses(4, "new", "branch empty, branch second")
	wantEqual(t, "by the session's own name for it", p.sh(`stagefs commit --branch second --force >&2; git log -1 --format=%s second`), "agent\n")
}

func TestABranchIsCheckedAsItsCommitHasIt(t *testing.T) {
	p := newGitProject(t, gitFirst+"echo deps > .git/info/exclude; echo owner > wip")
	p.staged(`echo 'cat helper deps/lib' > test.sh; git add test.sh; git commit -qm test; touch helper; mkdir deps; touch deps/lib`)
	wantContains(t, p.shExit(4, `stagefs commit --branch feat --check 'sh test.sh'`).stderr, "helper: No such file")
	p.shExit(4, `echo 'check = "sh test.sh"' > .stagefs.toml; stagefs commit --branch feat`)
	wantEqual(t, "after the refusals", p.sh(`git branch --list feat; cat wip`), "owner\n")

	p.staged(`git add helper; git commit -qm helper; echo false >> test.sh`)
	wantContains(t, p.stagefs("commit", "--branch", "feat", "--check", "sh test.sh && ! test -e wip"), `The check ran with ignored changes that stay staged ("deps")`)
	wantEqual(t, "the branch", p.sh(branchLog), "helper test first\n")
	wantEqual(t, "the session", p.staged(`tail -n1 test.sh; git branch --show-current`), "false\nmain\n")
}

func TestABranchNeverNamesASubmoduleCommitThatStaysStaged(t *testing.T) {
	p := newGitProject(t, `mkdir ../lib; (cd ../lib; `+gitFirst+`); `+gitFirst+`git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm lib`)
	p.staged(`git -C lib commit -q --allow-empty -m inner; git commit -qam outer`)
	wantContains(t, p.shExit(3, `stagefs commit --branch feat`).stderr, "lib", "only the session has")
}

func TestAnInterruptedMoveOfABranchIsTakenBack(t *testing.T) {
	p := newGitProject(t, gitFirst)
	p.staged(`git commit -q --allow-empty -m one`)
	wantEqual(t, "finished", p.withFailPoint("git", "", `stagefs commit --branch feat`), false)
	wantEqual(t, "after recovery", p.sh(`stagefs status >&2; git branch --list feat`), "")
	wantEqual(t, "a second try", p.sh(`stagefs commit --branch feat >&2; `+branchLog), "one first\n")
}
