// Package overview sums up all the sessions of a workspace: once for session.list, or for as long as
// a client follows session.watch.
package overview

import (
	"maps"
	"slices"

	"stagefs/control"
)

// listedPaths is how many paths of a conflict or an overlap are named.
const listedPaths = 20

// Work is what looking at one session has found. Its Facts lack what is running, and the overlaps.
type Work struct {
	Facts control.SessionFacts
	// Digest is that of the status. While it stays the same, so do the lines.
	Digest string
	paths  []control.Path
}

// FromStatus counts what a status lists.
func FromStatus(status control.Status) Work {
	work := Work{Digest: status.Digest}
	facts := &work.Facts
	var conflicts []control.Path
	for _, change := range status.Changes {
		if change.Ignored {
			continue
		}
		facts.Changes++
		if work.paths = append(work.paths, change.Path); change.OldPath != "" {
			work.paths = append(work.paths, change.OldPath)
		}
		if change.Conflict {
			conflicts = append(conflicts, change.Path)
		}
	}
	slices.Sort(work.paths)
	work.paths = slices.Compact(work.paths)
	for _, repository := range status.Git {
		facts.Commits += repository.NewCommits
	}
	if branch := status.Branch; branch != nil {
		conflicts, facts.Behind = branch.RebaseConflicts, branch.Behind
	}
	facts.Conflicts, facts.ConflictPaths = len(conflicts), slices.Clone(conflicts[:min(len(conflicts), listedPaths)])
	facts.HasWork, facts.Problem = facts.Changes > 0 || status.GitPending, status.GitFailure
	return work
}

// Overlaps gives, for each session, the paths that it shares with each other one.
func Overlaps(works map[string]Work) map[string][]control.Overlap {
	names := slices.Sorted(maps.Keys(works))
	changedBy := map[control.Path][]string{}
	for _, name := range names {
		for _, path := range works[name].paths {
			changedBy[path] = append(changedBy[path], name)
		}
	}
	overlaps := map[string][]control.Overlap{}
	for _, name := range names {
		with := map[string]control.Overlap{}
		for _, path := range works[name].paths {
			for _, other := range changedBy[path] {
				overlap := with[other]
				if overlap.Session, overlap.Count = other, overlap.Count+1; len(overlap.Paths) < listedPaths {
					overlap.Paths = append(overlap.Paths, path)
				}
				with[other] = overlap
			}
		}
		delete(with, name)
		for _, other := range slices.Sorted(maps.Keys(with)) {
			overlaps[name] = append(overlaps[name], with[other])
		}
	}
	return overlaps
}
