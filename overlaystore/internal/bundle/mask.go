package bundle

import (
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/lower"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/relpath"
)

// Mask is an ignored change that keeps a real file out of the view, or would if there were one.
type Mask struct {
	// Path is in the view. Tree is the ignored tree that it lies in, if any.
	Path, Tree string
	real       string
	base       *layer.Base
	// followed says that its directory shows a real one, which the view therefore watches.
	followed bool
}

// MaskOf returns the mask that a listed item is, if it is one.
func MaskOf(sv *plan.Survey, it *plan.Item) (_ Mask, isMask bool) {
	if it.Class != plan.Ignored || !it.IsListed() || it.Real == "" || it.IsDir() {
		return Mask{}, false
	}
	// A new directory takes on a real one that appears in its place, so under one nothing is masked.
	dir := relpath.Dir(it.Path)
	if parent := sv.ByPath[dir]; parent != nil && parent.Kind == plan.Added {
		return Mask{}, false
	}
	parent := sv.Layer.Nodes[dir]
	followed := parent != nil && parent.IsDir() && parent.Origin != ""
	return Mask{Path: it.Path, Tree: it.IgnoredTree, real: it.Real, base: it.Base, followed: followed}, true
}

// HasNewer reports whether the real file was made or changed after the change.
func (m Mask) HasNewer(tree lower.Files) bool {
	stat, _ := tree.Lstat(m.real)
	return m.base.OlderThan(stat)
}
