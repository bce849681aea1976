package overlaystore

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"stagefs/overlaystore/internal/relpath"
)

// class says when a commit applies an item.
type class uint8

const (
	plain    class = iota
	ignored        // when it is named, or ignored files are asked for
	guarded        // when it is named
	gitState       // never as a file: a full commit imports what it means
)

const settingsFile = ".stagefs.toml"

// Up to this many paths, one question to git costs less than first asking about directories.
const fewPaths = 2000

func (sv *survey) classify(ctx context.Context) error {
	dirs := relpath.Set{relpath.Top: true}
	var candidates []*item
	for _, it := range sv.items {
		if it.class = sv.role(it); it.class == plain && !it.Inert() {
			candidates = append(candidates, it)
			if dirs.AddAbove(it.Path); it.IsDir() {
				dirs[it.Path] = true
			}
		}
	}
	var questions []string
	for dir := range dirs {
		if dir != relpath.Top {
			questions = append(questions, dir+"/")
		}
	}
	answers := relpath.Set{}
	if len(candidates) > fewPaths {
		if err := sv.session.askIgnored(ctx, questions, answers); err != nil {
			return err
		}
		sv.noteIgnoredDirs(answers)
		questions = nil
	}
	for _, it := range candidates {
		if !it.IsDir() && !sv.ignoredDirs.Covers(relpath.Dir(it.Path)) {
			questions = append(questions, it.Path)
		}
	}
	if err := sv.session.askIgnored(ctx, questions, answers); err != nil {
		return err
	}
	sv.noteIgnoredDirs(answers)
	for _, it := range candidates {
		for above := range relpath.Upward(it.Path) {
			if sv.ignoredDirs[above] {
				it.fold = above
			}
		}
		if it.fold != "" || answers[it.Path] {
			it.class = ignored
		}
	}
	sv.compare()
	sv.spreadClasses()
	return nil
}

func (sv *survey) noteIgnoredDirs(answers relpath.Set) {
	for path := range answers {
		if dir, isDir := strings.CutSuffix(path, "/"); isDir {
			sv.ignoredDirs[dir] = true
		}
	}
}

// askIgnored adds to answers those of the paths that git ignores. What a new repository has in its
// .git goes with the repository, whatever its name.
func (s *Session) askIgnored(ctx context.Context, paths []string, answers relpath.Set) error {
	paths = slices.DeleteFunc(paths, relpath.InGit)
	if len(paths) == 0 {
		return nil
	}
	verdicts, err := s.store.git.Ignored(ctx, s.Tree(), paths)
	for i, isIgnored := range verdicts {
		if isIgnored {
			answers[paths[i]] = true
		}
	}
	return err
}

func (sv *survey) role(it *item) class {
	path := it.Real
	if path == "" && relpath.InGit(it.Path) {
		// It is in a real repository only if the .git above it is real.
		mapping := sv.mapping()
		for above := range relpath.Above(it.Path) {
			if below, _ := relpath.Below(above, it.Path); relpath.InGit(above) && mapping.RealDir(above) != "" {
				path = relpath.Join(mapping.RealDir(above), below)
				break
			}
		}
	}
	if path == settingsFile {
		return guarded
	}
	if !relpath.InGit(path) {
		return plain
	}
	// A repository whose whole directory is deleted goes along with it, as ignored files do.
	for above := range relpath.Upward(path) {
		if dir, name := relpath.Split(above); name == ".git" && sv.byReal[dir].removesDir() {
			it.fold = sv.byReal[dir].Path + "/.git"
			return ignored
		}
	}
	switch sv.session.store.git.Role(path) {
	case RoleState:
		return gitState
	case RoleGuarded:
		return guarded
	default:
		return plain
	}
}

// removesDir reports whether the item takes a real directory away with all in it. it may be nil.
func (it *item) removesDir() bool {
	return it != nil && it.Old() != nil && it.Base.IsDir() && (it.Node == nil || !it.Node.IsDir() || it.Moved())
}

// spreadClasses settles what one item's class means for others.
func (sv *survey) spreadClasses() {
	// A rename is ignored only if both of its names are.
	for _, it := range sv.items {
		other := cmp.Or(it.partner, it.tied)
		if other != nil && it.class == plain && other.class == ignored {
			other.class, other.fold = plain, ""
		} else if other != nil && it.class == ignored && other.class == plain {
			it.class, it.fold = plain, ""
		}
	}
	// git does not see a new directory that has only ignored files in it.
	hasIgnored, hasOther := relpath.Set{}, relpath.Set{}
	for _, it := range slices.Backward(sv.items) {
		if it.kind == Added && it.class == plain && hasIgnored[it.Path] && !hasOther[it.Path] {
			it.class = ignored
		}
		if it.kind != "" && it.class == ignored {
			hasIgnored[relpath.Dir(it.Path)] = true
		} else if it.kind != "" {
			hasOther[relpath.Dir(it.Path)] = true
		}
	}
}

func (sv *survey) gitState() GitState {
	s := sv.session
	state := GitState{
		Session: s.name, Positions: maps.Clone(s.view.State().Positions),
		View: &unmovedTree{Tree: s.Tree(), mapping: sv.layer.Mapping()}, Base: newPinnedTree(s.store, sv.layer),
	}
	for _, it := range sv.items {
		switch {
		case it.kind == "" || it.Real == "" || it.class == ignored || it.IsDir() && it.kind != TypeChange:
		case it.class == gitState && !slices.Contains(sv.git.Absorbed, it.Real):
			state.Staged = append(state.Staged, it.Real)
		default:
			state.Changed = append(state.Changed, it.Real)
		}
	}
	slices.Sort(state.Staged)
	slices.Sort(state.Changed)
	return state
}

func (sv *survey) inspectGit(ctx context.Context) (err error) {
	if sv.git, err = sv.session.store.git.Inspect(ctx, sv.gitState()); err != nil {
		return err
	}
	for _, path := range sv.git.Absorbed {
		if it := sv.byReal[path]; it != nil {
			it.class = gitState
		}
	}
	return nil
}
