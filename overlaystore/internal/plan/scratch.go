package plan

import (
	"slices"

	"stagefs/overlaystore/internal/relpath"
)

// ScratchRule reports whether a path is itself a cache. It is not asked about what lies in one.
type ScratchRule = func(path string, isDir bool) bool

// MarkScratch finds the caches among the items that Classify found to be ignored. It calls load only
// if there are any such items.
func (sv *Survey) MarkScratch(load func() ScratchRule) {
	isIgnored := func(it *Item) bool { return it.Class == Ignored }
	if load == nil || !slices.ContainsFunc(sv.Items, isIgnored) {
		return
	}
	sv.scratchRule = load()
	rootOfDir := map[string]string{relpath.Top: ""}
	var rootOf func(path string, isDir bool) string
	rootOf = func(path string, isDir bool) string {
		dir := relpath.Dir(path)
		root, known := rootOfDir[dir]
		if !known {
			root = rootOf(dir, true)
			rootOfDir[dir] = root
		}
		if root == "" && sv.scratchRule(path, isDir) {
			return path
		}
		return root
	}

	hasScratch := dirsWhere(sv.Summaries, func(s *Summary) bool { return s.hasScratch })
	hasOther := dirsWhere(sv.Summaries, func(s *Summary) bool { return s.hasUnscratched })
	for _, it := range slices.Backward(sv.Items) {
		if isIgnored(it) {
			it.scratchRoot = rootOf(it.Path, it.IsDir())
			// A directory that was made only to hold a cache is none of the session's work either.
			if it.scratchRoot == "" && it.Kind == Added && hasScratch[it.Path] && !hasOther[it.Path] {
				it.scratchRoot = it.Path
			}
		}
		if it.scratchRoot != "" {
			hasScratch[relpath.Dir(it.Path)] = true
		} else if it.Kind != "" {
			hasOther[relpath.Dir(it.Path)] = true
		}
	}
}

// IsScratch reports whether the item is a cache, which is not listed, merged or committed unless it
// is named. A rename is one only if both of its names are.
func (it *Item) IsScratch() bool {
	inCache := func(it *Item) bool { return it == nil || it.Class == Ignored && it.scratchRoot != "" }
	return inCache(it) && inCache(it.Partner) && inCache(it.Tied)
}

// NameScratch makes ordinary ignored items of the caches that a scope names.
func (sv *Survey) NameScratch(sc Scope) {
	for _, it := range sv.Items {
		if it.scratchRoot != "" && sc.namesScratch(it) {
			it.scratchRoot = ""
		}
	}
}

// namesScratch reports whether the scope has the item's cache, or a path in that. An ignored
// directory around the cache is not enough.
func (sc Scope) namesScratch(it *Item) bool {
	for above := range relpath.Upward(it.Path) {
		if sc.Named[above] || above == it.scratchRoot {
			return sc.Named[above]
		}
	}
	return false
}

// isScratchIn reports whether a real path in a directory that is being deleted is a cache.
func (sv *Survey) isScratchIn(dir *Item, path string, isDir bool) bool {
	return dir.IsScratch() || dir.Class == Ignored && sv.scratchRule != nil && sv.scratchRule(path, isDir)
}
