package review

import (
	"maps"
	"slices"

	"stagefs/cmd/stagefs/internal/pieces"
	"stagefs/control"
)

// verdict is what was decided. A set of them describes a file or a directory.
type verdict uint8

const (
	undecided verdict = 1 << iota
	accepted
	discarded
	// outdated had a mark, and has changed since.
	outdated
)

// mark is the decision about one version of a change: about all of it, or about some of its units.
type mark struct {
	version string
	kind    control.ChangeKind
	whole   verdict
	// file and units are set when whole is not.
	file  *control.FileHunks
	units map[int]verdict
}

type marks map[control.Path]*mark

func (ms marks) setWhole(change *control.Change, version string, v verdict) {
	if ms[change.Path] = (&mark{version: version, kind: change.Kind, whole: v}); v == undecided {
		delete(ms, change.Path)
	}
}

func (ms marks) setPiece(change *control.Change, file *control.FileHunks, piece pieces.Piece, v verdict) {
	ms.setUnits(change, file, piece.Units(), v)
}

// setUnits takes units in ascending order.
func (ms marks) setUnits(change *control.Change, file *control.FileHunks, units []int, v verdict) {
	old := ms.current(file)
	next := &mark{version: file.Version, kind: change.Kind, file: file, units: map[int]verdict{}}
	decided := false
	for _, other := range pieces.Of(file) {
		for _, unit := range other.Units() {
			next.units[unit] = old.of(unit)
			if _, isSet := slices.BinarySearch(units, unit); isSet {
				next.units[unit] = v
			}
			decided = decided || next.units[unit] != undecided
		}
	}
	if ms[change.Path] = next; !decided {
		delete(ms, change.Path)
	}
}

// current returns the mark on this version of a file, or nil.
func (ms marks) current(file *control.FileHunks) *mark {
	if m := ms[file.Path]; m != nil && m.version == file.Version && m.whole != outdated {
		return m
	}
	return nil
}

func (m *mark) of(unit int) verdict {
	if m == nil {
		return undecided
	}
	return m.whole | m.units[unit]
}

func (m *mark) ofPiece(piece pieces.Piece) (set verdict) {
	for unit := piece.First; unit < piece.End; unit++ {
		set |= m.of(unit)
	}
	return set
}

func (m *mark) all() verdict {
	if m == nil {
		return undecided
	}
	set := m.whole
	for _, v := range m.units {
		set |= v
	}
	return set
}

// count gives the changes that have any of the verdicts.
func (ms marks) count(wanted verdict) (n int) {
	for _, m := range ms {
		if m.all()&wanted != 0 {
			n++
		}
	}
	return n
}

// dropStale takes back the marks on changes that are different now, and returns their paths.
func (ms marks) dropStale(changes []control.Change) (dropped []control.Path) {
	pending := map[control.Path]bool{}
	for _, change := range changes {
		m := ms[change.Path]
		if m == nil {
			continue
		}
		if pending[change.Path] = true; m.whole != outdated && m.version != change.Version {
			ms[change.Path], dropped = &mark{whole: outdated}, append(dropped, change.Path)
		}
	}
	maps.DeleteFunc(ms, func(path control.Path, _ *mark) bool { return !pending[path] })
	return dropped
}

// choices returns the selection for one verdict, sorted by path.
func (ms marks) choices(wanted verdict) (choices []control.Choice) {
	for _, path := range slices.Sorted(maps.Keys(ms)) {
		m := ms[path]
		if m.whole == wanted {
			choices = append(choices, control.Choice{Path: path, Version: m.version})
		} else if units := m.unitsWith(wanted); len(units) > 0 {
			choices = append(choices, pieces.Choice(m.kind, m.file, units))
		}
	}
	return choices
}

func (m *mark) unitsWith(wanted verdict) []int {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.units)), func(unit int) bool { return m.units[unit] != wanted })
}

// afterCommit carries the discarded units over to what a commit of the accepted ones left of the
// file. It returns nil unless each is still there, unchanged.
func (m *mark) afterCommit(rest *control.FileHunks) *mark {
	type identity struct {
		line           int
		removed, added control.Text
	}
	identify := func(hunk control.Hunk) identity { return identity{hunk.NewLine, hunk.Removed, hunk.Added} }
	next := &mark{version: rest.Version, file: rest, units: map[int]verdict{}}
	places := map[identity]int{}
	for i, hunk := range rest.Hunks {
		places[identify(hunk)], next.units[i] = i, undecided
	}
	for _, unit := range m.unitsWith(discarded) {
		place, found := pieces.ModeUnit, rest.OldMode == m.file.OldMode && rest.NewMode == m.file.NewMode
		if unit != pieces.ModeUnit {
			place, found = places[identify(m.file.Hunks[unit])]
		}
		if !found {
			return nil
		}
		next.units[place] = discarded
	}
	return next
}
