// Package task is the git side of a branch session: what it holds that the real branch lacks, and how
// that lands.
//
// The view lies on one commit for good, the base (package checkout). All else is worked out from the
// session's git directory at each call, as three sets of differences from that base:
//
//   - the work: what `git add --all` would make of the view
//   - the session's HEAD; the work's differences from it are uncommitted
//   - the reference: what the real branch has already, with whatever came in by rebasing or merging.
//     The work's differences from it are what status, diff and review show.
//
// Git reads the session's objects only as copies in a repo.Shadow. The one thing that is written to
// the real repository before a commit is refs under refs/stagefs/SESSION/base/: see keep.go.
package task

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"stagefs/gitctl/internal/checkout"
	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/ignore"
	"stagefs/gitctl/internal/inview"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// Task implements overlaystore.Branch.
type Task struct {
	indexes   *repo.Indexes
	workspace repo.Workspace
	session   string
	spec      overlaystore.BranchSpec
	base      *checkout.Checkout
	// isState says which files of a git directory git maintains by itself.
	isState func(names []string) bool

	mu      sync.Mutex // held by each method that reads the session's git; guards the rest
	objects map[*checkout.Repository]*objects
	// stored has the entries that git made of the session's files, and sizes the byte counts of changes.
	stored   memo[storedKey, repo.Entry]
	sizes    memo[string, byteCounts]
	forecast struct {
		key       string
		conflicts []string
	}
}

var _ overlaystore.Branch = (*Task)(nil)

// New returns the Task of a session.
func New(indexes *repo.Indexes, session string, spec overlaystore.BranchSpec, isState func(names []string) bool) *Task {
	return &Task{
		indexes: indexes, workspace: indexes.Workspace, session: session, spec: spec, isState: isState,
		base: checkout.New(indexes.Workspace, spec), objects: map[*checkout.Repository]*objects{},
	}
}

func refuse(kind error, remedy, format string, args ...any) *overlaystore.Error {
	return &overlaystore.Error{Kind: kind, Message: fmt.Sprintf(format, args...), Remedy: remedy}
}

// Start works out the spec of a new session on a branch. With no branch it only looks from up.
func Start(ctx context.Context, workspace repo.Workspace, from, branch string) (overlaystore.BranchSpec, error) {
	spec := overlaystore.BranchSpec{Branch: branch, Token: newToken(), Since: time.Now().UnixNano()}
	if _, ok := workspace.At("."); !ok {
		return spec, refuse(overlaystore.ErrInvalid, "Leave out --from, for a session on the files as they are.",
			"the workspace is not a git repository, so a session cannot start from %q", from)
	}
	if err := inview.CheckRevision(from); err != nil {
		return spec, err
	}
	// Left to find the repository by itself, git checks who owns it before it runs its filters.
	git := gitcmd.Git{Dir: workspace.Root}
	var finding errgroup.Group
	if branch != "" {
		finding.Go(func() (err error) {
			spec.Tip, err = findBranch(ctx, git, branch)
			return err
		})
	}
	err := cmp.Or(resolveFrom(ctx, git, from, &spec), finding.Wait())
	spec.Base = cmp.Or(spec.Tip, spec.Base)
	return spec, err
}

func newToken() string { return strings.ToLower(rand.Text()[:8]) }

func resolveFrom(ctx context.Context, git gitcmd.Git, from string, spec *overlaystore.BranchSpec) error {
	var ref string
	var naming errgroup.Group
	naming.Go(func() (err error) {
		// A name that is both a branch and a tag has no full name, and stands for its commit.
		ref, err = git.Lookup(ctx, "rev-parse", "--quiet", "--verify", "--symbolic-full-name", "--end-of-options", from)
		return err
	})
	commits, err := resolve(ctx, git, from, "HEAD")
	namingErr := naming.Wait()
	switch {
	case err != nil:
		return err
	case commits[0] == "" && commits[1] == "":
		return refuse(overlaystore.ErrInvalid, "Make a first commit with git, or leave out --from.",
			"the repository has no commit yet, so a session cannot start from %q", from)
	case commits[0] == "":
		return refuse(overlaystore.ErrNotFound, "`git branch --all` lists the branches.", "%q names no commit to start from", from)
	}
	if spec.Base, spec.From = commits[0], commits[0]; strings.HasPrefix(ref, "refs/") {
		spec.From = ref
	}
	return namingErr
}

// findBranch returns the tip of a real branch; "" if there is none, and the name is free.
func findBranch(ctx context.Context, git gitcmd.Git, branch string) (tip string, err error) {
	if err := inview.CheckName(ctx, "branch", branch); err != nil {
		return "", err
	}
	ref := repo.BranchPrefix + branch
	first, _, _ := strings.Cut(branch, "/")
	out, err := git.Output(ctx, "", "for-each-ref", "--format=%(objectname) %(refname)", repo.BranchPrefix+first)
	for _, line := range gitcmd.Split(out, "\n") {
		if id, name, _ := strings.Cut(line, " "); name == ref {
			tip = id
		} else if checkout.Clash(name, ref) {
			return "", refuse(overlaystore.ErrInvalid, "Name another branch with --branch.",
				"there can be no branch %q, since there is a branch %q", branch, strings.TrimPrefix(name, repo.BranchPrefix))
		}
	}
	return tip, err
}

// resolve returns the commit that each revision leads to, or "".
func resolve(ctx context.Context, git gitcmd.Git, revisions ...string) ([]string, error) {
	out, err := git.Output(ctx, gitcmd.Join(revisions, "^{commit}\n"), "cat-file", "--batch-check=%(objectname)")
	ids := make([]string, len(revisions))
	for i, line := range gitcmd.Split(out, "\n") {
		if repo.IsID(line) {
			ids[i] = line
		}
	}
	return ids, err
}

// ShortName returns a spec's From as people write it.
func ShortName(from string) string {
	for _, prefix := range []string{repo.BranchPrefix, remotePrefix, "refs/tags/"} {
		if name, found := strings.CutPrefix(from, prefix); found {
			return name
		}
	}
	if repo.IsID(from) {
		return short(from)
	}
	return from
}

const remotePrefix = "refs/remotes/"

func short(id string) string { return id[:min(len(id), 12)] }

func (t *Task) ref() string { return repo.BranchPrefix + t.spec.Branch }

// continuesBranch reports whether the base may have commits that are the session's work, and not From's.
func (t *Task) continuesBranch() bool { return t.spec.Tip != "" || t.spec.InheritsCommits }

// Ground implements overlaystore.Branch.
func (t *Task) Ground() overlaystore.GroundSource { return t.base }

// Ignored implements overlaystore.Ignorer. The base takes the place of the real index.
func (t *Task) Ignored(ctx context.Context, view overlaystore.Tree, paths []string) ([]bool, error) {
	answers, err := ignore.InViewAlone(ctx, t.indexes, view, paths)
	for i, isIgnored := range answers {
		if isIgnored {
			r, name := t.base.Owner(strings.TrimSuffix(paths[i], "/"))
			answers[i] = len(r.Index().At(name))+len(r.Index().Under(name)) == 0
		}
	}
	return answers, err
}

// IgnoredInRealTree implements overlaystore.Ignorer: a real file shows only because it is ignored.
func (t *Task) IgnoredInRealTree(name string) bool { return !t.base.Has(name) }

// Role implements overlaystore.Branch.
func (t *Task) Role(name string) overlaystore.Role {
	r, below := t.base.InGitDir(name)
	names := strings.FieldsFunc(below, func(r rune) bool { return r == '/' })
	switch {
	case r == nil && t.base.Has(name):
		return overlaystore.RoleGuarded // a submodule's .git file
	case r == nil:
		return overlaystore.RoleOrdinary
	// The git directories of worktrees and submodules that the session made stay with it too.
	case t.isState(names) || names[0] == "modules" || names[0] == "worktrees":
		return overlaystore.RoleState
	}
	return overlaystore.RoleGuarded
}

// Fork implements overlaystore.Branch.
func (t *Task) Fork(ctx context.Context, state overlaystore.BranchState, name string) (overlaystore.BranchSpec, []overlaystore.FileDiff, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	spec := t.spec
	spec.Branch, spec.Tip, spec.Token = name, "", newToken()
	spec.InheritsCommits = t.continuesBranch()
	top, err := t.readSide(ctx, state, t.base.Repositories[0])
	if err != nil {
		return spec, nil, err
	}
	if top.unfinished.Name != "" {
		return spec, nil, refuse(overlaystore.ErrConflict, "Finish or abort it first.", "a session cannot be forked during a %s", top.unfinished.Name)
	}
	if tip, err := findBranch(ctx, top.Real.Git(), name); err != nil {
		return spec, nil, err
	} else if tip != "" {
		return spec, nil, refuse(overlaystore.ErrExists, "Choose another name.", "the fork's branch %q exists already", name)
	}
	writes := []overlaystore.FileDiff{{Path: path.Join(top.GitDir, t.ref())}, top.write(repo.BranchPrefix+name, top.lookUp(t.ref())+"\n")}
	if top.head.Ref == t.ref() {
		writes = append(writes, top.write("HEAD", "ref: "+repo.BranchPrefix+name+"\n"))
	}
	return spec, writes, nil
}

// Differing implements overlaystore.Branch.
func (t *Task) Differing(ctx context.Context, other overlaystore.Branch) ([]string, error) {
	if peer, isTask := other.(*Task); isTask {
		return t.base.Differing(peer.base), nil
	}
	differing := map[string]bool{}
	for _, r := range t.base.Repositories {
		names, err := t.differingFromRealTree(ctx, r)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			differing[path.Join(r.Dir, name)] = true
		}
	}
	return slices.Collect(maps.Keys(differing)), nil
}

func (t *Task) differingFromRealTree(ctx context.Context, r *checkout.Repository) (names []string, err error) {
	real, ok := t.workspace.At(r.Dir)
	if !ok {
		for _, entry := range r.Index() {
			names = append(names, entry.Path)
		}
		return names, nil
	}
	changed, err := real.Git().Output(ctx, "", "diff-index", "--name-only", "-z", "--ignore-submodules", r.Commit, "--")
	if err != nil {
		return nil, err
	}
	untracked, err := real.Git().Output(ctx, "", "ls-files", "--others", "--exclude-standard", "-z")
	return gitcmd.Split(changed+untracked, "\x00"), err
}

// memo remembers answers from one call to the next, and forgets those that a call has not asked for.
type memo[Key comparable, Value any] struct{ last, current map[Key]Value }

func (m *memo[Key, Value]) startCall() {
	if len(m.current) > 0 || m.current == nil {
		m.last, m.current = m.current, map[Key]Value{}
	}
}

func (m *memo[Key, Value]) get(key Key) (Value, bool) {
	value, known := m.last[key]
	if known {
		m.current[key] = value
	}
	return value, known
}

func (m *memo[Key, Value]) put(key Key, value Value) { m.current[key] = value }
