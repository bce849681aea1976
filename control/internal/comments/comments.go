// Package comments keeps a reviewer's comments with a session, and finds where their lines are now.
//
// A comment is stored as it was made, with an outline of its file. Each listing compares that outline
// with the view, so nothing has to watch writes, and a comment is back in place after a revert.
package comments

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"stagefs/control"
	"stagefs/gitctl"
	"stagefs/overlaystore"
)

// Service serves the comments of one workspace.
type Service struct {
	git *gitctl.Workspace

	mu    sync.Mutex // guards diffs
	diffs map[string][]gitctl.Edit
}

// New returns a Service that compares files with this git.
func New(git *gitctl.Workspace) *Service {
	return &Service{git: git, diffs: map[string][]gitctl.Edit{}}
}

// List returns the open comments, or all. With inRun it leaves out those on hidden paths.
func (s *Service) List(ctx context.Context, session *overlaystore.Session, all, inRun bool) ([]control.Comment, error) {
	annotations, err := session.Annotations()
	if err != nil {
		return nil, err
	}
	l, err := ledgerIn(annotations)
	if err != nil || len(l.Records) == 0 {
		return nil, err
	}
	session.Settle()
	slices.SortStableFunc(l.Records, func(a, b record) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Outline, b.Outline)) })
	var listed []control.Comment
	t, moved := tracker{Service: s, session: session}, map[int]control.Path{}
	isHidden := func(path control.Path) bool { return inRun && session.HidesPath(string(path)) }
	for _, r := range l.Records {
		if r.Resolved && !all || isHidden(r.FirstPath) {
			continue
		}
		comment, err := t.track(ctx, r, decodeOutline(annotations[r.Outline]))
		if err != nil {
			return nil, err
		}
		if comment.Path != r.Path {
			moved[r.ID] = comment.Path
		}
		if !isHidden(comment.Path) {
			listed = append(listed, comment)
		}
	}
	slices.SortFunc(listed, func(a, b control.Comment) int { return cmp.Or(cmp.Compare(a.Path, b.Path), a.Line-b.Line, a.ID-b.ID) })
	return listed, notePaths(session, moved)
}

// notePaths keeps the new paths of comments, since status forgets a rename once it is committed.
func notePaths(session *overlaystore.Session, moved map[int]control.Path) error {
	if len(moved) == 0 {
		return nil
	}
	return revise(session, func(l *ledger, _ map[string][]byte) error {
		for i, r := range l.Records {
			l.Records[i].Path = cmp.Or(moved[r.ID], r.Path)
		}
		return nil
	})
}

// Resolve resolves or reopens all the comments or none, and counts those that are open then. With inRun,
// those on hidden paths do not exist.
func (s *Service) Resolve(ctx context.Context, session *overlaystore.Session, params control.ResolveParams, inRun bool) (open int, err error) {
	if len(params.IDs) == 0 {
		return 0, invalidf("ids must name the comments")
	}
	known, err := s.List(ctx, session, true, inRun)
	if err != nil {
		return 0, err
	}
	resolved := map[int]bool{}
	for _, comment := range known {
		resolved[comment.ID] = comment.Resolved
	}
	for _, id := range params.IDs {
		if _, exists := resolved[id]; !exists {
			return 0, control.NewError(control.NotFound, fmt.Sprintf("there is no comment %d; nothing was changed", id), "`stagefs comments --all` lists them.")
		}
		resolved[id] = !params.Reopen
	}
	for _, isResolved := range resolved {
		if !isResolved {
			open++
		}
	}
	return open, revise(session, func(l *ledger, _ map[string][]byte) error {
		for i, r := range l.Records {
			if slices.Contains(params.IDs, r.ID) {
				l.Records[i].Resolved = !params.Reopen
			}
		}
		return nil
	})
}
