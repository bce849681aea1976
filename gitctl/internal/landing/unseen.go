package landing

import (
	"context"
	"maps"
	"slices"

	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// unseenFinder explains the changes of one line of history that the pending diff does not show.
type unseenFinder struct {
	*survey
	line *line
	net  map[string]treeChange
	// sinceRealHead is how the line's tip differs from the real HEAD.
	sinceRealHead map[string]treeChange
}

// addUnseen adds a line's unseen paths to the arrivals, whose TakenBack is complete.
func (s *survey) addUnseen(ctx context.Context, to *overlaystore.Arrivals, h *newHistory, l *line, net map[string]treeChange) (err error) {
	f := unseenFinder{survey: s, line: l, net: net}
	if f.sinceRealHead, err = s.treeChanges(ctx, l.dir, l.listedIn.real.Commit, l.tip); err != nil {
		return err
	}
	first := map[string]treeChange{}
	for _, commit := range h.commits {
		if commit.line == l {
			for _, change := range commit.changes {
				first[change.path] = change
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(first)) {
		at := func(failure overlaystore.Failure) bool { return failure.Path == name }
		if slices.ContainsFunc(to.Unseen, at) || slices.ContainsFunc(to.TakenBack, at) {
			continue
		}
		shown := l.checkedOut && s.shows(name)
		if len(to.Unseen) == mostPaths {
			if !shown {
				to.UnseenCount++
			}
			continue
		}
		explain := f.whyUnseen
		if shown {
			explain = f.whatElseIsIn
		}
		reason, err := explain(ctx, first[name])
		if err != nil {
			return err
		}
		if reason != "" {
			to.Unseen, to.UnseenCount = append(to.Unseen, overlaystore.Failure{Path: name, Reason: reason}), to.UnseenCount+1
		}
	}
	return nil
}

// whyUnseen is given the first change that the line makes to a path. It returns "" if the real HEAD
// has that path as the line does.
func (f unseenFinder) whyUnseen(ctx context.Context, first treeChange) (string, error) {
	net, differs := f.net[first.path]
	switch {
	case !differs && first.before.ID == "":
		return "added and removed again", nil
	case !differs:
		return "changed and changed back again", nil
	case f.sinceRealHead[first.path].path == "":
		return "", nil
	case net.after.Mode == repo.ModeSubmodule || net.before.Mode == repo.ModeSubmodule:
		return "a submodule that is set to another commit", nil
	}
	if slices.ContainsFunc(f.made, func(w *worktree) bool { return w.dir == f.line.dir }) {
		return "only on " + f.line.title() + ", in a new worktree", nil
	}
	// The owner may have edited the file again since it was committed.
	inReal := f.realContent(first.path)
	untouched, err := f.matches(ctx, inReal, net.before)
	if err != nil {
		return "", err
	}
	committed, err := f.matches(ctx, inReal, net.after)
	switch {
	case err != nil:
		return "", err
	case committed, f.line.checkedOut && !untouched:
		return "your uncommitted work in the real tree", nil
	case !f.line.checkedOut:
		return "only on " + f.line.title() + ", which the session has not checked out", nil
	}
	return "committed, but the session's file does not have the change", nil
}

// whatElseIsIn looks at a path that the pending diff does show. The diff starts from the real file,
// so it leaves out the owner's uncommitted edits, which the commits may hold as well.
func (f unseenFinder) whatElseIsIn(ctx context.Context, first treeChange) (string, error) {
	net, differs := f.net[first.path]
	inHead, inReal := f.sinceRealHead[first.path], f.realContent(first.path)
	if !differs || inHead.path == "" || inReal.text == nil || net.after.ID == "" {
		return "", nil
	}
	if clean, err := f.matches(ctx, inReal, inHead.before); clean || err != nil {
		return "", err
	}
	if inHead.before.ID == "" {
		return "your untracked file, with the session's edits", nil
	}
	head, err := f.entryContent(ctx, inHead.before)
	if err != nil || head.text == nil {
		return "", err
	}
	committed, err := f.entryContent(ctx, net.after)
	if err != nil {
		return "", err
	}
	hunks, err := f.hunksFrom(ctx, head, inReal, committed)
	if err == nil && slices.ContainsFunc(hunks[0], func(owners hunk) bool { return owners.within(hunks[1]) }) {
		return "your uncommitted edits, beside the session's", nil
	}
	return "", err
}

// realContent takes a real file that cannot be read for none, since that must not stop status.
func (f unseenFinder) realContent(name string) content {
	inReal, _ := f.fileContent(repo.Disk(f.workspace.Root), name)
	return inReal
}
