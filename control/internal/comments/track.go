package comments

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"stagefs/control"
	"stagefs/gitctl"
	"stagefs/overlaystore"
)

const (
	// A file that has gone is looked for among this many new ones, and must share half its lines with one.
	mostCandidates  = 200
	leastLikeness   = 0.5
	mostCachedDiffs = 2 * control.MaxComments
)

// tracker finds where comments are now, for one call. It reads a file once for a run of comments on it.
type tracker struct {
	*Service
	session *overlaystore.Session
	last    *sighting
	// changes is nil until a file is missed.
	changes []overlaystore.Change
}

// sighting is what has become of a file that had some outline. after is nil if it has gone, or is no text.
type sighting struct {
	formerPath, path control.Path
	outline          string
	after            outline
	edits            []gitctl.Edit
}

func (t *tracker) track(ctx context.Context, r record, before outline) (control.Comment, error) {
	if t.last == nil || t.last.formerPath != r.Path || t.last.outline != r.Outline {
		found, err := t.sight(ctx, r, before)
		if err != nil {
			return r.Comment, err
		}
		t.last = found
	}
	comment, intact := r.Comment, false
	if comment.Path = t.last.path; t.last.after != nil {
		var now span
		now, intact = follow(r.lines(), before, t.last.after, t.last.edits)
		comment.Line, comment.EndLine = now.Start+1, now.End
	}
	aboutRemoval := r.OldLine > 0
	comment.Outdated = intact == aboutRemoval
	return comment, nil
}

func (t *tracker) sight(ctx context.Context, r record, before outline) (*sighting, error) {
	found := &sighting{formerPath: r.Path, path: r.Path, outline: r.Outline}
	content, err := readInView(t.session, string(r.Path))
	if errors.Is(err, fs.ErrNotExist) {
		moved, err := t.newPath(ctx, string(r.Path), before)
		if err != nil {
			return nil, err
		}
		// A rename that was discarded leaves no trace in the status.
		moved = cmp.Or(moved, string(r.FirstPath))
		if content, err = readInView(t.session, moved); err == nil {
			found.path = control.Path(moved)
		}
	}
	// A file that cannot be read only makes its comments outdated.
	if found.after = outlineOf(content); found.after == nil {
		return found, nil
	}
	found.edits, err = t.edits(ctx, before, found.after)
	return found, err
}

// newPath returns where a file has been moved, or "".
func (t *tracker) newPath(ctx context.Context, former string, before outline) (string, error) {
	if t.changes == nil {
		status, err := t.session.Status(ctx, false)
		if err != nil {
			return "", err
		}
		t.changes = append([]overlaystore.Change{}, status.Changes...)
	}
	var candidates []string
	for _, change := range t.changes {
		if below, isBelow := strings.CutPrefix(former+"/", change.OldPath+"/"); isBelow {
			moved := path.Join(change.Path, below)
			if _, err := t.session.Tree().Lstat(moved); err == nil {
				return moved, nil
			}
		}
		// Status knows nothing of the former names of a new file, or of one that was copied and deleted.
		if isNew := change.Kind == overlaystore.Added || change.Kind == overlaystore.Renamed; !isNew || change.Dir || change.Ignored {
			continue
		}
		if path.Base(change.Path) == path.Base(former) {
			candidates = slices.Insert(candidates, 0, change.Path)
		} else if len(candidates) < mostCandidates {
			candidates = append(candidates, change.Path)
		}
	}
	best, bestLikeness := "", 0.0
	for _, candidate := range candidates[:min(len(candidates), mostCandidates)] {
		content, _ := readInView(t.session, candidate) // what is no text is like nothing
		if alike := likeness(before, outlineOf(content)); alike >= leastLikeness && alike > bestLikeness {
			best, bestLikeness = candidate, alike
		}
	}
	return best, ctx.Err()
}

// edits remembers git's answers, since a review asks again at each write to the session.
func (s *Service) edits(ctx context.Context, before, after outline) ([]gitctl.Edit, error) {
	if slices.Equal(before, after) {
		return nil, nil
	}
	key := before.name() + after.name()
	s.mu.Lock()
	edits, known := s.diffs[key]
	s.mu.Unlock()
	if known {
		return edits, nil
	}
	edits, err := s.git.Edits(ctx, before.text(), after.text())
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.diffs) >= mostCachedDiffs {
		clear(s.diffs)
	}
	s.diffs[key] = edits
	return edits, nil
}
