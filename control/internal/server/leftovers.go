package server

import (
	"context"
	"log/slog"
	"slices"
	"strings"

	"stagefs/control"
	"stagefs/control/internal/leftovers"
	"stagefs/overlaystore"
)

// noteLeftovers adds to a commit's result what its owner should know of the ignored changes that stay staged.
func noteLeftovers(ctx context.Context, session *overlaystore.Session, dryRun, checked bool, result *control.CommitResult) {
	commit := leftovers.Commit{
		Paths:   convert(result.CommittedPaths, func(path control.Path) string { return string(path) }),
		Checked: checked && len(result.CommittedPaths)+len(result.Notes)+len(result.Git) > 0, OnBranch: result.Branch != "",
	}
	if !commit.MayNeedNotes() {
		return
	}
	status, err := session.Status(ctx, false)
	if err != nil {
		slog.Warn("cannot look at the session after a commit", "error", err) // the commit stands
		return
	}
	var staged []string
	for _, change := range status.Changes {
		wouldLand := dryRun && takes(commit.Paths, change)
		if change.Ignored && !change.Guarded && !wouldLand {
			staged = append(staged, change.Path)
		}
	}
	result.Notes = append(result.Notes, commit.Notes(staged)...)
}

// takes reports whether the sorted paths of a dry run have a change, or a file of the tree that it stands for.
func takes(paths []string, change overlaystore.Change) bool {
	_, itself := slices.BinarySearch(paths, change.Path)
	below, _ := slices.BinarySearch(paths, change.Path+"/")
	return itself || below < len(paths) && strings.HasPrefix(paths[below], change.Path+"/")
}
