package landing

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// Line is the commits of one branch that a real repository lacks, where the caller has worked out
// which they are. A branch session has such a line in place of a pinned base.
type Line struct {
	Workspace repo.Workspace
	Real      repo.Repository
	Format    repo.Format
	// GitDir is the view's. Staged has the session's files in it, and Objects copies of its objects.
	GitDir  repo.Dir
	Staged  []string
	Objects *repo.Shadow
	// The line is what Tip reaches and Known does not.
	Ref, Tip string
	Known    []string
}

// IsObjectFile reports whether a file of a git directory is a loose object, a pack or its index.
func IsObjectFile(name string) bool {
	return looseObject.MatchString(name) || packFile.MatchString(name)
}

func (l Line) survey() *survey {
	known := repo.Refs{}
	for i, id := range l.Known {
		known["known/"+strconv.Itoa(i)] = id
	}
	main := &worktree{Repository: l.Real, dir: ".", inCommon: ".", view: repo.Head{Ref: l.Ref, Commit: l.Tip}}
	return &survey{
		workspace: l.Workspace, real: l.Real, format: l.Format, staged: l.Staged, worktrees: []*worktree{main}, holdsSessionObjects: true,
		view: side{dir: l.GitDir, shadow: l.Objects, refs: repo.Refs{l.Ref: l.Tip}}, base: side{refs: known},
	}
}

// Arrivals lists the commits. whyUnseen is asked about each path that they change, and told whether
// the first change adds it; it returns "" if the pending diff has the path.
func (l Line) Arrivals(ctx context.Context, whyUnseen func(name string, isAdded bool) string) (overlaystore.Arrivals, error) {
	s, arrivals := l.survey(), overlaystore.Arrivals{Repository: "."}
	h, err := s.readNewHistory(ctx)
	if err != nil {
		return arrivals, err
	}
	examined := h.commits[:min(len(h.commits), mostExamined)]
	if err := s.describeCommits(ctx, examined); err != nil {
		return arrivals, err
	}
	arrivals.NewCommits = len(h.commits)
	first := map[string]treeChange{}
	for i, commit := range examined {
		for _, change := range commit.changes {
			first[change.path] = change
		}
		if i < mostCommits {
			arrivals.Commits = append(arrivals.Commits, commit.describe())
		}
	}
	for _, name := range slices.Sorted(maps.Keys(first)) {
		if reason := whyUnseen(name, first[name].before.ID == ""); reason != "" {
			if arrivals.UnseenCount++; len(arrivals.Unseen) < mostPaths {
				arrivals.Unseen = append(arrivals.Unseen, overlaystore.Failure{Path: name, Reason: reason})
			}
		}
	}
	return arrivals, nil
}

// Patches is the package's Patches for the line.
func (l Line) Patches(ctx context.Context, request PatchRequest, emit func(CommitPatch) error) error {
	return l.survey().patches(ctx, request, emit)
}

// Import adds the session's objects to the real repository.
func (l Line) Import(ctx context.Context) error {
	s := l.survey()
	var err error
	if s.base.shadow, err = l.Workspace.NewShadow(repo.Format{SHA256: l.Format.SHA256}); err != nil {
		return err
	}
	defer s.base.shadow.Remove()
	return cmp.Or(s.importObjects(ctx), errors.Join(s.importShallow(ctx), s.importLFS()))
}
