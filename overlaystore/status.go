package overlaystore

import (
	"cmp"
	"context"
	"slices"
	"time"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/relpath"
)

// Status returns the session's net effect. With all set, ignored trees are not folded.
func (s *Session) Status(ctx context.Context, all bool) (status Status, err error) {
	err = s.operate(ctx, func() error {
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
	whole := sv.selectWhole(Selection{}, true)
	outcomes, err := sv.checker().Check(ctx, sv.Survey, whole.selected)
	if err != nil {
		return Status{}, err
	}
	status := Status{
		Revision: sv.revision, Digest: plan.Digest(outcomes, sv.git.Digest),
		Repositories: sv.git.Repositories, GitPending: sv.git.Digest != "",
	}
	if sv.gitFailure != nil {
		status.GitFailure = sv.gitFailure.Error()
	}
	status.Obstacles = whole.failures
	if status.Arrivals, err = sv.arrivals(ctx, outcomes); err != nil {
		return Status{}, err
	}
	effects := plan.EffectsOf(outcomes)
	lines := plan.List(effects.Active(sv.Items), all)
	conflicts, shown := map[*plan.Item]string{}, map[*plan.Item]bool{}
	for _, line := range lines {
		shown[line.Item] = line.Folded == nil
	}
	for _, o := range outcomes {
		conflicts[o.Item] = o.Conflict
		if o.Conflict != "" && !shown[o.Item] {
			lines = append(lines, plan.Line{Item: o.Item, Path: o.Path})
		}
	}
	oldest, index := int64(0), plan.IndexOf(lines)
	for _, line := range lines {
		change := sv.describeLine(line)
		change.Version = plan.ChangeVersion(index[line.Path])
		if line.Folded == nil {
			change.Kind = cmp.Or(effects.Kind(line.Item), Modified)
			change.Conflict = cmp.Or(conflicts[line.Item], line.Item.Lost)
		}
		status.Changes = append(status.Changes, change)
		for _, it := range line.Members() {
			if it.Node != nil && !it.Node.IsDir() {
				status.BytesPending += it.Node.Size
			}
			if at := it.ChangedAt(); oldest == 0 || at < oldest {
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

func (sv *survey) describeLine(l plan.Line) Change {
	change := Change{Path: l.Path, Kind: cmp.Or(l.Item.Kind, Modified), Dir: l.Item.IsDir(), Ignored: l.Item.Class == plan.Ignored, Guarded: l.Item.Class == plan.Guarded}
	if l.Folded != nil {
		change.Dir, change.Kind = true, Modified
		if top := sv.ByPath[l.Path]; top != nil && (top.Kind == Added || top.Kind == Deleted) {
			change.Kind = top.Kind
		}
	} else {
		change.EditedMeanwhile = l.Item.EditedMeanwhile()
		if l.Item.Kind == Renamed {
			change.OldPath = l.Item.Node.Origin
		}
	}
	for _, it := range l.Members() {
		added, removed := sv.countBytes(it)
		change.BytesAdded, change.BytesRemoved = change.BytesAdded+added, change.BytesRemoved+removed
		if l.Folded != nil && !it.IsDir() {
			change.Folded++
		}
		change.HidesNewer = change.HidesNewer || it.Class == plan.Ignored && sv.masksNewer(it)
	}
	return change
}

// masksNewer reports whether the real file under an item was made or changed after it.
func (sv *survey) masksNewer(it *plan.Item) bool {
	if it.Real == "" || it.IsDir() {
		return false
	}
	// A new directory takes on a real one that appears in its place, so under one nothing is masked.
	if dir := sv.ByPath[relpath.Dir(it.Path)]; dir != nil && dir.Kind == Added {
		return false
	}
	stat, _ := sv.session.store.shared.Real.Lstat(it.Real)
	return stat.Exists() && (it.Base == nil || stat.Mtime != it.Base.Mtime || stat.Size != it.Base.Size)
}

// countBytes says how much of a file is new and how much has gone: for text, what lies between the
// first difference and the last.
func (sv *survey) countBytes(it *plan.Item) (added, removed int64) {
	old := it.Replaced()
	if it.Node != nil && it.Node.HasContentOf(old) {
		return 0, 0
	}
	if it.Node != nil && !it.Node.IsDir() {
		added = it.Node.Size
	}
	if old != nil && !old.IsDir() {
		removed = old.Size
	}
	if added > 0 && removed > 0 && it.Class != plan.Ignored {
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
