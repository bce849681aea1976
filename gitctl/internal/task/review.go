package task

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// review is a look at all of a session's work.
type review struct {
	*Task
	state overlaystore.BranchState
	// trees has the workspace's repository first, and then the submodules that the session still has.
	trees []*workTree
	top   *workTree

	// target is the real branch that is compared with: the session's own, unless a commit names another.
	target string
	// tip is the session's branch, and real the real branch. expected is where the session left that,
	// or found it. Each is empty if there is no such branch.
	tip, real, expected string
	// replacesOthers says that a forced commit takes the real branch back from whoever moved it.
	replacesOthers bool
	// onto is where From is now, and fork the last commit of it that the session's HEAD has.
	onto, fork string
}

// entries is how a tree differs from the base, by path in the work tree. An entry with no ID is a removal.
type entries map[string]repo.Entry

// workTree is one repository with the three trees that are compared.
type workTree struct {
	*side
	git gitcmd.Git
	// reference names a commit or a tree.
	reference                   string
	inReference, inHead, inWork entries
	// files has the work's content where that is not the base's.
	files map[string]overlaystore.BranchFile
	// foreign has the paths of the work that lie in a repository which the session made.
	foreign map[string]bool
}

func (t *Task) review(ctx context.Context, state overlaystore.BranchState) (*review, error) {
	return t.reviewFor(ctx, state, t.spec.Branch)
}

func (t *Task) reviewFor(ctx context.Context, state overlaystore.BranchState, target string) (*review, error) {
	rv := &review{Task: t, state: state, target: target}
	for _, r := range t.base.Repositories {
		s, err := t.readSide(ctx, state, r)
		if err != nil {
			return nil, err
		}
		w := &workTree{side: s, files: map[string]overlaystore.BranchFile{}, inWork: entries{}, foreign: map[string]bool{}}
		if w.git, err = s.git(); err != nil {
			return nil, err
		}
		if r.Dir == "." {
			rv.top, err = w, rv.readPosition(ctx, w)
		} else if present, err := rv.placeSubmodule(ctx, w); err != nil {
			return nil, err
		} else if !present {
			continue
		}
		if err != nil {
			return nil, err
		}
		if w.inReference, err = w.differences(ctx, w.Commit, w.reference); err != nil {
			return nil, err
		}
		if w.inHead = w.inReference; w.headOrBase() != w.reference {
			if w.inHead, err = w.differences(ctx, w.Commit, w.headOrBase()); err != nil {
				return nil, err
			}
		}
		rv.trees = append(rv.trees, w)
	}
	return rv, rv.readWork(ctx)
}

func (rv *review) isOwnBranch() bool { return rv.target == rv.spec.Branch }
func (rv *review) targetRef() string { return repo.BranchPrefix + rv.target }

// landedRef hashes the branch's name, since the session may land "a/b" after the owner has deleted "a".
func (rv *review) landedRef() string {
	sum := sha256.Sum256([]byte(rv.target))
	return fmt.Sprintf("%s%s%x", rv.prefix(), landedDir, sum[:8])
}

func (w *workTree) headOrBase() string { return cmp.Or(w.head.Commit, w.Commit) }

// readPosition finds where the session stands among the real commits, and from that its reference.
func (rv *review) readPosition(ctx context.Context, w *workTree) error {
	ids, err := resolve(ctx, w.Real.Git(), rv.spec.From, rv.targetRef(), rv.landedRef(), rv.prefix()+forkRef)
	if err != nil {
		return err
	}
	rv.tip, rv.onto, rv.real, rv.expected = w.lookUp(rv.ref()), ids[0], ids[1], ids[2]
	if rv.isOwnBranch() {
		rv.expected = cmp.Or(rv.expected, rv.spec.Tip)
	}
	if fetched := w.own[rv.spec.From]; fetched != "" && strings.HasPrefix(rv.spec.From, remotePrefix) {
		rv.onto = fetched
	}
	if err := rv.acceptRealBranch(ctx, w); err != nil {
		return err
	}
	if err := rv.findFork(ctx, w, ids[3]); err != nil {
		return err
	}
	w.reference, err = rv.findReference(ctx, w)
	return err
}

// acceptRealBranch lets the session go on from a real branch that was deleted, or whose new commits it
// has taken in. Nothing of anybody's is then overwritten.
func (rv *review) acceptRealBranch(ctx context.Context, w *workTree) error {
	if rv.real == "" {
		rv.expected = ""
	}
	isOthers := rv.expected == "" && !rv.isOwnBranch()
	if rv.real == rv.expected || rv.tip == "" || isOthers {
		return nil
	}
	takenIn, err := isAncestor(ctx, w.git, rv.real, rv.tip)
	if err != nil || !takenIn {
		return err
	}
	wasMovedBack, err := isAncestor(ctx, w.git, rv.real, cmp.Or(rv.expected, w.Commit))
	if !wasMovedBack {
		rv.expected = rv.real
	}
	return err
}

func (rv *review) findFork(ctx context.Context, w *workTree, remembered string) (err error) {
	// A continued branch starts on its own commits, which are not From's.
	upstream := []string{rv.onto, remembered}
	if !rv.continuesBranch() || rv.onto == "" {
		upstream = append(upstream, w.Commit)
	}
	if upstream = distinct(upstream); slices.Contains(upstream, w.headOrBase()) {
		rv.fork = w.headOrBase()
	} else if rv.fork, err = w.git.Lookup(ctx, append([]string{"merge-base", w.headOrBase()}, upstream...)...); err != nil {
		return err
	}
	rv.fork = cmp.Or(rv.fork, w.Commit)
	if rv.fork == remembered || rv.fork == w.Commit && !rv.continuesBranch() {
		return nil
	}
	if missing, err := w.missingInReal(ctx, []string{rv.fork}); err != nil || missing != nil {
		return err
	}
	if remembered != "" {
		if wentBack, err := isAncestor(ctx, w.git, rv.fork, remembered); err != nil || wentBack {
			return err
		}
	}
	// From may have merged what the session landed. If it drops that again, it is still the session's work.
	landed, err := w.Real.Git().Output(ctx, "", "for-each-ref", "--contains", rv.fork, rv.prefix()+landedDir)
	if err != nil || landed != "" {
		return err
	}
	return updateRefs(ctx, w.Repository, fmt.Sprintf("update %s%s %s\n", rv.prefix(), forkRef, rv.fork))
}

// findReference returns what has landed, together with what the session took from From. Where the two
// do not merge, the session has resolved that anew, and so all its work counts again.
func (rv *review) findReference(ctx context.Context, w *workTree) (string, error) {
	if rv.expected == "" || rv.expected == rv.fork {
		return rv.fork, nil
	}
	switch common, err := w.git.Lookup(ctx, "merge-base", rv.expected, rv.fork); {
	case err != nil:
		return "", err
	case common == rv.fork || common == "":
		return rv.expected, nil
	case common == rv.expected:
		return rv.fork, nil
	}
	tree, conflicts, err := mergeTrees(ctx, w.git, rv.expected, rv.fork)
	if conflicts != nil || err != nil {
		return rv.fork, ctx.Err()
	}
	return tree, nil
}

// mergeTrees fails with a git older than 2.38.
func mergeTrees(ctx context.Context, git gitcmd.Git, ours, theirs string) (tree string, conflicts []string, err error) {
	out, err := git.Output(ctx, "", "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs)
	fields := gitcmd.Split(out, "\x00")
	if conflicted := gitcmd.ExitCode(err) == 1 && len(fields) > 0; conflicted || err == nil {
		if conflicts = distinct(fields[1:]); !conflicted {
			conflicts = nil
		} else if len(conflicts) == 0 {
			conflicts = []string{"."}
		}
		return fields[0], conflicts, nil
	}
	return "", nil, err
}

// placeSubmodule gives a submodule the commit that its parent's reference has for it. It reports whether
// the session still has the submodule.
func (rv *review) placeSubmodule(ctx context.Context, w *workTree) (present bool, err error) {
	parent, name := rv.owner(w.Dir)
	if parent == nil || parent.indexed(name).Mode != repo.ModeSubmodule || !w.gitDir.Has("HEAD") {
		return false, nil
	}
	w.reference = w.Commit
	if entry := parent.entry(parent.inReference, name); entry.Mode == repo.ModeSubmodule && entry.ID != w.Commit {
		found, err := resolve(ctx, w.git, entry.ID)
		w.reference = cmp.Or(found[0], w.Commit)
		return true, err
	}
	return true, nil
}

// owner returns the work tree that has a path of the workspace, and the path in that.
func (rv *review) owner(name string) (*workTree, string) {
	for _, w := range slices.Backward(rv.trees) {
		if below, inside := repo.Below(w.Dir, name); inside {
			return w, below
		}
	}
	return nil, ""
}

// differences returns what the second of two trees has where they differ.
func (w *workTree) differences(ctx context.Context, from, to string) (entries, error) {
	differing := entries{}
	if from == to {
		return differing, nil
	}
	out, err := w.git.Output(ctx, "", "diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to)
	for record := range slices.Chunk(gitcmd.Split(out, "\x00"), 2) {
		// The record is ":OLDMODE NEWMODE OLDID NEWID STATUS", then the path.
		fields, entry := strings.Fields(record[0]), repo.Entry{Path: record[1]}
		if fields[3] != w.Format.ZeroID() {
			entry.Mode, entry.ID = fields[1], fields[3]
		}
		differing[entry.Path] = entry
	}
	return differing, err
}

func entryIn(index repo.Index, name string) repo.Entry {
	if found := index.At(name); len(found) > 0 {
		return repo.Entry{Path: name, Mode: found[0].Mode, ID: found[0].ID}
	}
	return repo.Entry{Path: name}
}

// entry returns what a tree has at a path.
func (w *workTree) entry(tree entries, name string) repo.Entry {
	if entry, differs := tree[name]; differs {
		return entry
	}
	return entryIn(w.Index(), name)
}

func (w *workTree) indexed(name string) repo.Entry { return entryIn(w.currentIndex(), name) }

// change is a path at which the work differs from the reference or from HEAD.
type change struct {
	tree *workTree
	// path is in the workspace; the entries have it in the work tree.
	path     string
	old, new repo.Entry
	// oldTree is the commit or tree that old is from.
	oldTree string
	// renamedFrom and renamedTo are the other end of a rename.
	renamedFrom, renamedTo *change
}

// changes compares the work with the reference or, with uncommitted set, with HEAD. It sorts by path.
func (rv *review) changes(uncommitted bool) (changes []*change) {
	for _, w := range rv.trees {
		against, name := w.inReference, w.reference
		if uncommitted {
			against, name = w.inHead, w.headOrBase()
		}
		for _, file := range distinct(slices.AppendSeq(slices.Collect(maps.Keys(against)), maps.Keys(w.inWork))) {
			if old, now := w.entry(against, file), w.entry(w.inWork, file); old != now {
				changes = append(changes, &change{tree: w, path: path.Join(w.Dir, file), old: old, new: now, oldTree: name})
			}
		}
	}
	slices.SortFunc(changes, func(a, b *change) int { return strings.Compare(a.path, b.path) })
	pairRenames(changes)
	return changes
}

// pairRenames joins a new file with the deleted one that it was moved from, or that has its content.
func pairRenames(changes []*change) {
	byPath, byContent := map[string]*change{}, map[string]*change{}
	for _, c := range changes {
		if c.new.ID == "" {
			byPath[c.path] = c
			byContent[c.old.ID] = cmp.Or(byContent[c.old.ID], c)
		}
	}
	for _, c := range changes {
		if c.old.ID != "" {
			continue
		}
		from := byPath[c.tree.files[c.new.Path].Origin]
		if from == nil && c.new.ID != c.tree.Format.EmptyID("blob") {
			from = byContent[c.new.ID]
		}
		if from != nil && from.renamedTo == nil && from.tree == c.tree && kindOf(from.old) == kindOf(c.new) {
			c.renamedFrom, from.renamedTo = from, c
		}
	}
}

// kindOf tells files, links and submodules apart.
func kindOf(entry repo.Entry) string { return entry.Mode[:min(len(entry.Mode), 2)] }

func (c *change) isUncommitted() bool { return c.tree.entry(c.tree.inHead, c.new.Path) != c.new }

// hasCommitsToLand reports whether the session's branch is not where it left the real one.
func (rv *review) hasCommitsToLand() bool {
	return rv.tip != "" && (rv.tip != cmp.Or(rv.expected, rv.fork) || rv.replacesOthers)
}
