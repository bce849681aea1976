// Package landing works out what a session did to a real repository, and plans how it arrives.
//
// A survey reads three sides of one repository: the view, the base (refs, HEADs and indexes as they
// were pinned) and the real one. The session's work is the difference between view and base. Inspect
// reports on it; Prepare imports its objects and decides, ref by ref, whether it moves the real
// repository or is kept under refs/stagefs/SESSION/. Package intent then makes the moves.
//
// After a commit the store drops the session's git state. So whatever Prepare neither moves nor
// keeps is gone, except that its objects remain until git prunes them.
package landing

import (
	"context"
	"errors"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/intent"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// survey is one repository with all its work trees.
type survey struct {
	workspace repo.Workspace
	indexes   *repo.Indexes
	state     overlaystore.GitState
	real      repo.Repository
	// dir is the common git directory in the workspace; staged is relative to it.
	dir    string
	staged []string

	config     repo.Config
	format     repo.Format
	view, base side
	realRefs   repo.Refs
	// worktrees has the real work trees, the main one first. made has those of the session alone.
	worktrees, made              []*worktree
	removed, holdsSessionObjects bool
	// takenBack indexes state.TakenBack by path.
	takenBack map[string][]overlaystore.TakenBack
}

// side is the view or the base. Its shadow starts with a copy of its refs, and no objects.
type side struct {
	dir    repo.Dir
	shadow *repo.Shadow
	refs   repo.Refs
}

type worktree struct {
	repo.Repository
	// dir is the work tree in the workspace; empty if there is none, or it is foreign.
	dir string
	// foreign work trees lie outside the workspace, so a commit does not bring their files along.
	foreign bool
	// leaving says that the session has removed it, and that the commit does so too.
	leaving bool
	// inCommon is the git directory, relative to the common one.
	inCommon         string
	view, base, real repo.Head
	// begun is an operation that the session left unfinished; busy is one of the owner's.
	begun, busy repo.Operation
	// autostash is the commit in which a merge of the session's put changes aside.
	autostash string
	// index takes the base's index to the view's.
	index []intent.IndexChange
}

// groupStaged sorts the staged paths by the common git directory that they belong to.
func groupStaged(workspace repo.Workspace, staged []string) map[string][]string {
	groups := map[string][]string{}
	owners := map[string]string{}
	for _, file := range staged {
		owner, known := owners[path.Dir(file)]
		if !known {
			if place, ok := workspace.Locate(file); ok {
				owner, _ = workspace.Rel(place.Repository.CommonDir)
			}
			owners[path.Dir(file)] = owner
		}
		if rel, below := repo.Below(owner, file); below {
			groups[owner] = append(groups[owner], rel)
		}
	}
	return groups
}

// withSurvey surveys the repository whose common git directory is dir, and calls use.
func withSurvey(ctx context.Context, indexes *repo.Indexes, state overlaystore.GitState, dir string, staged []string, use func(*survey) error) error {
	commonDir := indexes.Workspace.Abs(dir)
	s := &survey{
		workspace: indexes.Workspace, indexes: indexes, state: state, dir: dir, staged: staged,
		real: repo.Repository{GitDir: commonDir, CommonDir: commonDir},
		view: side{dir: repo.Dir{Tree: state.View, Path: dir}},
		base: side{dir: repo.Dir{Tree: state.Base, Path: dir}},
	}
	var err error
	if s.config, err = repo.ReadConfig(ctx, repo.Disk(commonDir)); err != nil {
		return err
	}
	s.format = s.config.Format()
	if s.removed = !s.view.dir.Has("HEAD"); s.removed {
		s.view.dir, s.staged = s.base.dir, nil
	}
	for _, side := range []*side{&s.view, &s.base} {
		// Either side may have changed its ref format.
		if side.shadow, err = s.workspace.NewShadow(repo.Format{SHA256: s.format.SHA256, Reftable: repo.HasReftable(side.dir)}); err != nil {
			return err
		}
		defer side.shadow.Remove()
		if err := side.dir.Copy(side.shadow.Dir, "refs", "packed-refs", "reftable", "logs/refs/stash"); err != nil {
			return err
		}
		if side.refs, err = repo.ReadRefs(ctx, side.shadow.Git); err != nil {
			return err
		}
	}
	if s.realRefs, err = repo.ReadRefs(ctx, s.real.Git()); err != nil {
		return err
	}
	for _, repository := range repo.Worktrees(commonDir) {
		if err := s.addWorktree(ctx, repository); err != nil {
			return err
		}
	}
	if err := s.addMadeWorktrees(ctx); err != nil {
		return err
	}
	// A commit that is shallow on either side may lack its parents.
	boundaries, err := shallowCommits(s.view.dir, repo.Disk(commonDir))
	if err == nil && boundaries != nil {
		err = os.WriteFile(filepath.Join(s.view.shadow.Dir, "shallow"), []byte(gitcmd.Join(boundaries, "\n")), 0o600)
	}
	if err != nil {
		return err
	}
	return use(s)
}

// git sees the view's refs and the real objects, and after copyObjects the session's too.
func (s *survey) git() gitcmd.Git { return s.view.shadow.Borrowing(s.real.CommonDir) }

func (s *survey) addWorktree(ctx context.Context, repository repo.Repository) error {
	w := &worktree{Repository: repository}
	w.inCommon, _ = repo.Workspace{Root: w.CommonDir}.Rel(w.GitDir)
	if w.inCommon == "." {
		if configured := s.config.Get("core.worktree"); configured != "" {
			w.WorkTree = repo.Resolve(w.GitDir, configured)
		} else if filepath.Base(w.GitDir) == ".git" {
			w.WorkTree = filepath.Dir(w.GitDir)
		}
	}
	if dir, inside := s.workspace.HoldsWorkTree(w.WorkTree); inside {
		w.dir = dir
	} else {
		w.foreign = w.WorkTree != ""
	}
	var err error
	if w.real, err = repo.ReadHead(ctx, repo.Disk(w.GitDir), w.Git(), s.realRefs); err != nil {
		return err
	}
	if w.busy, err = repo.Unfinished(ctx, repo.Disk(w.GitDir), w.Git()); err != nil {
		return err
	}
	s.worktrees = append(s.worktrees, w)

	w.base, w.view = w.real, w.real
	if !s.base.dir.Sub(w.inCommon).Has("HEAD") {
		return nil
	}
	if w.base, err = s.base.head(ctx, w); err != nil {
		return err
	}
	w.view = w.base
	inView := s.view.dir.Sub(w.inCommon)
	if !inView.Has("HEAD") {
		w.leaving = slices.Contains(s.state.Landing, path.Join(s.dir, w.inCommon, "gitdir"))
		return nil
	}
	// For a damaged HEAD, git would answer with the shadow's own.
	if repo.HeadIsWellFormed(inView) {
		if w.view, err = s.view.head(ctx, w); err != nil {
			return err
		}
		if err := s.readUnfinished(ctx, w); err != nil {
			return err
		}
	}
	if s.touched(path.Join(w.inCommon, "index")) {
		w.index, err = s.indexChanges(ctx, w)
	}
	return err
}

// addMadeWorktrees adds the linked worktrees that only the view has.
func (s *survey) addMadeWorktrees(ctx context.Context) error {
	names, err := s.view.dir.Sub("worktrees").Names()
	if err != nil {
		return err
	}
	for _, name := range names {
		w := &worktree{inCommon: path.Join("worktrees", name)}
		gitDir := s.view.dir.Sub(w.inCommon)
		if repo.Disk(s.real.CommonDir).Sub(w.inCommon).Has("HEAD") || !repo.HeadIsWellFormed(gitDir) {
			continue
		}
		if gitFile, ok := gitDir.Pointer("gitdir", ""); ok {
			if dir, inside := s.workspace.Rel(filepath.Dir(repo.Resolve(s.workspace.Abs(gitDir.Path), gitFile))); inside {
				w.dir = dir
			}
		}
		if w.view, err = s.view.head(ctx, w); err != nil {
			return err
		}
		s.made = append(s.made, w)
	}
	return nil
}

// readUnfinished finds what the session began in a work tree and did not finish.
func (s *survey) readUnfinished(ctx context.Context, w *worktree) error {
	operation, err := repo.Unfinished(ctx, s.view.dir.Sub(w.inCommon), s.view.gitIn(w))
	if err != nil {
		return err
	}
	// A pseudo-ref in a reftable has no file of its own to tell whose it is.
	sessionsOwn := func(name string) (string, error) {
		inView, err := repo.ReadPseudoRef(ctx, s.view.dir.Sub(w.inCommon), s.view.gitIn(w), name)
		if inView == "" || err != nil || !repo.HasReftable(s.view.dir) && !s.touched(path.Join(w.inCommon, name)) {
			return "", err
		}
		if inBase, err := repo.ReadPseudoRef(ctx, s.base.dir.Sub(w.inCommon), s.base.gitIn(w), name); inBase == inView || err != nil {
			return "", err
		}
		return inView, nil
	}
	if operation.Name != "" {
		marker, err := sessionsOwn(operation.Marker)
		if err != nil {
			return err
		}
		if marker != "" || s.touched(path.Join(w.inCommon, operation.Marker)) {
			w.begun = operation
		}
	}
	w.autostash, err = sessionsOwn("MERGE_AUTOSTASH")
	return err
}

// gitIn sees the refs of one work tree, once head has been called for it.
func (d side) gitIn(w *worktree) gitcmd.Git {
	if w.inCommon != "." && repo.HasReftable(d.dir.Sub(w.inCommon)) {
		return d.shadow.Git.WithEnv("GIT_DIR=" + filepath.Join(d.shadow.Dir, w.inCommon))
	}
	return d.shadow.Git
}

func (d side) head(ctx context.Context, w *worktree) (repo.Head, error) {
	gitDir := d.dir.Sub(w.inCommon)
	if w.inCommon != "." && repo.HasReftable(gitDir) {
		linked := filepath.Join(d.shadow.Dir, w.inCommon)
		err := errors.Join(gitDir.Copy(linked, "HEAD", "reftable"), repo.WriteFile(filepath.Join(linked, "commondir"), strings.NewReader("../.."), 0o600))
		if err != nil {
			return repo.Head{}, err
		}
	}
	return repo.ReadHead(ctx, gitDir, d.gitIn(w), d.refs)
}

// inView is the top of the view.
func (s *survey) inView() repo.Dir { return repo.Dir{Tree: s.state.View, Path: "."} }

// shows reports whether the pending diff has a path.
func (s *survey) shows(name string) bool {
	if s.state.Shows != nil {
		return s.state.Shows(name)
	}
	_, changed := slices.BinarySearch(s.state.Changed, name)
	return changed
}

// migrated reports whether the session has changed the ref format.
func (s *survey) migrated() bool { return repo.HasReftable(s.view.dir) != repo.HasReftable(s.base.dir) }

// touched reports whether the session changed a file of the git directory, or anything below it.
func (s *survey) touched(name string) bool {
	return slices.ContainsFunc(s.staged, func(file string) bool { return file == name || strings.HasPrefix(file, name+"/") })
}

func (s *survey) readIndex(ctx context.Context, commonDir repo.Dir, w *worktree) (repo.Index, error) {
	return s.indexes.Of(ctx, commonDir.Sub(w.inCommon), s.format)
}

func (s *survey) indexChanges(ctx context.Context, w *worktree) ([]intent.IndexChange, error) {
	before, err := s.readIndex(ctx, s.base.dir, w)
	if err != nil {
		return nil, err
	}
	after, err := s.readIndex(ctx, s.view.dir, w)
	if err != nil {
		return nil, err
	}
	// Of a sparse index, only the directories that differ need their files listed.
	differs := func(other repo.Index) func(repo.Entry) bool {
		return func(dir repo.Entry) bool { return !slices.Equal(other.At(dir.Path), []repo.Entry{dir}) }
	}
	inBefore, inAfter := differs(after), differs(before)
	if slices.ContainsFunc(after, func(entry repo.Entry) bool { return entry.Mode == repo.ModeDir && inAfter(entry) }) {
		if err := s.copyObjects(); err != nil {
			return nil, err
		}
	}
	if before, err = before.Expand(ctx, s.git(), inBefore); err != nil {
		return nil, err
	}
	if after, err = after.Expand(ctx, s.git(), inAfter); err != nil {
		return nil, err
	}
	paths := map[string]bool{}
	for _, index := range []repo.Index{before, after} {
		for _, entry := range index {
			if !slices.Equal(before.At(entry.Path), after.At(entry.Path)) {
				paths[entry.Path] = true
			}
		}
	}
	var changes []intent.IndexChange
	for _, changed := range slices.Sorted(maps.Keys(paths)) {
		name := intent.Bytes(changed)
		changes = append(changes, intent.IndexChange{Path: name, Old: intent.Entries(before, name), New: intent.Entries(after, name)})
	}
	return changes, nil
}

// changedRefs returns the refs that the session created, moved or deleted, sorted. The stash and
// the refs of an unfinished operation are not among them.
func (s *survey) changedRefs() []string {
	all := maps.Clone(s.view.refs)
	maps.Copy(all, s.base.refs)
	maps.DeleteFunc(all, func(name, _ string) bool {
		return s.view.refs[name] == s.base.refs[name] || name == stashRef ||
			strings.HasPrefix(name, "refs/bisect/") || strings.HasPrefix(name, "refs/rewritten/")
	})
	return slices.Sorted(maps.Keys(all))
}

// commitsBetween lists the commits that tips reach and known does not.
func (s *survey) commitsBetween(ctx context.Context, tips, known []string, options ...string) ([]string, error) {
	input := gitcmd.Join(tips, "\n")
	if len(known) > 0 {
		input += "^" + strings.Join(known, "\n^") + "\n"
	}
	out, err := s.git().Output(ctx, input, slices.Concat([]string{"rev-list", "--ignore-missing"}, options, []string{"--stdin"})...)
	return gitcmd.Split(out, "\n"), err
}
