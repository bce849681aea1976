package landing

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"stagefs/gitctl/internal/intent"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// takenBackAt returns what the owner took back at a path, or at a directory above it.
func (s *survey) takenBackAt(name string) []overlaystore.TakenBack {
	if s.takenBack == nil {
		s.takenBack = map[string][]overlaystore.TakenBack{}
		for _, taken := range s.state.TakenBack {
			s.takenBack[taken.Path] = append(s.takenBack[taken.Path], taken)
		}
	}
	var found []overlaystore.TakenBack
	for above := name; above != "."; above = path.Dir(above) {
		for _, taken := range s.takenBack[above] {
			if taken.Dir == (above != name) {
				found = append(found, taken)
			}
		}
	}
	return found
}

// findTakenBack names the paths in which a line of history holds what the owner took back. An edit
// that a later commit reverses is not held. A new file is, since its content arrives all the same.
func (s *survey) findTakenBack(ctx context.Context, h *newHistory, l *line, net map[string]treeChange) ([]overlaystore.Failure, error) {
	if len(s.state.TakenBack) == 0 {
		return nil, nil
	}
	net, err := s.withMerged(ctx, h, l, net)
	if err != nil {
		return nil, err
	}
	oldNames, err := s.deletedVersions(net, h.commits)
	if err != nil {
		return nil, err
	}
	var found []overlaystore.Failure
	for _, name := range slices.Sorted(maps.Keys(net)) {
		held, err := s.holdsUnderEitherName(ctx, net[name], oldNames)
		if err != nil {
			return nil, err
		}
		if held {
			found = append(found, overlaystore.Failure{Path: name, Reason: "taken back, but committed on " + l.title()})
		}
		if len(found) == mostPaths {
			return found, nil
		}
	}
	for _, commit := range h.commits {
		for _, change := range commit.changes {
			addedAndRemoved := commit.line == l && change.before.ID == "" && net[change.path].path == ""
			if !addedAndRemoved || len(found) == mostPaths {
				continue
			}
			held, err := s.holdsTakenBack(ctx, change)
			if err != nil {
				return nil, err
			}
			if held {
				found = append(found, overlaystore.Failure{Path: change.path, Reason: fmt.Sprintf("taken back, but commit %s on %s has it", short(commit.id), l.title())})
			}
		}
	}
	return found, nil
}

// withMerged adds to a line's own changes those that it takes over from commits which the real
// repository has already, on another branch.
func (s *survey) withMerged(ctx context.Context, h *newHistory, l *line, net map[string]treeChange) (map[string]treeChange, error) {
	from := s.base.refs[l.ref]
	if from == "" && l.checkedOut && h.byID[l.tip] != nil {
		from = l.listedIn.base.Commit
	}
	if from == "" || l.branch() == "" || s.realRefs[l.ref] == l.tip {
		return net, nil
	}
	// The owner may have rewritten and pruned it.
	if gone, err := repo.Missing(ctx, s.git(), []string{from}); gone != nil || err != nil {
		return net, err
	}
	all, err := s.treeChanges(ctx, l.dir, from, l.tip)
	if err == nil {
		maps.Copy(all, net)
	}
	return all, err
}

// deletedVersions finds the deletions among the changes at whose path something was taken back, and
// maps the blobs that such a path has had to them. `git mv` carries one to another name, whatever
// the file holds by then.
func (s *survey) deletedVersions(changes map[string]treeChange, commits []*newCommit) (map[string]treeChange, error) {
	deleted, byBlob := map[string]treeChange{}, map[string]treeChange{}
	for name, change := range changes {
		if change.after.ID != "" {
			continue
		}
		for _, taken := range s.takenBackAt(name) {
			dropped, err := s.versionContent(taken.Dropped)
			if err != nil {
				return nil, err
			}
			if deleted[name] = change; dropped.text != nil {
				byBlob[s.format.ObjectID("blob", dropped.text)] = change
			}
		}
	}
	for _, commit := range commits {
		for _, change := range commit.changes {
			if deletion, found := deleted[change.path]; found && change.after.ID != "" {
				byBlob[change.after.ID] = deletion
			}
		}
	}
	return byBlob, nil
}

// holdsUnderEitherName is holdsTakenBack, which also follows a new file to its old name.
func (s *survey) holdsUnderEitherName(ctx context.Context, change treeChange, deletions map[string]treeChange) (bool, error) {
	held, err := s.holdsTakenBack(ctx, change)
	old, renamed := deletions[change.after.ID]
	if held || err != nil || !renamed || change.before.ID != "" {
		return held, err
	}
	change.before = old.before
	return s.holdsAny(ctx, change, s.takenBackAt(old.path))
}

// versions are the sides by which a committed change is judged.
type versions struct {
	// start and committed are the path before and after the commits; inView is its file now.
	start, committed, inView content
	// dropped and kept are its file before and after the owner took a change back.
	dropped, kept content
}

// holdsTakenBack reports whether a change has something that the owner took back, and that the view
// does not show again.
func (s *survey) holdsTakenBack(ctx context.Context, change treeChange) (bool, error) {
	was, is := change.before.Mode == repo.ModeSubmodule, change.after.Mode == repo.ModeSubmodule
	if was != is && s.inView().HasDir(change.path) != is && s.tookBackAround(change.path) {
		return true, nil
	}
	return s.holdsAny(ctx, change, s.takenBackAt(change.path))
}

// tookBackAround reports whether the owner took back anything in a directory, or a move of it.
func (s *survey) tookBackAround(dir string) bool {
	return s.takenBackAt(dir) != nil || slices.ContainsFunc(s.state.TakenBack, func(taken overlaystore.TakenBack) bool {
		return strings.HasPrefix(taken.Path+"/", dir+"/")
	})
}

func (s *survey) holdsAny(ctx context.Context, change treeChange, all []overlaystore.TakenBack) (held bool, err error) {
	if all == nil || change.after.Mode == repo.ModeSubmodule {
		return false, nil
	}
	var v versions
	if v.inView, err = s.fileContent(s.inView(), change.path); err != nil {
		return false, err
	}
	if v.start, err = s.entryContent(ctx, change.before); err != nil {
		return false, err
	}
	if v.committed, err = s.entryContent(ctx, change.after); err != nil {
		return false, err
	}
	for _, taken := range all {
		if v.dropped, err = s.versionContent(taken.Dropped); err != nil {
			return false, err
		}
		if v.kept, err = s.versionContent(taken.Kept); err != nil {
			return false, err
		}
		if held, err = s.holds(ctx, v, taken); held || err != nil {
			return held, err
		}
	}
	return false, nil
}

func (s *survey) holds(ctx context.Context, v versions, taken overlaystore.TakenBack) (bool, error) {
	sameMode := func(other content) bool { return other.executable == v.committed.executable }
	holdsMode := v.committed.exists && v.kept.exists && sameMode(v.dropped) && !sameMode(v.kept) && !sameMode(v.start) && !sameMode(v.inView)
	onlyLineEnds := v.dropped.equal(v.kept) && !v.dropped.identical(v.kept)
	switch {
	case taken.Dir:
		return v.committed.exists != v.start.exists && v.committed.exists != v.inView.exists, nil
	case holdsMode:
		return true, nil
	case v.committed.identical(v.start):
		return false, nil
	case onlyLineEnds:
		return v.committed.identical(v.dropped) && !v.committed.identical(v.inView), nil
	case v.committed.equal(v.inView), v.committed.equal(v.kept):
		return false, nil
	case v.committed.text == nil || v.kept.text == nil || v.dropped.text == nil:
		return v.committed.equal(v.dropped) || taken.Whole && !s.shows(taken.Path), nil
	}

	hunks, err := s.hunksFrom(ctx, v.kept, v.committed, v.dropped, v.start, v.inView)
	if err != nil {
		return false, err
	}
	committed, dropped, atStart, inView := hunks[0], hunks[1], hunks[2], hunks[3]
	return slices.ContainsFunc(committed, func(h hunk) bool {
		if slices.Contains(atStart, h) || slices.Contains(inView, h) {
			return false
		}
		// A commit may have an earlier form of the change, in lines that the owner wants left alone.
		leftAlone := taken.Whole || h.touches(dropped) && !h.touches(atStart)
		return slices.Contains(dropped, h) || leftAlone && !h.touches(inView)
	}), nil
}

// withoutTakenBack takes out of a work tree's index changes what the owner took back and the session
// had only added. The owner's next git commit would land it unseen.
func (p *planner) withoutTakenBack(ctx context.Context, w *worktree, changes []intent.IndexChange) ([]intent.IndexChange, error) {
	if len(p.state.TakenBack) == 0 {
		return changes, nil
	}
	committed, err := p.treeChanges(ctx, w.dir, w.base.Commit, w.view.Commit)
	if err != nil {
		return nil, err
	}
	single := func(entries []intent.Entry) repo.Entry {
		if len(entries) != 1 {
			return repo.Entry{}
		}
		return repo.Entry{Mode: entries[0].Mode, ID: entries[0].ID}
	}
	byPath := map[string]treeChange{}
	for _, change := range changes {
		name := path.Join(w.dir, string(change.Path))
		byPath[name] = treeChange{path: name, before: single(change.Old), after: single(change.New)}
	}
	oldNames, err := p.deletedVersions(byPath, nil)
	if err != nil {
		return nil, err
	}
	var kept []intent.IndexChange
	var leftOut []string
	for _, change := range changes {
		name, withoutAdd := path.Join(w.dir, string(change.Path)), change.Old
		if inHead, changed := committed[name]; changed && inHead.after.ID == "" {
			withoutAdd = nil
		} else if changed {
			withoutAdd = []intent.Entry{{Mode: inHead.after.Mode, ID: inHead.after.ID}}
		}
		held, err := p.holdsUnderEitherName(ctx, treeChange{path: name, before: single(withoutAdd), after: single(change.New)}, oldNames)
		if err != nil {
			return nil, err
		}
		if held {
			change.New, leftOut = withoutAdd, append(leftOut, string(change.Path))
		}
		kept = append(kept, change)
	}
	if leftOut != nil {
		p.note(w, "Left out of the index what was taken back: %s.", list(leftOut, printable))
	}
	return kept, nil
}
