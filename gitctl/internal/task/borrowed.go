package task

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/repo"
)

// keepBorrowedObjects keeps from being pruned the real files and trees that the session's own work uses.
// Git writes no object that the repository has already, so a cherry-pick, or a file that the owner has
// staged too, leans on objects that only the owner's branch or index holds.
func (s *side) keepBorrowedObjects(ctx context.Context) error {
	borrowers := s.ownTips()
	for _, name := range s.indexChanges() {
		if entry := entryIn(s.currentIndex(), name); hasContent(entry) {
			borrowers = append(borrowers, entry.ID)
		}
	}
	borrowers = slices.DeleteFunc(distinct(borrowers), func(id string) bool { return id == s.Commit })
	o, err := s.objects()
	if err != nil || len(borrowers) == 0 || o.borrowers == strings.Join(borrowers, " ") || !repo.Disk(s.Real.GitDir).Has("HEAD") {
		return err
	}
	borrowed, err := s.unkeptRealObjects(ctx, o, borrowers)
	if err != nil {
		return err
	}
	var commands strings.Builder
	for _, id := range borrowed {
		fmt.Fprintf(&commands, "update %s%s%s %s\n", s.task.prefix(), borrowedDir, id, id)
	}
	if err := updateRefs(ctx, s.Repository, commands.String()); err != nil {
		return err
	}
	o.borrowers = strings.Join(borrowers, " ")
	return nil
}

// unkeptRealObjects returns what roots reach, the session has no copy of, and none of its refs in the
// real repository keeps.
func (s *side) unkeptRealObjects(ctx context.Context, o *objects, roots []string) ([]string, error) {
	kept, err := s.task.keptRefs(ctx, s.Repository, "")
	if err != nil {
		return nil, err
	}
	// These two kinds of ref move, so what they keep today does not count.
	maps.DeleteFunc(kept, func(name, _ string) bool {
		return name == s.task.prefix()+forkRef || strings.HasPrefix(name, s.task.prefix()+landedDir)
	})
	git, err := s.git()
	if err != nil {
		return nil, err
	}
	revisions := slices.Clone(roots)
	for _, id := range kept {
		revisions = append(revisions, "^"+id)
	}
	out, err := git.Output(ctx, gitcmd.Join(revisions, "\n"),
		"rev-list", "--objects-edge-aggressive", "--no-object-names", "--missing=allow-any", "--ignore-missing", "--stdin")
	if err != nil {
		return nil, err
	}
	reached := slices.DeleteFunc(gitcmd.Split(out, "\n"), func(line string) bool { return !repo.IsID(line) })
	notOwn, err := repo.Missing(ctx, o.Git, reached)
	if err != nil {
		return nil, err
	}
	nowhere, err := s.missingInReal(ctx, notOwn)
	slices.Sort(nowhere)
	return slices.DeleteFunc(notOwn, func(id string) bool {
		_, isNowhere := slices.BinarySearch(nowhere, id)
		return isNowhere
	}), err
}
