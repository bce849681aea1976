// Package ignore says which paths git ignores, in a view and in the real tree.
//
// Git's own matcher decides, through check-ignore. It runs with --no-index, since otherwise it
// scans the whole index for each path; tracked files are taken out afterwards. Every path is given
// as "./PATH", which keeps a name such as ":(glob)x" from being read as pathspec magic.
package ignore

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// query asks about a path relative to the work tree of its repository.
type query struct {
	path   string
	dir    bool
	answer *bool
}

// workTree is a repository of the real tree, or one that only the view has.
type workTree struct {
	dir    string
	real   *repo.Repository
	outer  *workTree
	direct []query
	// matched has those of direct that a pattern picks, tracked or not.
	matched []query
	// isNew says that the real tree does not have it, under any name.
	isNew bool
	// ignored is set for a session's own repository in a directory that the outer one ignores.
	ignored bool
	answers []*bool
}

// batch is one call of InView.
type batch struct {
	indexes   *repo.Indexes
	workspace repo.Workspace
	view      repo.Dir
	places    map[string]place
	// alone leaves out the real index.
	alone     bool
	workTrees []*workTree // outer before inner
}

// place is what is known about a directory.
type place struct {
	owner          *workTree
	inView, inReal bool
}

// InView answers for each path by the rules of the view. A directory's path ends in a slash. After
// an error, the answers are those that could be had.
func InView(ctx context.Context, indexes *repo.Indexes, view overlaystore.Tree, paths []string) ([]bool, error) {
	b := newBatch(indexes, view)
	answers := b.addAll(paths)
	return answers, b.answerAll(ctx)
}

// InViewAlone is InView for a view that does not show the real index, which then does not count.
func InViewAlone(ctx context.Context, indexes *repo.Indexes, view overlaystore.Tree, paths []string) ([]bool, error) {
	b := newBatch(indexes, view)
	b.alone = true
	answers := b.addAll(paths)
	return answers, b.answerAll(ctx)
}

func newBatch(indexes *repo.Indexes, view overlaystore.Tree) *batch {
	return &batch{indexes: indexes, workspace: indexes.Workspace, view: repo.Dir{Tree: view, Path: "."}, places: map[string]place{}}
}

// addAll returns where answerAll will put the answers.
func (b *batch) addAll(paths []string) []bool {
	answers := make([]bool, len(paths))
	for i, asked := range paths {
		b.add(asked, &answers[i])
	}
	return answers
}

func (b *batch) answerAll(ctx context.Context) error {
	var failure error
	for _, tree := range b.workTrees {
		if tree.isNew && tree.outer != nil && tree.outer.ignored {
			tree.ignored = true
		}
		if tree.ignored {
			for _, answer := range tree.answers {
				*answer = true
			}
		} else {
			failure = cmp.Or(failure, b.answer(ctx, tree))
		}
	}
	return failure
}

func (b *batch) add(asked string, answer *bool) {
	name, isDir := strings.CutSuffix(asked, "/")
	dir := name
	if !isDir {
		dir = path.Dir(name)
	}
	// A git directory goes with its work tree: "logs" or "*.pack" must not take pieces out of it.
	if holder, _, found := repo.SplitAtGit(name); found {
		name, dir, isDir = holder, holder, true
	}
	owner := b.place(dir).owner
	if owner == nil {
		return
	}
	owner.answers = append(owner.answers, answer)
	if rel, below := repo.Below(owner.dir, name); below {
		owner.direct = append(owner.direct, query{rel, isDir, answer})
	}
}

func (b *batch) place(dir string) place {
	if known, ok := b.places[dir]; ok {
		return known
	}
	here := place{inView: true, inReal: true}
	if dir != "." && !repo.AboveWorkspace(dir) {
		here = b.place(path.Dir(dir))
		here.inView = here.inView && b.view.HasDir(dir)
		here.inReal = here.inReal && b.workspace.Real().HasDir(dir)
	}
	tree := &workTree{dir: dir, outer: here.owner}
	if here.inReal {
		if repository, ok := b.workspace.At(dir); ok {
			tree.real = &repository
		}
	}
	if tree.real != nil || here.inView && !repo.AboveWorkspace(dir) && b.viewGitDir(dir).Has("HEAD") {
		tree.isNew = tree.real == nil && !b.isMovedWorkTree(dir)
		if outer := tree.outer; tree.isNew && outer != nil {
			rel, _ := repo.Below(outer.dir, dir)
			outer.direct = append(outer.direct, query{rel, true, &tree.ignored})
		}
		here.owner = tree
		b.workTrees = append(b.workTrees, tree)
	}
	b.places[dir] = here
	return here
}

// isMovedWorkTree reports whether a directory of the view is a real work tree under another name.
func (b *batch) isMovedWorkTree(dir string) bool {
	view, knowsOrigins := b.view.Tree.(interface{ OriginOf(path string) string })
	if !knowsOrigins {
		return false
	}
	origin := view.OriginOf(dir)
	if origin == "" {
		return false
	}
	_, isWorkTree := b.workspace.At(origin)
	return isWorkTree
}

// viewGitDir returns the git directory of a work tree in the view, if it lies in the workspace.
func (b *batch) viewGitDir(dir string) repo.Dir {
	if pointed, ok := b.follow(b.view.Sub(dir), ".git", "gitdir: "); ok {
		return pointed
	}
	return b.view.Sub(path.Join(dir, ".git"))
}

func (b *batch) viewCommonDir(dir string) repo.Dir {
	gitDir := b.viewGitDir(dir)
	if pointed, ok := b.follow(gitDir, "commondir", ""); ok {
		return pointed
	}
	return gitDir
}

func (b *batch) follow(dir repo.Dir, name, prefix string) (repo.Dir, bool) {
	target, ok := dir.Pointer(name, prefix)
	if !ok {
		return repo.Dir{}, false
	}
	rel, inside := b.workspace.WithAnyRoot().Rel(repo.Resolve(b.workspace.Abs(dir.Path), target))
	return b.view.Sub(rel), inside
}

func (b *batch) answer(ctx context.Context, tree *workTree) error {
	for pending := tree.direct; len(pending) > 0; {
		var err error
		if pending, err = b.match(ctx, tree, pending); err != nil {
			return err
		}
	}
	var indexes []repo.Index
	for _, q := range tree.direct {
		if !*q.answer {
			continue
		}
		if indexes == nil {
			var err error
			if indexes, err = b.readIndexes(ctx, tree); err != nil {
				return err
			}
		}
		tree.matched = append(tree.matched, q)
		*q.answer = !q.trackedIn(indexes)
	}
	return nil
}

func (q query) trackedIn(indexes []repo.Index) bool {
	return slices.ContainsFunc(indexes, func(index repo.Index) bool {
		return len(index.At(q.path)) > 0 || q.dir && len(index.Under(q.path)) > 0
	})
}

// readIndexes returns the real index and the view's.
func (b *batch) readIndexes(ctx context.Context, tree *workTree) ([]repo.Index, error) {
	var inReal repo.Index
	var format repo.Format
	if tree.real != nil && !b.alone {
		var err error
		if inReal, format, err = b.indexes.OfReal(ctx, *tree.real); err != nil {
			return nil, err
		}
	} else if config, err := repo.ReadConfig(ctx, b.viewCommonDir(tree.dir)); err == nil {
		format = config.Format()
	}
	inView, err := b.indexes.Of(ctx, b.viewGitDir(tree.dir), format)
	// An index that the session damaged must not stop status and discard.
	if err != nil && gitcmd.ExitCode(err) < 0 {
		return nil, err
	}
	return []repo.Index{inReal, inView}, nil
}

// rulesIn returns the directory whose .gitignore counts for dir. What the session deleted is
// judged by the rules that were deleted with it.
func (b *batch) rulesIn(dir string) (repo.Dir, bool) {
	here := b.place(dir)
	// Of a repository that only lies around a root, the view lacks the rules above that.
	lacksRules := repo.Outside(dir) && here.owner != nil && !b.view.Sub(here.owner.dir).Has(".git") && !b.view.Sub(dir).Has(".gitignore")
	if here.inView && !lacksRules {
		return b.view.Sub(dir), true
	}
	return repo.Disk(filepath.Join(b.workspace.Root, dir)), here.inReal
}
