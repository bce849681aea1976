package overlaystore

import (
	"cmp"
	"context"
	"slices"
	"time"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/relpath"
)

// Status returns the session's net effect. With all set, ignored trees are not folded.
func (s *Session) Status(ctx context.Context, all bool) (status Status, err error) {
	err = s.operate(func() error {
		sv, err := s.survey(ctx, listed)
		if err == nil && sv.raced {
			sv, err = s.consistentSurvey(ctx, listed)
		}
		if err != nil {
			return err
		}
		status, err = sv.status(ctx, all)
		return err
	})
	return status, err
}

func (sv *survey) status(ctx context.Context, all bool) (Status, error) {
	outcomes, err := checker{sv: sv}.check(ctx, sv.toCommit(Selection{}))
	if err != nil {
		return Status{}, err
	}
	status := Status{
		Revision: sv.revision, Digest: digest(outcomes, sv.git.Digest),
		Repositories: sv.git.Repositories, GitPending: sv.git.Digest != "",
	}
	lines := list(sv.items, all)
	conflicts, shown := map[*item]string{}, map[*item]bool{}
	for _, line := range lines {
		shown[line.item] = line.folded == nil
	}
	for _, o := range outcomes {
		if conflicts[o.item] = o.conflict; o.conflict != "" && !shown[o.item] {
			lines = append(lines, line{item: o.item, path: o.Path})
		}
	}
	oldest, index := int64(0), indexOf(lines)
	for _, line := range lines {
		change := sv.describeLine(line)
		change.Version = changeVersion(index[line.path])
		if line.folded == nil {
			change.Conflict = cmp.Or(conflicts[line.item], line.lost)
		}
		status.Changes = append(status.Changes, change)
		for _, it := range line.members() {
			if it.Node != nil && !it.Node.IsDir() {
				status.BytesPending += it.Node.Size
			}
			if at := it.changedAt(); oldest == 0 || at < oldest {
				oldest = at
			}
		}
	}
	if oldest != 0 {
		status.Oldest = time.Unix(0, oldest)
	}
	slices.SortStableFunc(status.Changes, func(a, b Change) int { return cmp.Compare(a.Path, b.Path) })
	return status, nil
}

func (l line) members() []*item {
	if l.folded != nil {
		return l.folded
	}
	return []*item{l.item}
}

func (sv *survey) describeLine(l line) Change {
	change := Change{Path: l.path, Kind: cmp.Or(l.kind, Modified), Dir: l.IsDir(), Ignored: l.class == ignored, Guarded: l.class == guarded}
	if l.folded != nil {
		change.Dir, change.Kind = true, Modified
		if top := sv.byPath[l.path]; top != nil && (top.kind == Added || top.kind == Deleted) {
			change.Kind = top.kind
		}
	} else if change.EditedMeanwhile = l.editedMeanwhile(); l.kind == Renamed {
		change.OldPath = l.Node.Origin
	}
	for _, it := range l.members() {
		added, removed := sv.countBytes(it)
		change.BytesAdded, change.BytesRemoved = change.BytesAdded+added, change.BytesRemoved+removed
		if l.folded != nil && !it.IsDir() {
			change.Folded++
		}
		change.HidesNewer = change.HidesNewer || it.class == ignored && sv.hidesNewer(it)
	}
	return change
}

// hidesNewer reports whether the real file under an item was made or changed after it.
func (sv *survey) hidesNewer(it *item) bool {
	if it.Real == "" || it.IsDir() {
		return false
	}
	// A new directory takes on a real one that appears in its place, so under one nothing is hidden.
	if dir := sv.byPath[relpath.Dir(it.Path)]; dir != nil && dir.kind == Added {
		return false
	}
	stat, _ := sv.session.store.shared.Real.Lstat(it.Real)
	return stat.Exists() && (it.Base == nil || stat.Mtime != it.Base.Mtime || stat.Size != it.Base.Size)
}

// countBytes says how much of a file is new and how much has gone: for text, what lies between the
// first difference and the last.
func (sv *survey) countBytes(it *item) (added, removed int64) {
	old := it.replaced()
	if it.Node != nil && holds(it.Node, old) {
		return 0, 0
	}
	if it.Node != nil && !it.Node.IsDir() {
		added = it.Node.Size
	}
	if old != nil && !old.IsDir() {
		removed = old.Size
	}
	if added > 0 && removed > 0 && it.class != ignored {
		common := sv.commonBytes(it.Node, old)
		added, removed = added-common, removed-common
	}
	return added, removed
}

func (sv *survey) commonBytes(node *layer.Record, old *layer.Base) int64 {
	if !old.Kept || !node.Body.Known() || max(node.Size, old.Size) > bodies.MaxText {
		return 0
	}
	before, _ := sv.session.store.shared.Bodies.Read(old.Hash)
	after, _ := sv.session.store.shared.Bodies.Read(node.Body)
	shorter, start, end := min(len(before), len(after)), 0, 0
	for start < shorter && before[start] == after[start] {
		start++
	}
	for start+end < shorter && before[len(before)-1-end] == after[len(after)-1-end] {
		end++
	}
	return int64(start + end)
}
