package plan

import (
	"slices"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/relpath"
)

// Selection picks among a session's changes.
type Selection struct {
	// Paths cover what lies below them. With none, and no Choices, all is picked.
	Paths []string
	// Ignored adds what git ignores to a commit or diff, and limits a discard to it.
	Ignored bool
	// Choices picks exactly these changes, in place of Paths. Diff takes none.
	Choices []Choice
}

// Scope is the paths of a selection.
type Scope struct {
	Named relpath.Set
	// Whole says that everything is selected.
	Whole bool
}

// ScopeOf returns the scope of some paths. With none it is whole.
func ScopeOf(paths []string) Scope {
	sc := Scope{Named: relpath.Set{}, Whole: len(paths) == 0}
	for _, path := range paths {
		sc.Named[path] = true
	}
	sc.Whole = sc.Whole || sc.Named[relpath.Top]
	return sc
}

// AllPaths returns the paths of the selection and of its choices.
func (s Selection) AllPaths() []string {
	paths := slices.Clone(s.Paths)
	for _, choice := range s.Choices {
		paths = append(paths, choice.Path)
	}
	return paths
}

// Covers reports whether the item lies at or below a path of the scope, or came from one.
func (sc Scope) Covers(it *Item) bool {
	namedByOldPath := it.Real != "" && sc.Named[it.Real]
	return sc.Whole || sc.Named.Covers(it.Path) || namedByOldPath
}

// Names reports whether the item is itself a path of the scope, or in an ignored directory that is.
func (sc Scope) Names(it *Item) bool {
	for above := range relpath.Upward(it.Path) {
		if sc.Named[above] {
			return true
		}
		if it.IgnoredTree == "" || above == it.IgnoredTree {
			break
		}
	}
	return false
}

// Asks reports whether an ignored item is wanted, where allIgnored asks for them without their names.
func (sc Scope) Asks(it *Item, allIgnored bool) bool {
	return (allIgnored || sc.Names(it)) && (!it.IsScratch() || sc.namesScratch(it))
}

// itemSet is a set that grows until it holds all that its members need.
type itemSet struct {
	has     map[*Item]bool
	pending []*Item
}

func newItemSet() *itemSet { return &itemSet{has: map[*Item]bool{}} }

func (s *itemSet) add(it *Item) {
	if it != nil && !s.has[it] {
		s.has[it] = true
		s.pending = append(s.pending, it)
	}
}

func (s *itemSet) close(needs func(*Item)) {
	for i := 0; i < len(s.pending); i++ {
		needs(s.pending[i])
	}
	s.pending = nil
}

// otherEnds adds the other names of the renames that an item is part of.
func (sv *Survey) otherEnds(it *Item, moves map[string]*Item, add func(*Item)) {
	for _, other := range []*Item{it.Partner, it.Tied} {
		if other != nil {
			add(other)
		}
	}
	if it.Vacated {
		add(moves[it.Real])
	}
}

// moves maps the origin of each moved directory to its item.
func (sv *Survey) moves() map[string]*Item {
	moves := map[string]*Item{}
	for _, it := range sv.Items {
		if it.Moved() {
			moves[it.Node.Origin] = it
		}
	}
	return moves
}

// ToCommit returns the items that a commit of the selection applies.
func (sv *Survey) ToCommit(selection Selection) map[*Item]bool {
	sc, set, moves := ScopeOf(selection.AllPaths()), newItemSet(), sv.moves()
	wanted := func(it *Item) bool {
		switch {
		case it.IsSoft():
			return false
		case it.Class == Ignored:
			return sc.Asks(it, selection.Ignored)
		case it.Class == Guarded:
			return sc.Named[it.Path] || it.Kind == ""
		}
		return it.Class == Plain
	}
	links, linked := map[*layer.Record][]*Item{}, sv.Linked()
	if sc.Whole {
		set.has = make(map[*Item]bool, len(sv.Items))
	}
	for _, it := range sv.Items {
		if linked[it.Node] && wanted(it) {
			links[it.Node] = append(links[it.Node], it)
		}
		if sc.Covers(it) && wanted(it) {
			set.add(it)
		}
	}
	// A path below a moved directory has a new place even if nothing else about it changed.
	for path := range sc.Named {
		for above := range relpath.Above(path) {
			if dir := sv.ByPath[above]; dir != nil && dir.Moved() && (dir.Class == Plain || selection.Ignored) {
				set.add(dir)
			}
		}
	}
	entered := relpath.Set{}
	set.close(func(it *Item) {
		sv.otherEnds(it, moves, set.add)
		// The names of a hard link land together, and so stay one file.
		for _, link := range links[it.Node] {
			set.add(link)
		}
		delete(links, it.Node)
		for above := range relpath.Above(it.Path) {
			if entered[above] {
				break
			}
			entered[above] = true
			if dir := sv.ByPath[above]; dir.bringsDir() && dir.Class != GitState {
				set.add(dir)
			}
		}
		if it.Moved() || it.RemovesDir() {
			for _, inner := range sv.Below(it.Path) {
				_, wasInside := relpath.Below(it.Real, inner.Real)
				removedAlong := it.RemovesDir() && wasInside && inner.Base != nil
				if removedAlong || it.Moved() && wanted(inner) {
					set.add(inner)
				}
			}
		}
	})
	return set.has
}

// ToDiscard returns the items that must go for the seeds to be as the real tree has them.
func (sv *Survey) ToDiscard(seeds []*Item, spared func(*Item) bool) map[*Item]bool {
	set, moves := newItemSet(), sv.moves()
	for _, it := range seeds {
		set.add(it)
	}
	set.close(func(it *Item) {
		sv.otherEnds(it, moves, set.add)
		// Nothing can stay in a directory that goes back, or gives way to what the real tree has there.
		givesWay := it.Vacated && it.Node != nil || it.Kind == TypeChange && it.Node.IsDir()
		if it.Moved() || givesWay {
			for _, inner := range sv.Below(it.Path) {
				if !spared(inner) {
					set.add(inner)
				}
			}
		}
		if it.Base == nil {
			return
		}
		// The real file can show again only through the real directories above it.
		for above := range relpath.Above(it.Real) {
			dir := sv.ByReal[above]
			if dir != nil && dir.Vacated {
				break
			}
			if dir.RemovesDir() || dir.remakesDir() {
				set.add(dir)
			}
		}
	})
	// A new directory goes with the last file in it.
	emptied, occupied := relpath.Set{}, relpath.Set{}
	for _, it := range slices.Backward(sv.Items) {
		leftEmpty := emptied[it.Path] && !occupied[it.Path]
		if leftEmpty && it.Kind == Added && !it.Vacated && !spared(it) {
			set.has[it] = true
		}
		if set.has[it] {
			emptied[relpath.Dir(it.Path)] = true
		} else {
			occupied[relpath.Dir(it.Path)] = true
		}
	}
	return set.has
}
