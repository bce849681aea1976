package main_test

import (
	"regexp"
	"strings"
	"testing"
)

// gitSound prints whatever is wrong with any repository of the real tree.
const gitSound = `find . -name .git -prune -print0 | while read -r -d '' found; do (cd "${found%.git}"
	git status --porcelain 2>&1 > /dev/null || echo "$found: status fails"
	git fsck --no-dangling 2>&1 | grep -v '^notice:' || true
	git worktree list --porcelain | grep prunable || true
); done`

const (
	gitIgnoringAgents = gitFirst + "save .gitignore .agents/\n"
	gitWithTask       = gitIgnoringAgents + "git worktree add -q -b task .agents/task\n"
	gitWithSubmodule  = gitOrigin + gitFirst + "git submodule -q add ../origin lib; git commit -qm lib\n"
	gitWithDirs       = gitFirst + "mkdir x y; save x/a; save y/a\n"
	gitWorktrees      = "git worktree list --porcelain | sed -n 's,^worktree .*/,,p' | xargs\n"
)

// A gitStory is a session's git operation, and how it lands.
type gitStory struct {
	setup, session, owner string
	// refused is a commit that must exit 3 and write nothing, and says is in its message.
	refused, says string
	// lands is run next; by default `stagefs commit`. "hint" runs what the refusal suggested.
	lands string
	// want is the output of check in the real tree afterwards.
	check, want string
}

var hinted = regexp.MustCompile("`(stagefs (?:commit|run|discard)[^`]*)`")

func (story gitStory) play(t *testing.T) {
	p := newGitProject(t, story.setup)
	p.staged(gitSave + story.session)
	p.sh(gitSave + story.owner)
	lands := story.lands
	if story.refused != "" {
		before := p.fingerprint()
		said := p.shExit(3, story.refused).stderr
		wantContains(t, said, story.says)
		wantSameTree(t, "the real tree after a refusal", p.fingerprint(), before)
		if hint := hinted.FindStringSubmatch(said); hint != nil {
			lands = strings.Replace(lands, "hint", hint[1], 1)
		}
	}
	if lands == "" {
		lands = "stagefs commit"
	}
	const state = "git for-each-ref; git ls-files -sv; git worktree list; cat .git/config"
	files, refs := p.fingerprint().without(".git"), p.sh(state)
	p.sh(lands)
	wantEqual(t, "what is unsound", p.sh(gitSound), "")
	wantEqual(t, "the real tree", strings.TrimSuffix(p.sh(story.check), "\n"), story.want)

	for range strings.Count(lands, "stagefs commit") {
		p.stagefs("undo")
	}
	wantEqual(t, "what is unsound after undo", p.sh(gitSound), "")
	wantEqual(t, "the repository after undo", p.sh(state), refs)
	wantSameTree(t, "the files after undo", p.fingerprint().without(".git"), files)
}

func TestGitOperationsLandWhole(t *testing.T) {
	const inTask = "cd .agents/task; "
	const annex = `mkdir -p .git/annex/objects/k; echo data > .git/annex/objects/k/k; ln -s .git/annex/objects/k/k big
		git config annex.uuid made-up; git add big; git commit -qm big`
	for name, story := range map[string]gitStory{
		"a commit in an ignored worktree": {
			setup: gitWithTask + "mkdir .agents/task/.agents", session: inTask + "save a edit; mkdir d; save d/n; touch .agents/cache ../note",
			check: inTask + "git log -1 --format=%s; git status -s; ls -A .agents ..", want: "d/n\n..:\ntask\n\n.agents:",
		},
		"a commit in a folder of clones": {
			setup: gitOrigin + gitIgnoringAgents + "git clone -q ../origin .agents/all/one", session: "cd .agents/all/one; git rm -q b; save c",
			check: "cd .agents/all/one; git log -1 --format=%s; git status -s", want: "c",
		},
		"a deleted folder of clones stays staged": {
			setup: gitOrigin + gitIgnoringAgents + "git clone -q ../origin .agents/one", session: "rm -rf .agents; echo more >> b",
			check: "git -C .agents/one status -s; git status -s", want: " M b",
		},
		"a new ignored worktree stays staged with its entry": {
			setup: gitIgnoringAgents, session: "git worktree add -q -b task .agents/task;" + inTask + "save c",
			check: "git log -1 --format=%s task; ls .git | grep -c worktrees || true; stagefs run -- git -C .agents/task status -sb", want: "c\n0\n## task",
		},
		"and lands later by its name": {
			setup: gitIgnoringAgents, session: "git worktree add -q -b task .agents/task;" + inTask + "save c",
			refused: "stagefs commit .agents/task", says: "cannot land without the session's git commits", lands: "hint; stagefs commit .agents/task",
			check: gitWorktrees + inTask + "git status -sb", want: "project task\n## task",
		},
		"a new worktree waits for the git state": {
			setup: gitFirst, session: "echo more >> b; git worktree add -q -b task wt", lands: "stagefs commit --no-git",
			check: gitWorktrees + "git status -s", want: "project\n M b",
		},
		"a new worktree that was deleted without git": {
			setup: gitFirst, session: "git worktree add -q --detach wt; (cd wt; save c); rm -rf wt",
			check: gitWorktrees + "git log -1 --format=%s refs/stagefs/default/detached; stagefs status", want: "project\nc\nSession default: no changes",
		},
		"a new worktree that was moved without git": {
			setup: gitFirst, session: "git worktree add -q -b task wt; mv wt other",
			refused: "stagefs commit", says: "do not name each other", lands: "hint; stagefs commit", check: gitWorktrees, want: "project other",
		},
		"a worktree that was made through a mount": {
			setup: gitFirst, owner: `git -C "$(stagefs mount)" worktree add -q -b task wt; stagefs unmount`,
			refused: "stagefs commit", says: "do not name each other", lands: "hint; stagefs commit", check: gitWorktrees, want: "project wt",
		},
		"a new worktree whose entry was discarded": {
			setup: gitFirst, session: "git worktree add -q -b task wt", owner: "stagefs discard .git",
			refused: "stagefs commit", says: "has gone", lands: "hint; stagefs commit", check: "ls -A wt", want: "a\nb",
		},
		"a new worktree on a branch with no commit": {
			// Git's own fsck misses the empty tree in such a worktree, unless that is stored.
			setup:   gitFirst + "git hash-object -wt tree /dev/null",
			session: "git worktree add -q --detach wt; git -C wt switch -q --orphan empty", check: gitWorktrees, want: "project wt",
		},
		"a commit in a moved ignored clone": {
			setup: gitOrigin + gitIgnoringAgents + "git clone -q ../origin .agents/one", session: "mv .agents/one .agents/two; cd .agents/two; save b edit; save c",
			check: "cd .agents/two; git log -1 --format=%s; git status -s", want: "c",
		},
		"a commit in a moved ignored worktree": {
			setup: gitWithTask, session: "git worktree move .agents/task .agents/moved; cd .agents/moved; save c",
			refused: "stagefs commit", says: ".git/worktrees/task/gitdir", lands: "hint", check: "cd .agents/moved; git log -1 --format=%s; git status -s", want: "c",
		},
		"a removed worktree": {
			setup:   gitFirst + "git worktree add -q -b task wt; git worktree add -q other",
			session: "(cd wt; save c); git worktree remove wt; git merge -q task",
			check:   gitWorktrees + "git log -1 --format=%s task; git status -s", want: "project other\nc\n?? other/",
		},
		"a removed ignored worktree stays staged with its entry": {
			setup: gitWithTask, session: "git worktree remove .agents/task; save c",
			check: gitWorktrees + inTask + "git status -s", want: "project task",
		},
		"and goes by its name": {
			setup: gitWithTask, session: "git worktree remove .agents/task", lands: "stagefs commit . .agents/task", check: gitWorktrees, want: "project",
		},
		"a worktree that was deleted without git": {
			setup: gitFirst + "git worktree add -q wt", session: "rm -rf wt",
			refused: "stagefs commit", says: "git still has its entry", lands: "hint; stagefs commit", check: gitWorktrees, want: "project",
		},
		"a moved worktree": {
			setup: gitFirst + "git worktree add -q wt", session: "git worktree move wt moved",
			refused: "stagefs commit", says: ".git/worktrees/wt/gitdir", lands: "hint", check: gitWorktrees, want: "project moved",
		},
		"a moved submodule with a commit in it": {
			setup: gitWithSubmodule, session: "mkdir vendor; git mv lib vendor/lib; (cd vendor/lib; save c); git commit -qam move",
			check: "git status -s; cd vendor/lib; git status -s; git log -1 --format=%s", want: "c",
		},
		"a moved submodule takes its setting along": {
			setup: gitWithSubmodule, session: "git mv lib other", lands: "stagefs commit other", check: "git -C other status -s", want: "",
		},
		"a moved submodule with another setting": {
			setup: gitWithSubmodule, session: "git mv lib other; git -C other config alias.x y; git commit -qm move",
			refused: "stagefs commit", says: ".git/modules/lib/config", lands: "hint", check: "git status -s; git -C other config alias.x", want: "y",
		},
		"a submodule that was moved without git": {
			setup: gitWithSubmodule, session: "mv lib other", refused: "stagefs commit", says: "moved without git",
			lands: "stagefs run -- sh -c 'mv other lib; git mv lib other'; stagefs commit", check: "git -C other status -s", want: "",
		},
		"a new submodule by its path": {
			setup: gitOrigin + gitFirst, session: "git submodule -q add ../origin lib", lands: "stagefs commit lib", check: "git -C lib status -s", want: "",
		},
		"a submodule that is no longer checked out": {
			setup: gitWithSubmodule, session: "git submodule -q deinit lib", check: "git status -s; ls -A lib", want: "",
		},
		"a .git file cannot lead to the session's own repository": {
			setup: gitWithSubmodule, session: "git init -q --bare own; echo 'gitdir: ../own' > lib/.git", check: "cat lib/.git", want: "gitdir: ../.git/modules/lib",
		},
		"a sparse checkout": {
			setup: gitWithDirs, session: "git sparse-checkout set x", owner: "git config alias.mine status",
			refused: "stagefs commit y", says: "the sparse checkout", check: "git sparse-checkout list; git status -s; ls; git config alias.mine", want: "x\na\nb\nx\nstatus",
		},
		"a sparse checkout is turned off": {
			setup: gitWithDirs + "git sparse-checkout set x", session: "git sparse-checkout disable", check: "git status -s; git ls-files -t y; cat y/a", want: "H y/a\ny/a",
		},
		"a sparse checkout where HEAD stays": {
			setup: gitWithDirs, session: "git sparse-checkout set x; save c", owner: "save d", check: "git sparse-checkout list; git status -s", want: "x\n?? c",
		},
		"a sparse checkout waits for the git state": {
			setup: gitWithDirs, session: "git sparse-checkout set x; echo more >> b", lands: "stagefs commit --no-git", check: "git status -s; ls y", want: " M b\na",
		},
		"a sparse checkout with another setting": {
			setup: gitWithDirs, session: "git sparse-checkout set x; git config core.pager made-up",
			refused: "stagefs commit", says: ".git/config", lands: "hint", check: "git sparse-checkout list; git config core.pager", want: "x\nmade-up",
		},
		"a named configuration with a new upstream": {
			setup: gitFirst, session: "git switch -qc topic --track main; git config alias.x y", lands: "stagefs commit . .git/config",
			check: "git status -sb; git config alias.x", want: "## topic...main\ny",
		},
		"content under .git": {
			setup: gitFirst, session: annex, refused: "stagefs commit", says: ".git/annex", lands: "hint", check: "cat big; git config annex.uuid", want: "data\nmade-up",
		},
		"a link into .git by its path": {
			setup: gitFirst, session: annex, refused: "stagefs commit big", says: ".git/annex", lands: "hint", check: "cat big", want: "data",
		},
		"a filter": {
			setup: gitFirst, session: "git config filter.up.clean 'tr a-z A-Z'; save .gitattributes 'c filter=up'; save c",
			refused: "stagefs commit", says: `the filter "up"`, lands: "hint", check: "git status -s; git show HEAD:c", want: "C",
		},
		"an editor's cache under .git holds nothing up": {
			setup: gitFirst, session: "mkdir .git/editor; touch .git/editor/log; save c", check: "ls .git | grep -c editor || git status -s", want: "0",
		},
	} {
		t.Run(name, story.play)
	}
}

func TestGitResolvedConflictsStayResolved(t *testing.T) {
	const setup = gitFirst + "git clone -q --bare . ../origin; git remote add origin ../origin; git push -qu origin main"
	const both = "echo both > b; git add b; "
	for name, c := range map[string]struct{ owner, resolve, later, changes, want string }{
		"by a rebase":           {owner: "echo mine > b", resolve: "! git rebase origin/main;" + both + "GIT_EDITOR=true git rebase --continue", changes: "modified b", want: "both\n"},
		"by a merge":            {owner: "echo mine > b", resolve: "! git merge origin/main;" + both + "git commit -qm merge", changes: "modified b", want: "both\n"},
		"keeping a deleted one": {owner: "rm b", resolve: "! git merge origin/main;" + both + "git commit -qm merge", changes: "added b", want: "both\n"},
		"by deleting it":        {owner: "echo mine > b", resolve: "! git merge origin/main; git rm -q b; git commit -qm merge", changes: "deleted b"},
		"with a later edit of the owner's": {
			owner: "seq 9 > b", resolve: "! git merge origin/main; seq 9 | sed 1s/1/both/ > b; git commit -qam merge", later: "echo later >> b",
			changes: "modified b", want: "both\n2\n3\n4\n5\n6\n7\n8\n9\nlater\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newGitProject(t, setup)
			p.staged("git switch -qc feat; echo agent > b; git commit -qam agent")
			p.sh(c.owner + "; git commit -qam mine; git push -q")
			p.shExit(3, "stagefs commit")
			p.staged("git fetch -q;" + c.resolve)
			p.sh(c.later)
			wantEqual(t, "changes", p.changes(), c.changes)
			p.sh("stagefs diff | git apply --check")
			p.stagefs("commit")
			wantEqual(t, "the file", p.sh("cat b || true"), c.want)
		})
	}
}

func TestGitStatusAndDiffListJustWhatCommitDoes(t *testing.T) {
	p := newGitProject(t, gitFirst)
	p.staged("git tag pin")
	p.sh(gitSave + "sed -i 2s/.*/owner/ a; git commit -qam owner; save b; save new")
	p.staged("git stash -qu; sed -i 90s/.*/session/ a")
	wantEqual(t, "changes", p.changes(), "modified a")
	wantEqual(t, "the changed lines", p.sh("stagefs diff | grep '^[-+][^-+]'"), "-90\n+session\n")
	wantContains(t, p.stagefs("commit"), "Committed 1 change;")
	wantEqual(t, "the real repository", p.sh("git status -s; git diff | grep '^[-+][^-+]'"), " M a\n-90\n+session\n")
}

func TestGitFilesLandAfterTheOwnerPrunedTheHistory(t *testing.T) {
	p := newGitProject(t, gitFirst+"save wip")
	p.staged(gitSave + "save new")
	p.sh("git commit -q --amend -m better; git reflog expire --expire=now --all; git gc -q --prune=now")
	wantContains(t, p.stagefs("status"), "added       new", "stagefs commit --no-git")
	wantContains(t, p.shExit(1, "stagefs commit").stderr, "stagefs commit --no-git")
	p.stagefs("commit", "--no-git")
	wantEqual(t, "the real repository", p.sh(gitSoundLog), "better first\n?? new\n")
}

func TestGitWorktreeThatStaysStagedOutlivesTheOwnersTidying(t *testing.T) {
	p := newGitProject(t, gitIgnoringAgents)
	p.staged(gitSave + "git worktree add -q -b task .agents/task; cd .agents/task; save c; echo added > n; git add n; echo later > n")
	p.sh("stagefs commit; git merge -q task; git branch -qd task; git gc -q --prune=now")

	said := p.shExit(3, "stagefs commit --ignored").stderr
	wantContains(t, said, "no longer has that branch")
	p.sh(strings.Split(said, "`")[1] + "; stagefs commit --ignored")
	wantEqual(t, "what is unsound", p.sh(gitSound), "")
	wantEqual(t, "the worktree", p.sh("cd .agents/task; git status -sb; git show :n"), "## task\nAM n\nadded\n")
}
