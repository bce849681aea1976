package plan

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/relpath"
)

// Class says when a commit applies an item.
type Class uint8

// The classes.
const (
	Plain    Class = iota
	Ignored        // when it is named, or ignored files are asked for
	Guarded        // when it is named
	GitState       // never as a file: a full commit imports what it means
)

// Rules is what version control says about the paths of one view.
type Rules interface {
	// Ignored answers for each path. A directory's path ends in a slash.
	Ignored(ctx context.Context, paths []string) ([]bool, error)
	// UntrackedHooks answers, in the same way, which paths decide what hooks run and are not tracked.
	UntrackedHooks(ctx context.Context, paths []string) ([]bool, error)
	// ClassInGit gives the class of a real path that has a ".git" component.
	ClassInGit(path string) Class
}

const settingsFile = ".stagefs.toml"

// Up to this many paths, one question to git costs less than first asking about directories.
const fewPaths = 2000

// Classify gives each item its class.
func (sv *Survey) Classify(ctx context.Context, rules Rules) error {
	sv.ClassifyByRole(rules)
	candidates := slices.DeleteFunc(slices.Clone(sv.Items), func(it *Item) bool { return it.Class != Plain || it.Inert() })
	ignoredDirs, ignoredFiles, err := findIgnored(ctx, rules, candidates)
	if err != nil {
		return err
	}
	for _, it := range candidates {
		it.IgnoredTree = sv.ignoredTreeOf(it, ignoredDirs)
		if it.IgnoredTree != "" || ignoredFiles[it.Path] {
			it.Class = Ignored
		}
	}
	err = sv.guardHooks(ctx, rules, candidates)
	sv.Reassess()
	return err
}

// ignoredTreeOf returns the outermost ignored directory around an item, or "". Within one repository
// all below an ignored directory is ignored, so one that is not belongs to another repository, which
// has rules of its own. Only if that repository is deleted whole does it go with the ignored tree.
func (sv *Survey) ignoredTreeOf(it *Item, ignoredDirs relpath.Set) (tree string) {
	if len(ignoredDirs) == 0 {
		return ""
	}
	var topOfInner string
	inGit := true
	for above := range relpath.Upward(it.Path) {
		inGit = inGit && relpath.InGit(above)
		switch {
		case ignoredDirs[above] && (topOfInner == "" || sv.ByPath[topOfInner].RemovesDir()):
			tree, topOfInner = above, ""
		case ignoredDirs[above]:
			return tree
		case !inGit && (above != it.Path || it.IsDir()):
			topOfInner = above
		}
	}
	return tree
}

// Reclassify gives a class to what lies at and below a path in a .git. The directory that holds it
// follows, where it would otherwise land empty, or take it along.
func (sv *Survey) Reclassify(path string, class Class) {
	for _, it := range sv.Below(path) {
		it.Class, it.IgnoredTree = class, ""
		if class == Ignored {
			it.IgnoredTree = path
		}
	}
	dir := sv.ByPath[relpath.Dir(path)]
	if class == Plain || dir == nil || dir.Class != Plain || dir.Kind == "" || !relpath.InGit(dir.Path) {
		return
	}
	stillNeeded := slices.ContainsFunc(sv.Below(dir.Path), func(it *Item) bool { return it != dir && it.Class == Plain })
	if dir.RemovesDir() || !stillNeeded {
		dir.Class = class
	}
}

// findIgnored asks about the items and the directories above them.
func findIgnored(ctx context.Context, rules Rules, items []*Item) (ignoredDirs, ignoredFiles relpath.Set, err error) {
	dirs := relpath.Set{relpath.Top: true}
	for _, it := range items {
		dirs.AddAbove(it.Path)
		if it.IsDir() {
			dirs[it.Path] = true
		}
	}
	var questions []string
	for dir := range dirs {
		if dir != relpath.Top {
			questions = append(questions, dir+"/")
		}
	}
	ignoredDirs, ignoredFiles = relpath.Set{}, relpath.Set{}
	ask := func() error {
		answers, err := IgnoredAmong(ctx, rules, questions)
		for path := range answers {
			if dir, isDir := strings.CutSuffix(path, "/"); isDir {
				ignoredDirs[dir] = true
			} else {
				ignoredFiles[path] = true
			}
		}
		questions = nil
		return err
	}
	if len(items) > fewPaths {
		if err := ask(); err != nil {
			return nil, nil, err
		}
	}
	for _, it := range items {
		if !it.IsDir() && !ignoredDirs[relpath.Dir(it.Path)] {
			questions = append(questions, it.Path)
		}
	}
	return ignoredDirs, ignoredFiles, ask()
}

// IgnoredAmong returns those of the paths that git ignores. What a new repository has in its .git
// goes with the repository, whatever its name.
func IgnoredAmong(ctx context.Context, rules Rules, paths []string) (relpath.Set, error) {
	found := relpath.Set{}
	paths = slices.DeleteFunc(slices.Clone(paths), relpath.InGit)
	if len(paths) == 0 {
		return found, nil
	}
	verdicts, err := rules.Ignored(ctx, paths)
	for i, isIgnored := range verdicts {
		if isIgnored {
			found[paths[i]] = true
		}
	}
	return found, err
}

// ClassifyByRole tells settings and git's own files from the rest, and asks nothing about what is ignored.
func (sv *Survey) ClassifyByRole(rules Rules) {
	mapping := sv.Layer.Mapping()
	for _, it := range sv.Items {
		path := it.Real
		if path == "" && relpath.InGit(it.Path) {
			path = pathInRealRepository(mapping, it.Path)
		}
		switch {
		case path == settingsFile, relpath.Outside(path) && strings.HasSuffix(path, "/"+settingsFile):
			it.Class = Guarded
		case !relpath.InGit(path):
			it.Class = Plain
		default:
			// A repository whose whole directory is deleted goes along with it, as ignored files do.
			if workTree := sv.removedWorkTree(path); workTree != nil {
				it.Class, it.IgnoredTree = Ignored, workTree.Path+"/.git"
			} else {
				it.Class = rules.ClassInGit(path)
			}
		}
	}
}

// pathInRealRepository returns the real path that a new name in a .git would have; "" if that .git is new too.
func pathInRealRepository(mapping *layer.Mapping, path string) string {
	for above := range relpath.Above(path) {
		if realDir := mapping.RealDir(above); relpath.InGit(above) && realDir != "" {
			below, _ := relpath.Below(above, path)
			return relpath.Join(realDir, below)
		}
	}
	return ""
}

// removedWorkTree returns the item that removes the work tree whose .git has a real path, or nil.
func (sv *Survey) removedWorkTree(path string) *Item {
	for above := range relpath.Upward(path) {
		if dir, name := relpath.Split(above); name == ".git" && sv.ByReal[dir].RemovesDir() {
			return sv.ByReal[dir]
		}
	}
	return nil
}

// spreadClasses settles what one item's class means for others.
func (sv *Survey) spreadClasses() {
	// A rename is ignored only if both of its names are.
	for _, it := range sv.Items {
		other := cmp.Or(it.Partner, it.Tied)
		if other != nil && it.Class == Plain && other.Class == Ignored {
			other.Class, other.IgnoredTree = Plain, ""
		} else if other != nil && it.Class == Ignored && other.Class == Plain {
			it.Class, it.IgnoredTree = Plain, ""
		}
	}
	// git does not see a new directory that has only ignored files in it. One with only guarded files waits too.
	hasIgnored := dirsWhere(sv.Summaries, func(s *Summary) bool { return s.hasIgnored })
	hasOther := dirsWhere(sv.Summaries, func(s *Summary) bool { return s.hasUnignored })
	for _, it := range slices.Backward(sv.Items) {
		if it.Kind == Added && it.Class == Plain && hasIgnored[it.Path] && !hasOther[it.Path] {
			it.Class = Ignored
		}
		if it.Kind != "" && (it.Class == Ignored || it.Class == Guarded) {
			hasIgnored[relpath.Dir(it.Path)] = true
		} else if it.Kind != "" {
			hasOther[relpath.Dir(it.Path)] = true
		}
	}
}
