package overlaystore

import (
	"slices"
	"sort"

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

// scope is the paths of a selection.
type scope struct {
	named relpath.Set
	whole bool
}

func scopeOf(paths []string) scope {
	sc := scope{named: relpath.Set{}, whole: len(paths) == 0}
	for _, path := range paths {
		sc.named[path] = true
	}
	sc.whole = sc.whole || sc.named[relpath.Top]
	return sc
}

func (s Selection) paths() []string {
	paths := slices.Clone(s.Paths)
	for _, choice := range s.Choices {
		paths = append(paths, choice.Path)
	}
	return paths
}

func (sc scope) covers(it *item) bool {
	return sc.whole || sc.named.Covers(it.Path) || it.Real != "" && it.Real != it.Path && sc.named[it.Real]
}

// names reports whether the item is itself a path of the scope, or in an ignored directory that is.
func (sc scope) names(it *item) bool {
	for above := range relpath.Upward(it.Path) {
		if sc.named[above] {
			return true
		}
		if it.fold == "" || above == it.fold {
			break
		}
	}
	return false
}

func checkPaths(paths []string) error {
	for _, path := range paths {
		if !relpath.Valid(path) {
			return newError(ErrInvalid, "", "%q is not a clean path inside the workspace", path)
		}
	}
	return nil
}

// checkKnown refuses a path that names nothing, so that a typing error is not an empty result.
func (sv *survey) checkKnown(paths []string, others ...*survey) error {
	for _, path := range paths {
		_, err := sv.session.view.Lstat(path)
		if err != nil && !slices.ContainsFunc(append(others, sv), func(known *survey) bool {
			return known.byReal[path] != nil || len(known.below(path)) > 0
		}) {
			return unknownPath(path)
		}
	}
	return nil
}

func unknownPath(path string) error {
	return newError(ErrNotFound, "Run `stagefs status` to see the changed paths.", "%q is neither in the session nor among its changes", path)
}

// below returns the items at and below a path of the view.
func (sv *survey) below(path string) []*item {
	start := sort.Search(len(sv.items), func(i int) bool { return relpath.Compare(sv.items[i].Path, path) >= 0 })
	count := sort.Search(len(sv.items)-start, func(i int) bool {
		_, inside := relpath.Below(path, sv.items[start+i].Path)
		return !inside
	})
	return sv.items[start : start+count]
}

// itemSet is a set that grows until it holds all that its members need.
type itemSet struct {
	has     map[*item]bool
	pending []*item
}

func newItemSet() *itemSet { return &itemSet{has: map[*item]bool{}} }

func (s *itemSet) add(it *item) {
	if it != nil && !s.has[it] {
		s.has[it] = true
		s.pending = append(s.pending, it)
	}
}

func (s *itemSet) close(needs func(*item)) {
	for i := 0; i < len(s.pending); i++ {
		needs(s.pending[i])
	}
	s.pending = nil
}

// otherEnds adds the other names of the renames that an item is part of.
func (sv *survey) otherEnds(it *item, moves map[string]*item, add func(*item)) {
	for _, other := range []*item{it.partner, it.tied} {
		if other != nil {
			add(other)
		}
	}
	if it.Vacated {
		add(moves[it.Real])
	}
}

// moves maps the origin of each moved directory to its item.
func (sv *survey) moves() map[string]*item {
	moves := map[string]*item{}
	for _, it := range sv.items {
		if it.Moved() {
			moves[it.Node.Origin] = it
		}
	}
	return moves
}

// toCommit returns the items that a commit of the selection applies.
func (sv *survey) toCommit(selection Selection) map[*item]bool {
	sc, set, moves := scopeOf(selection.paths()), newItemSet(), sv.moves()
	wanted := func(it *item) bool {
		switch {
		case it.Node != nil && it.Node.Soft:
			return false
		case it.class == ignored:
			return selection.Ignored || sc.names(it)
		case it.class == guarded:
			return sc.named[it.Path] || it.kind == ""
		}
		return it.class == plain
	}
	links := map[*layer.Record][]*item{}
	for _, it := range sv.items {
		if it.Node != nil && !it.Node.IsDir() && wanted(it) {
			links[it.Node] = append(links[it.Node], it)
		}
		if sc.covers(it) && wanted(it) {
			set.add(it)
		}
	}
	// A path below a moved directory has a new place even if nothing else about it changed.
	for path := range sc.named {
		for above := range relpath.Above(path) {
			if dir := sv.byPath[above]; dir != nil && dir.Moved() && (dir.class == plain || selection.Ignored) {
				set.add(dir)
			}
		}
	}
	set.close(func(it *item) {
		sv.otherEnds(it, moves, set.add)
		// The names of a hard link land together, and so stay one file.
		for _, link := range links[it.Node] {
			set.add(link)
		}
		delete(links, it.Node)
		for above := range relpath.Above(it.Path) {
			if dir := sv.byPath[above]; dir != nil && dir.Node != nil && dir.Node.IsDir() && (dir.Node.Origin == "" || dir.Moved()) && dir.class != gitState {
				set.add(dir)
			}
		}
		if it.Moved() || it.removesDir() {
			for _, inner := range sv.below(it.Path) {
				if _, inOld := relpath.Below(it.Real, inner.Real); it.removesDir() && inOld && inner.Base != nil || it.Moved() && wanted(inner) {
					set.add(inner)
				}
			}
		}
	})
	return set.has
}

// toDiscard returns the items that must go for the seeds to be as the real tree has them.
func (sv *survey) toDiscard(seeds []*item, spared func(*item) bool) map[*item]bool {
	set, moves := newItemSet(), sv.moves()
	for _, it := range seeds {
		set.add(it)
	}
	set.close(func(it *item) {
		sv.otherEnds(it, moves, set.add)
		if it.Moved() || it.Vacated && it.Node != nil || it.kind == TypeChange && it.Node.IsDir() {
			for _, inner := range sv.below(it.Path) {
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
			dir := sv.byReal[above]
			if dir != nil && dir.Vacated {
				break
			}
			if dir != nil && dir.Old() != nil && dir.Base.IsDir() && (dir.Node == nil || dir.Node.Origin != above || !dir.Node.IsDir()) {
				set.add(dir)
			}
		}
	})
	// A new directory goes with the last file in it.
	emptied, occupied := relpath.Set{}, relpath.Set{}
	for _, it := range slices.Backward(sv.items) {
		if it.kind == Added && !it.Vacated && emptied[it.Path] && !occupied[it.Path] && !spared(it) {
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

// withContent returns a copy of a record that has the given content.
func (s *Store) withContent(record *layer.Record, content []byte) (changed *layer.Record, err error) {
	changed = new(*record)
	changed.Size = int64(len(content))
	changed.Body, err = s.shared.Bodies.Put(content)
	return changed, err
}
