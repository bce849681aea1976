package overlaystore

import (
	"cmp"
	"context"
	"slices"

	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/relpath"
)

// Baseline is a session's changes at one moment, against which later ones can be told apart. It
// lives in memory, and keeps no content.
type Baseline struct {
	then *survey
	// lastCommit is the newest in the session's history, if any.
	lastCommit *historyRecord
	// unlanded is the result of Pending in a branch session.
	unlanded int
}

// Progress is what has happened in a view since a Baseline.
type Progress struct {
	// Changes is sorted by path, and leaves out what git ignores. Only Path, Kind and Dir are set. A
	// rename is a deletion and an addition.
	Changes []Change
	// Git says that the session holds other commits, refs or index changes to import than it did.
	Git bool
}

// Baseline notes the session's changes as they are now.
func (s *Session) Baseline(ctx context.Context) (baseline Baseline, err error) {
	err = s.operate(ctx, func() error {
		baseline.lastCommit = s.newest(func(r *historyRecord) bool { return r.Kind == kindCommit })
		baseline.then, err = s.consistentSurvey(ctx, listed)
		if err == nil && s.branch != nil {
			var status Status
			status, err = baseline.then.branchStatus(ctx, false)
			baseline.unlanded = status.Summary().Changes
		}
		return err
	})
	return baseline, err
}

// Pending counts the changes that the session had, apart from what git ignores.
func (b Baseline) Pending() int {
	if b.then.session.branch != nil {
		return b.unlanded
	}
	return len(plan.List(slices.DeleteFunc(slices.Clone(b.then.Items), func(it *plan.Item) bool { return it.Class != plan.Plain }), true))
}

// Progress compares the session with the baseline.
func (b Baseline) Progress(ctx context.Context) (Progress, error) {
	later, err := b.then.session.Baseline(ctx)
	if err != nil {
		return Progress{}, err
	}
	then, now := b.then.work(), later.then.work()
	tree, earlier := viewTree{b.then.session.view}, b.then.Layer.Mapping()
	var changes []Change
	for path, it := range now {
		if old := then[path]; old == nil || !plan.SameFile(old.Node, it.Node) {
			wasReal := old == nil && it.Old() != nil && earlier.Real(path) == it.Real
			existed := wasReal || old != nil && old.Node != nil
			changes = append(changes, changeBetween(it, existed, it.Node != nil))
		}
	}
	for path, old := range then {
		if it := later.then.ByPath[path]; now[path] != nil || it != nil && it.Class == plan.Ignored || stillShows(ctx, tree, old) {
			continue
		}
		_, err := tree.Lstat(path)
		changes = append(changes, changeBetween(old, old.Node != nil, err == nil))
	}

	// A directory that comes or goes is left to what is in it, unless it took real files along.
	spokenFor := relpath.Set{}
	for _, change := range changes {
		spokenFor.AddAbove(change.Path)
	}
	changes = slices.DeleteFunc(changes, func(change Change) bool {
		it := cmp.Or(now[change.Path], then[change.Path])
		tookFilesAlong := it.Moved() || it.Vacated
		return change.Dir && change.Kind != Modified && spokenFor[change.Path] && !tookFilesAlong
	})
	slices.SortFunc(changes, func(a, b Change) int { return cmp.Compare(a.Path, b.Path) })
	digest := later.then.git.Digest
	imported := digest == "" && later.lastCommit != b.lastCommit
	return Progress{Changes: changes, Git: digest != b.then.git.Digest && !imported}, nil
}

// work returns the changes that git does not ignore, by path.
func (sv *survey) work() map[string]*plan.Item {
	items := map[string]*plan.Item{}
	for _, it := range sv.Items {
		if it.IsWork() && (!it.Buried || sv.ByPath[it.Path] == nil) {
			items[it.Path] = it
		}
	}
	return items
}

// stillShows tells a change that was committed meanwhile from one that was taken back.
func stillShows(ctx context.Context, tree viewTree, it *plan.Item) bool {
	info, err := tree.Lstat(it.Path)
	switch {
	case err != nil || it.Node == nil:
		return err != nil && it.Node == nil
	case uint32(info.Mode().Perm()) != it.Node.Mode&0o777 || info.IsDir() != it.Node.IsDir() || info.Mode().IsRegular() != it.Node.IsRegular():
		return false
	case !it.Node.IsRegular():
		target, _ := tree.Readlink(it.Path) // empty for what is not a link
		return target == it.Node.Target
	case info.Size() != it.Node.Size:
		return false
	}
	file, err := tree.OpenFile(it.Path)
	if err != nil {
		return false
	}
	defer file.Close()
	fingerprint, err := file.Fingerprint(ctx)
	return err == nil && fingerprint == it.Node.Body.String()
}

func changeBetween(it *plan.Item, existed, exists bool) Change {
	change := Change{Path: it.Path, Kind: Modified, Dir: it.IsDir()}
	if !exists {
		change.Kind = Deleted
	} else if !existed {
		change.Kind = Added
	}
	return change
}
