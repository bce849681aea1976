package main_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"stagefs/control"
)

// A branchModel is a model of the default session as a branch session. Git, in a repository of the
// test's own, says which tree a directory would commit as.
type branchModel struct {
	*model
	// landed is the tree that the real branch has, or would start from.
	landed string
}

func TestModelOfABranchSession(t *testing.T) {
	useRapidSettings(t)
	t.Parallel()
	rapid.Check(t, func(r *rapid.T) {
		p := newProject(t)
		defer p.finish()
		p.sh(`git init -q; echo i > .git/info/exclude; mkdir -p a/a b; seq 9 > a/a/a; echo 1 > a/c; printf '\0' > b/b; echo 2 > c; ln -s c b/a
			git add .; git commit -qm base; git init -q --bare ../oracle; echo i > ../oracle/info/exclude; echo "$PWD/.git/objects" > ../oracle/objects/info/alternates`)
		m := &branchModel{model: &model{p: p, mount: p.mount("--from", "main"), plain: p.top + "/plain", real: treeOf(t, p.real)}}
		m.adoptView()
		m.landed = m.gitTree()
		r.Repeat(map[string]func(*rapid.T){
			"": m.compare, "program": m.programEdits, "program too": m.programEdits, "owner": m.ownerWorks, "git commit": m.gitCommit,
			"status": m.status, "commit": m.land, "discard": m.discardSome, "sync": m.rebase, "restore": m.goBack, "restart": m.restart,
		})
		m.land(r)
	})
}

const oracleGit = `export GIT_DIR=../oracle GIT_INDEX_FILE=../oracle/index; `

// gitTree returns the tree of the plain directory.
func (m *branchModel) gitTree() string {
	return strings.TrimSpace(m.p.sh(`cd ../plain; ` + oracleGit + `rm -f $GIT_INDEX_FILE; git --work-tree=. add -A; git write-tree`))
}

func (m *branchModel) differing(from, to string) []string {
	return strings.Fields(m.p.sh(oracleGit + `git diff-tree -r --name-only ` + from + " " + to))
}

// ownerWorks leaves the plain directory alone: nothing that the owner does to unignored files may show.
func (m *branchModel) ownerWorks(r *rapid.T) {
	_ = m.drawEdit(r, m.real)(m.p.real)
	script := rapid.SampledFrom([]string{`true`, `git add -A; git commit -q --allow-empty -m owner`, `git stash -qu || true`}).Draw(r, "then")
	m.p.sh(`find . -name .git -prune -o -name i -prune -exec rm -rf {} +; ` + script)
	m.real = treeOf(m.p.t, m.p.real)
	m.stagefs(r, mustSucceed, "status")
}

func (m *branchModel) gitCommit(r *rapid.T) {
	m.p.sh(fmt.Sprintf(`cd %s; git add -A; git commit -q --allow-empty -m work`, m.mount))
}

func (m *branchModel) status(r *rapid.T) {
	var listed []string
	for _, change := range m.p.status().Changes {
		if !change.Ignored {
			listed = append(listed, strings.Fields(change.Path+" "+change.OldPath)...)
		}
	}
	slices.Sort(listed)
	if want := slices.Sorted(slices.Values(m.differing(m.landed, m.gitTree()))); !slices.Equal(listed, want) {
		r.Fatalf("status lists %q, and git %q", listed, want)
	}
}

func (m *branchModel) land(r *rapid.T) {
	const branchTree = `git rev-parse -q --verify 'default^{tree}' || echo none`
	before, want := m.p.sh(branchTree), m.gitTree()
	if !m.logs(func() { m.stagefs(r, mustSucceed, "commit", "-m", "rest") }) {
		if want != m.landed {
			r.Fatalf("nothing was committed, although %q differ", m.differing(m.landed, want))
		}
		return
	}
	if got := strings.TrimSpace(m.p.sh(branchTree)); got != want {
		r.Fatalf("the branch differs from the view in %q", m.differing(got, want))
	}
	if !rapid.Bool().Draw(r, "undo") {
		m.landed = want
	} else if m.stagefs(r, mustSucceed, "undo"); m.p.sh(branchTree) != before {
		r.Fatalf("undo left the branch elsewhere")
	}
	m.status(r)
}

func (m *branchModel) discardSome(r *rapid.T) {
	path := rapid.SampledFrom(append(m.differing(m.landed, m.gitTree()), ".")).Draw(r, "path")
	m.rewrite(r, func() {
		m.adoptView()
		for _, left := range m.differing(m.landed, m.gitTree()) {
			if path == "." || strings.HasPrefix(left+"/", path+"/") {
				r.Fatalf("%s is still changed", left)
			}
		}
	}, "discard", path)
	m.status(r)
}

// rebase holds the forecast of status against the sync. It lands before and after, to know the reference.
func (m *branchModel) rebase(r *rapid.T) {
	m.stagefs(r, mustSucceed, "commit", "-m", "before")
	m.landed = m.gitTree()
	var status control.Status
	m.p.decode(&status, "status")
	view := m.view()
	if status.Branch.Behind == 0 {
		return
	}
	var synced control.SyncResult
	m.p.decode(&synced, "sync")
	if stopped := synced.Rebase == control.RebaseStopped; stopped != (len(status.Branch.RebaseConflicts) > 0) {
		r.Fatalf("the rebase has %s, and status foresaw conflicts in %q", synced.Rebase, status.Branch.RebaseConflicts)
	} else if stopped || rapid.Bool().Draw(r, "undo") {
		m.stagefs(r, mustSucceed, "undo")
		mustMatch(r, "the view after undo", m.view(), view)
		m.adoptView()
		return
	}
	m.adoptView()
	m.p.sh(`stagefs commit; git rev-parse -q --verify default || exit 0; git merge-base --is-ancestor main default`)
	m.landed = m.gitTree()
	m.status(r)
}

func (m *branchModel) goBack(r *rapid.T) {
	saved := m.view()
	m.stagefs(r, mustSucceed, "checkpoint", "saved")
	m.programEdits(r)
	m.gitCommit(r)
	m.rewrite(r, func() { mustMatch(r, "the view after restore", m.view(), saved) }, "restore", "saved")
	m.status(r)
}
