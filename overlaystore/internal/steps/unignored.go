package steps

import (
	"cmp"
	"context"
	"slices"

	"stagefs/overlaystore/internal/relpath"
)

// A step that moves an ignored file to a name that is not ignored, as `mv .env env.old` does, has only
// the new name. Taking just that away would leave the owner's file under neither.

// stepChanges is changes, with the ignored names from which a step moved real files and directories.
func (b *returning) stepChanges(ctx context.Context, entry *Entry) ([]Change, error) {
	changes, err := b.changes(entry)
	if err != nil || entry.Number == 0 {
		return changes, err
	}
	oldNames := b.ignoredOldNames(ctx, changes)
	if len(oldNames) == 0 {
		return changes, nil
	}
	var departures []Change
	for _, change := range changes {
		for above := range relpath.Upward(change.Path) {
			if old, moved := oldNames[above]; moved && change.After != nil {
				below, _ := relpath.Below(above, change.Path)
				departures = append(departures, Change{Path: relpath.Join(old, below), Before: change.After})
				break
			}
		}
	}
	return append(changes, departures...), nil
}

// ignoredOldNames maps each path to which the changes bring an ignored real file to where that was.
func (b *returning) ignoredOldNames(ctx context.Context, changes []Change) map[string]string {
	// shownAt has, by real path, where the view had what the changes replaced.
	shownAt := map[string]string{}
	for _, change := range changes {
		if change.Before != nil && change.Before.Origin != "" {
			shownAt[change.Before.Origin] = change.Path
		}
	}
	arrivals := slices.DeleteFunc(slices.Clone(changes), func(change Change) bool {
		after := change.After
		cameFromElsewhere := after != nil && after.Origin != "" && after.Origin != change.Path && shownAt[after.Origin] == ""
		return change.Git || !cameFromElsewhere || after.ID != 0 // a hard link leaves the old name
	})
	if len(arrivals) == 0 {
		return nil
	}
	mapping, oldNames := b.Mapping(), map[string]string{}
	questions := make([]string, len(arrivals))
	for i, arrival := range arrivals {
		questions[i] = question(arrival.After.Origin, arrival.After.IsDir())
	}
	b.learn(ctx, questions)
	moved := relpath.Set{}
	for _, arrival := range arrivals {
		origin := arrival.After.Origin
		if moved.Covers(arrival.Path) || !b.verdicts.ignores(origin, arrival.After.IsDir()) {
			continue
		}
		dir, name := relpath.Split(origin)
		if old := relpath.Join(cmp.Or(shownAt[dir], mapping.ViewDir(dir)), name); old != arrival.Path {
			oldNames[arrival.Path], moved[arrival.Path] = old, true
		}
	}
	return oldNames
}
