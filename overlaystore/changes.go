package overlaystore

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/bundle"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/relpath"
)

// listChanges fills in a status's changes, and what is added up from them.
func (sv *survey) listChanges(status *Status, outcomes []*plan.Outcome, all bool) {
	var lines []plan.Line
	effects := plan.EffectsOf(outcomes)
	if all {
		lines = plan.List(effects.Active(sv.Items), true)
	} else {
		lines = plan.ListWith(effects.Active(sv.Items), sv.Summaries)
	}
	lines, conflicts := withConflicts(lines, outcomes)
	maskingTrees := sv.bundledMaskingPaths()

	oldest := int64(0)
	fingerprints := make([]plan.Fingerprint, len(lines))
	status.Changes = slices.Grow(status.Changes, len(lines))
	for i, line := range lines {
		change, tally := Change{Path: line.Path, Ignored: line.Ignored()}, line.Tally()
		change.BytesAdded, change.BytesRemoved = tally.BytesAdded, tally.BytesRemoved
		if line.Folds() {
			change.Kind, change.Dir, change.Folded = cmp.Or(tally.Kind, sv.kindOfTree(line.Path)), true, tally.Files
		} else {
			sv.describeItem(&change, line.Item)
			change.Kind, change.Dir = cmp.Or(effects.Kind(line.Item), Modified), line.Item.IsDir()
			change.Conflict = cmp.Or(conflicts[line.Item], line.Item.Lost)
		}
		change.HidesNewer = line.Folds() && maskingTrees[line.Path] || sv.masksNewer(line)
		status.Changes = append(status.Changes, change)
		status.BytesPending += tally.BytesPending
		oldest, fingerprints[i] = plan.Earlier(oldest, tally.Oldest), tally.Fingerprint
	}
	setVersions(status.Changes, fingerprints)
	if oldest != 0 {
		status.Oldest = time.Unix(0, oldest)
	}
}

// withConflicts gives a line to each conflict that a listing folds away or leaves to its files.
func withConflicts(lines []plan.Line, outcomes []*plan.Outcome) (_ []plan.Line, conflicts map[*plan.Item]string) {
	conflicts = map[*plan.Item]string{}
	for _, o := range outcomes {
		if o.Conflict != "" {
			conflicts[o.Item] = o.Conflict
		}
	}
	if len(conflicts) == 0 {
		return lines, nil
	}
	unshown := maps.Clone(conflicts)
	for _, line := range lines {
		delete(unshown, line.Item)
	}
	for it := range unshown {
		lines = append(lines, plan.Line{Item: it, Path: it.Path})
	}
	plan.SortLines(lines)
	return lines, conflicts
}

// setVersions gives the changes at one path one version, since a Choice names only the path.
func setVersions(changes []Change, fingerprints []plan.Fingerprint) {
	for start := 0; start < len(changes); {
		var sum plan.Fingerprint
		end := start
		for ; end < len(changes) && changes[end].Path == changes[start].Path; end++ {
			sum.Add(fingerprints[end])
		}
		for version := sum.String(); start < end; start++ {
			changes[start].Version = version
		}
	}
}

func (sv *survey) kindOfTree(path string) Kind {
	if top := sv.ByPath[path]; top != nil && (top.Kind == Added || top.Kind == Deleted) {
		return top.Kind
	}
	return Modified
}

func (sv *survey) describeItem(change *Change, it *plan.Item) {
	change.Guarded, change.EditedMeanwhile = it.Class == plan.Guarded, it.EditedMeanwhile()
	if it.Kind == Renamed {
		change.OldPath = it.Node.Origin
	}
	// Of text, only what lies between the first difference and the last counts.
	if change.BytesAdded > 0 && change.BytesRemoved > 0 && !change.Ignored {
		common := sv.commonBytes(it.Node, it.Replaced())
		change.BytesAdded, change.BytesRemoved = change.BytesAdded-common, change.BytesRemoved-common
	}
}

// masksNewer reports whether the real file under one of a line's ignored items was made or changed after it.
func (sv *survey) masksNewer(line plan.Line) bool {
	return line.Ignored() && slices.ContainsFunc(line.Members(), func(it *plan.Item) bool {
		mask, isMask := bundle.MaskOf(sv.Survey, it)
		return isMask && mask.HasNewer(sv.session.view.Real)
	})
}

// bundledMaskingPaths returns the paths of the lines for which that is so in the bundles left out.
func (sv *survey) bundledMaskingPaths() relpath.Set {
	paths := relpath.Set{}
	for _, mask := range sv.session.memory.bundles.NewerMasks(sv.leftOut, sv.session.view.Real) {
		paths[cmp.Or(mask.Tree, mask.Path)] = true
	}
	return paths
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
