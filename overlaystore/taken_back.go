package overlaystore

import (
	"slices"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/relpath"
)

// Dropping a change does not take it out of the session's git commits and index. So while the
// session has git state, it remembers what the owner took back, in a body that view.State names.

// takenBackList is that body.
type takenBackList struct{ Changes []takenBackChange }

// takenBackChange is a stored TakenBack.
type takenBackChange struct {
	Path          string
	Dropped, Kept storedVersion
	Whole, Dir    bool
}

// storedVersion is zero for no file. InReal stands for a base whose content was not kept.
type storedVersion struct {
	Mode   uint32
	Target string
	Body   bodies.Hash
	Size   int64
	InReal bool
}

// versionAt returns what a layer that has changed a path shows there, or else the base that it had.
func versionAt(it *plan.Item, base *layer.Base) storedVersion {
	switch {
	case it != nil && it.Node != nil && !it.IsSoft():
		return storedVersion{Mode: it.Node.Mode, Target: it.Node.Target, Body: it.Node.Body, Size: it.Node.Size, InReal: it.Node.Borrowed}
	case it != nil && it.Node == nil, base == nil:
		return storedVersion{}
	case base.Kept:
		return storedVersion{Mode: base.Mode, Body: base.Hash, Size: base.Size}
	}
	return storedVersion{Mode: base.Mode, Target: base.Target, InReal: base.IsRegular()}
}

func hasGitState(sv *plan.Survey) bool {
	return slices.ContainsFunc(sv.Items, func(it *plan.Item) bool { return it.Class == plan.GitState && it.Kind != "" })
}

// noteTakenBack adds to a list how the files of one survey, which are sealed, differ in the next.
func (s *Store) noteTakenBack(list bodies.Hash, before, after *survey, named relpath.Set) (bodies.Hash, error) {
	if !hasGitState(after.Survey) {
		return list, nil
	}
	var changes []takenBackChange
	noted := relpath.Set{}
	for _, it := range slices.Concat(before.Differences(after.Layer), after.Differences(before.Layer)) {
		// Clearing out ignored files rejects nothing, and there may be very many.
		onlyCleared := it.Class == plan.Ignored && !named[it.Path] && (!named.Covers(it.Path) || !after.inNewWorkTree(it.Path))
		if noted[it.Path] || relpath.InGit(it.Path) || onlyCleared || it.Lost != "" {
			continue
		}
		noted[it.Path] = true
		then, now := before.ByPath[it.Path], after.ByPath[it.Path]
		if it.Moved() || it.Vacated {
			changes = append(changes, takenBackChange{Path: it.Path, Dir: true})
		}
		change := takenBackChange{Path: it.Path, Dropped: versionAt(then, it.Old()), Kept: versionAt(now, it.Old()), Whole: now == nil || now.Kind == ""}
		if change.Dropped != change.Kept && (!it.IsDir() || it.Kind == TypeChange) {
			changes = append(changes, change)
		}
	}
	return s.addTakenBack(list, changes)
}

// inNewWorkTree reports whether a path lies below a .git that the session has made.
func (sv *survey) inNewWorkTree(path string) bool {
	for above := range relpath.Above(path) {
		if it := sv.ByPath[relpath.Join(above, ".git")]; it != nil && it.Kind == Added {
			return true
		}
	}
	return false
}

func (s *Store) addTakenBack(list bodies.Hash, changes []takenBackChange) (bodies.Hash, error) {
	all, err := s.readTakenBack(list)
	if err != nil || len(changes) == 0 {
		return list, err
	}
	known := map[takenBackChange]bool{}
	for _, change := range all {
		known[change] = true
	}
	all = append(all, slices.DeleteFunc(changes, func(change takenBackChange) bool { return known[change] })...)
	return s.shared.Bodies.Put(encode(&takenBackList{all}))
}

// joinTakenBack adds to a list that of git state which comes back.
func (s *Store) joinTakenBack(list, returning bodies.Hash) (bodies.Hash, error) {
	changes, err := s.readTakenBack(returning)
	if err != nil {
		return list, err
	}
	return s.addTakenBack(list, changes)
}

func (s *Store) readTakenBack(list bodies.Hash) ([]takenBackChange, error) {
	if !list.Known() {
		return nil, nil
	}
	data, err := s.shared.Bodies.Read(list)
	if err != nil {
		return nil, err
	}
	decoded, err := decode[takenBackList](data)
	if err != nil {
		return nil, err
	}
	return decoded.Changes, nil
}

func (s *Store) markTakenBack(list bodies.Hash, m marks) error {
	if !list.Known() || m.read[list] {
		return nil
	}
	changes, err := s.readTakenBack(list)
	m.used[list], m.read[list] = true, true
	for _, change := range changes {
		m.used[change.Dropped.Body], m.used[change.Kept.Body] = true, true
	}
	return err
}

func (s *Session) takenBack() ([]TakenBack, error) {
	changes, err := s.store.readTakenBack(s.view.State().TakenBack)
	taken := make([]TakenBack, len(changes))
	for i, change := range changes {
		open := func(stored storedVersion) *Version {
			if stored.InReal {
				return s.realVersion(change.Path)
			}
			return s.store.versionOf(layer.Meta{Mode: stored.Mode, Target: stored.Target}, stored.Body, stored.Size)
		}
		taken[i] = TakenBack{Path: change.Path, Dropped: open(change.Dropped), Kept: open(change.Kept), Whole: change.Whole, Dir: change.Dir}
	}
	return taken, err
}
