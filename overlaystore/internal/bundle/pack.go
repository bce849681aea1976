package bundle

import (
	"cmp"
	"hash/crc32"
	"slices"
	"sort"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/lower"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/relpath"
)

// Sizes bounds bundles, by their number of paths.
type Sizes struct {
	// Session is the size below which a session has no bundles, since surveying it costs little.
	Session int
	// Least is how much a directory must have to bundle. Usual and Most are the size of a bundle.
	Least, Usual, Most int
}

// DefaultSizes keeps both the number of bundles and the cost of dissolving one to about a millisecond
// in a session of 100,000 files.
var DefaultSizes = Sizes{Session: 256, Least: 16, Usual: 128, Most: 512}

func (x *Index) sizes() Sizes { return cmp.Or(x.Sizes, DefaultSizes) }

// Worthwhile reports whether the session that a layer was just taken from is large enough for bundles.
func (x *Index) Worthwhile(l *layer.Layer) bool {
	return !x.Empty() || max(len(l.Nodes), len(l.Bases)) >= x.sizes().Session
}

// Surveyed is a survey that is classified and sealed.
type Surveyed struct {
	*plan.Survey
	// Sealed has the paths whose node or base was changed by sealing.
	Sealed []string
	// Unfinished reports whether a later survey would have to seal an item in order to list it.
	Unfinished func(*plan.Item) bool
	// Real is the tree that the session lies over.
	Real lower.Files
}

// Finish ends the survey that Begin started, and bundles what it can of that.
func (x *Index) Finish(sv Surveyed) {
	for _, path := range sv.Sealed {
		x.dissolveAt(path)
	}
	x.dropDissolved()
	if x.byRoot == nil {
		x.byRoot = map[string]*Bundle{}
	}
	x.unbundled, x.current = nil, true

	p := packer{Index: x, sv: sv, sizes: x.sizes(), aboveBundles: relpath.Set{}, origins: relpath.Set{}}
	for _, b := range x.bundles {
		p.aboveBundles.AddAbove(b.roots[0])
	}
	for _, it := range sv.Items {
		if it.Node != nil && it.Node.Origin != "" && it.Node.Origin != it.Real {
			p.origins[it.Node.Origin] = true
		}
	}
	p.pack(relpath.Top, p.keepApart(relpath.Top, sv.Slots))
	slices.SortFunc(x.bundles, func(a, b *Bundle) int { return relpath.Compare(a.roots[0], b.roots[0]) })
}

type packer struct {
	*Index
	sv    Surveyed
	sizes Sizes
	// origins has the real paths from which something was renamed.
	aboveBundles, origins relpath.Set
}

// subtree is an entry of a directory, with the slots at and below it.
type subtree struct {
	root  string
	slots []*layer.Slot
}

// pack bundles the slots that lie below dir.
func (p *packer) pack(dir string, slots []*layer.Slot) {
	var fitting []subtree
	total := 0
	for len(slots) > 0 {
		tree := firstSubtree(dir, slots)
		slots = slots[len(tree.slots):]
		switch {
		case p.byRoot[tree.root] != nil:
		case p.fits(tree):
			fitting, total = append(fitting, tree), total+len(tree.slots)
		default:
			p.pack(tree.root, p.keepApart(tree.root, tree.slots))
		}
	}
	if total < p.sizes.Least {
		for _, tree := range fitting {
			p.leaveUnbundled(tree.slots)
		}
		return
	}
	// The names decide where a bundle ends. So a restarted daemon makes the same bundles again, apart
	// from those that have changed, and its checkpoints share with the earlier ones.
	start, size := 0, 0
	for i, tree := range fitting {
		size += len(tree.slots)
		endsHere := int(crc32.ChecksumIEEE([]byte(tree.root))>>8)%p.sizes.Usual < len(tree.slots)
		if endsHere || size >= p.sizes.Most || i == len(fitting)-1 {
			p.add(dir, fitting[start:i+1], size)
			start, size = i+1, 0
		}
	}
}

func firstSubtree(dir string, slots []*layer.Slot) subtree {
	root := slots[0].Path
	for relpath.Dir(root) != dir {
		root = relpath.Dir(root)
	}
	outside := func(i int) bool {
		_, inside := relpath.Below(root, slots[i].Path)
		return !inside
	}
	if len(slots) == 1 || outside(1) {
		return subtree{root, slots[:1]}
	}
	return subtree{root, slots[:sort.Search(len(slots), outside)]}
}

// keepApart leaves the slots of a directory itself unbundled, and returns those below it that may be bundled.
func (p *packer) keepApart(dir string, slots []*layer.Slot) []*layer.Slot {
	own := 0
	for own < len(slots) && slots[own].Path == dir {
		// A commit that takes such a slot takes what lies below it too, whatever it was asked for.
		slot := slots[own]
		if slot.Moved() || slot.Vacated || replacesDir(slot) || relpath.InGit(dir) {
			own = len(slots)
		} else {
			own++
		}
	}
	p.leaveUnbundled(slots[:own])
	return slots[own:]
}

// replacesDir reports whether a file stands where the real tree has a directory.
func replacesDir(slot *layer.Slot) bool {
	return slot.Node != nil && !slot.Node.IsDir() && slot.Base != nil && slot.Base.IsDir()
}

func (p *packer) leaveUnbundled(slots []*layer.Slot) {
	for _, slot := range slots {
		p.unbundled = append(p.unbundled, slot.Path)
		if slot.Base != nil && slot.Real != slot.Path {
			p.unbundled = append(p.unbundled, slot.Real)
		}
	}
}

func (p *packer) fits(tree subtree) bool {
	return len(tree.slots) <= p.sizes.Most && !p.aboveBundles[tree.root] && !slices.ContainsFunc(tree.slots, p.dependsOnOthers)
}

// dependsOnOthers reports whether a slot's meaning can change while the slot itself stays as it is.
func (p *packer) dependsOnOthers(slot *layer.Slot) bool {
	node := slot.Node
	displaced := slot.Path != slot.Real || slot.Buried || slot.Vacated
	renamed := p.origins[slot.Real] || node != nil && node.Origin != "" && node.Origin != slot.Real
	// Content that is still the real file's must be sealed before any commit can replace that file.
	borrows := node != nil && node.Borrowed && !node.Soft
	if displaced || renamed || borrows || p.sv.Linked()[node] || relpath.InGit(slot.Path) {
		return true
	}
	if slot.Waypoint() {
		return false
	}
	it := p.sv.ByPath[slot.Path]
	return it.Lost != "" || it.Class > plan.Ignored || p.sv.Unfinished(it)
}

func (p *packer) add(dir string, trees []subtree, size int) {
	b := &Bundle{roots: make([]string, 0, len(trees)), paths: make([]string, 0, size), Folds: !p.goesAlong(dir)}
	for _, tree := range trees {
		b.roots, p.byRoot[tree.root] = append(b.roots, tree.root), b
		for _, slot := range tree.slots {
			b.paths = append(b.paths, slot.Path)
		}
	}
	items := b.itemsIn(p.sv.Survey)
	b.Summary = plan.Summarize(dir, items)
	for _, it := range items {
		b.hasIgnored = b.hasIgnored || it.Class == plan.Ignored
		b.Folds = b.Folds && (it.IgnoredTree != "" || it.IsSoft())
		// The view tells of a change under a masking file only in the directories that it follows.
		if mask, masks := MaskOf(p.sv.Survey, it); masks && (!mask.followed || mask.HasNewer(p.sv.Real)) {
			b.masks = append(b.masks, mask)
		}
	}
	p.bundles = append(p.bundles, b)
}

// goesAlong reports whether an ordinary commit deletes a real directory at or above dir.
func (p *packer) goesAlong(dir string) bool {
	for above := range relpath.Upward(dir) {
		if it := p.sv.ByPath[above]; it.RemovesDir() && it.Class != plan.Ignored {
			return true
		}
	}
	return false
}

// itemsIn returns the bundle's items in a survey that does not leave it out.
func (b *Bundle) itemsIn(sv *plan.Survey) []*plan.Item {
	items := make([]*plan.Item, 0, len(b.paths))
	for _, path := range b.paths {
		if it := sv.ByPath[path]; it != nil {
			items = append(items, it)
		}
	}
	return items
}
