package branch

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"stagefs/gitctl/internal/repo"
	"stagefs/gitctl/internal/textmerge"
	"stagefs/overlaystore"
)

// maxMergeBytes matches the largest file that a plain commit merges.
const maxMergeBytes = 8 << 20

// edits returns the index entries that add the session's changes, and nothing else, to HEAD.
// In before and after, a missing path is a file that does not exist.
func (b *builder) edits(ctx context.Context, diffs []overlaystore.FileDiff, before, after map[string]repo.Entry) ([]repo.Entry, error) {
	var removals, additions []repo.Entry
	var conflicts []overlaystore.Failure
	removed := map[string]bool{}
	for _, diff := range diffs {
		var inHead repo.Entry
		if found := b.head.At(diff.Path); len(found) > 0 {
			inHead = found[0]
		}
		result, conflict, err := b.combine(ctx, diff.Path, before[diff.Path], after[diff.Path], inHead)
		switch {
		case err != nil:
			return nil, err
		case conflict != "":
			conflicts = append(conflicts, overlaystore.Failure{Path: diff.Path, Reason: conflict})
		case result == inHead:
		case result.ID == "":
			removals, removed[diff.Path] = append(removals, b.format.Removal(diff.Path)), true
		default:
			additions = append(additions, result)
		}
	}
	// Git would silently drop the file or directory that is in the way.
	for _, entry := range additions {
		inTheWay := slices.Clone(b.head.Under(entry.Path))
		for dir := path.Dir(entry.Path); dir != "."; dir = path.Dir(dir) {
			inTheWay = append(inTheWay, b.head.At(dir)...)
		}
		if at := slices.IndexFunc(inTheWay, func(other repo.Entry) bool { return !removed[other.Path] }); at >= 0 {
			conflicts = append(conflicts, overlaystore.Failure{Path: entry.Path, Reason: fmt.Sprintf("%q is in its way in HEAD", inTheWay[at].Path)})
		}
	}
	if conflicts != nil {
		err := refuse(overlaystore.ErrConflict, "Commit or stash the real tree's edits to these paths with git, or name only the others.",
			"the session's changes do not apply to HEAD")
		err.Failures = conflicts
		return nil, err
	}
	return append(removals, additions...), nil
}

// combine applies the change from base to session to head, or says why it cannot.
func (b *builder) combine(ctx context.Context, file string, base, session, head repo.Entry) (result repo.Entry, conflict string, err error) {
	isFile := func(entry repo.Entry) bool { return entry.Mode != repo.ModeLink && entry.Mode != repo.ModeSubmodule }
	switch {
	case base == head:
		return session, "", nil
	case session == head || session == base:
		return head, "", nil
	case head.ID == "":
		return head, "changed here, but HEAD does not have it", nil
	case base.ID == "":
		return head, "added here, but HEAD has another version", nil
	case session.ID == "":
		return head, "deleted here, but HEAD has another version", nil
	case !isFile(base) || !isFile(session) || !isFile(head):
		return head, "changed here, and HEAD has another link or kind of file", nil
	}
	result = head
	if session.Mode != base.Mode {
		result.Mode = session.Mode
	}
	switch {
	case base.ID == head.ID:
		result.ID = session.ID
	case base.ID != session.ID && session.ID != head.ID:
		result.ID, conflict, err = b.mergeBlobs(ctx, file, base.ID, session.ID, head.ID)
	}
	return result, conflict, err
}

func (b *builder) mergeBlobs(ctx context.Context, file, base, session, head string) (id, conflict string, err error) {
	var texts [3][]byte
	for i, blob := range []string{base, session, head} {
		digits, err := b.git.Line(ctx, "cat-file", "-s", blob)
		if err != nil {
			return "", "", err
		}
		if size, _ := strconv.Atoi(digits); size > maxMergeBytes {
			return "", "differs from HEAD's version, and is too big to merge", nil
		}
		var text bytes.Buffer
		if err := b.git.Stream(ctx, nil, &text, "cat-file", "blob", blob); err != nil {
			return "", "", err
		}
		if texts[i] = text.Bytes(); bytes.IndexByte(texts[i], 0) >= 0 {
			return "", "differs from HEAD's version, and is binary", nil
		}
	}
	var merged overlaystore.Merged
	driver, err := textmerge.Driver(ctx, b.workspace, file)
	switch {
	case err != nil:
	case driver == textmerge.Text:
		merged, err = textmerge.Merge(ctx, b.workspace, texts[0], texts[1], texts[2])
	case driver == textmerge.Union:
		merged.Content, err = textmerge.MergeUnion(ctx, b.workspace, texts[0], texts[1], texts[2])
	default:
		return "", fmt.Sprintf("differs from HEAD's version, and git's merge attribute gives it the driver %q", driver), nil
	}
	if err != nil {
		return "", "", err
	}
	if len(merged.Conflicts) > 0 {
		lines := merged.Conflicts[0]
		return "", fmt.Sprintf("lines %d-%d were changed here, and differ in HEAD from what the session started with", lines.First, lines.Last), nil
	}
	out, err := b.git.Output(ctx, string(merged.Content), "hash-object", "-w", "--stdin", "--no-filters")
	return strings.TrimSpace(out), "", err
}
