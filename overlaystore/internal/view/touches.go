package view

import (
	"context"

	"stagefs/overlaystore/internal/relpath"
	"stagefs/overlaystore/internal/trail"
)

// Each change tells the trail of its paths, once nothing can refuse it and before it is made.

// Follower takes the touches of a view.
type Follower interface {
	// Wake says that there are some. The view is locked.
	Wake()
	// Ignores asks git about a file. The view is not locked, but a write is waiting.
	Ignores(path string) bool
}

// Record starts the view's trail. It must be called before the view is used.
func (v *View) Record(follower Follower) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.follower, v.trail, v.awaited = follower, trail.New(follower.Wake), map[*node][]*trail.Version{}
}

// WithTrail lends out the trail, with the view locked.
func (v *View) WithTrail(use func(*trail.Trail)) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.trail != nil {
		use(v.trail)
	}
}

// By returns the access through which a writer makes its changes.
func (a Access) By(writer *trail.Writer) Access {
	a.writer, a.identified = writer, true
	return a
}

// records reports whether its changes go on the trail. A mount that never says who writes gets no steps.
func (a Access) records() bool { return a.v.trail != nil && (a.identified || a.source != FromMount) }

// apiWriter stands for callers in the daemon that give no name.
const apiWriter = "stagefs"

func (a Access) author() *trail.Writer {
	switch {
	case a.writer != nil:
		return a.writer
	case a.source == FromMount:
		return a.v.trail.Unnamed()
	}
	if a.v.unnamedCaller == nil {
		a.v.unnamedCaller = trail.Call(apiWriter)
	}
	return a.v.unnamedCaller
}

// touchName notes a change to a name, which old has now, if anything does. It returns the path.
func (a Access) touchName(d *node, name string, old *node, isDir bool) string {
	if !a.records() {
		return ""
	}
	path := relpath.Join(d.path(), name)
	if touch := a.v.trail.Write(a.author(), path, isDir); touch != nil {
		touch.Before, touch.WasEmpty = a.v.version(old), old != nil && old.IsRegular() && old.Size == 0
	}
	return path
}

// touchNode notes a change to a node, under each of its names.
func (a Access) touchNode(n *node) {
	for _, e := range n.links {
		a.touchName(e.parent, e.name, n, n.dir != nil)
	}
}

// touchRemoval notes that a name is about to go.
func (a Access) touchRemoval(d *node, name string, n *node) {
	if path := a.touchName(d, name, n, n.dir != nil); path != "" {
		a.v.trail.Removed(path)
	}
}

// touchContent is touchNode for a write. The file's content lock is held. mu may be released, since
// what the file holds must be a body first if an earlier step needs it.
func (a Access) touchContent(n *node) {
	v := a.v
	for a.touchNode(n); len(v.awaited[n]) > 0; a.touchNode(n) {
		if v.isLargeAndIgnored(n) {
			v.resolveVersions(n)
		} else {
			v.sealVersions(context.Background(), n)
		}
	}
}

// isLargeAndIgnored asks git about a file that would take longer to seal than git takes to answer.
func (v *View) isLargeAndIgnored(n *node) (ignored bool) {
	const large = 1 << 20
	if n.Work == 0 || n.Size < large || len(n.links) != 1 {
		return false
	}
	path, rules := n.path(), v.trail.Rules()
	if v.aside(func() { ignored = v.follower.Ignores(path) }); ignored {
		v.trail.Ignore(rules, path, false)
	}
	return ignored
}

// touchMove notes a rename or an exchange.
func (a Access) touchMove(m move, exchange bool) {
	v := a.v
	if !a.records() {
		return
	}
	from, to := relpath.Join(m.from.path(), m.oldName), relpath.Join(m.to.path(), m.newName)
	if m.newName == indexName && gitDir(m.to) != nil && m.other != nil && !exchange {
		a.touchRemoval(m.from, m.oldName, m.n)
		v.trail.Settle(to)
		v.trail.Add(&trail.Touch{Writer: a.author(), Path: to, Before: v.version(m.other), Replacement: v.version(m.n)})
		return
	}
	isDir := m.n.dir != nil
	a.touchName(m.to, m.newName, m.other, isDir)
	if !exchange {
		a.touchRemoval(m.from, m.oldName, m.n)
		a.touchTrees(movedTree{m.n, from, to})
		return
	}
	a.touchName(m.from, m.oldName, m.n, isDir)
	a.touchTrees(movedTree{m.n, from, to}, movedTree{m.other, to, from})
}

// movedTree is a node on its way from one path to another.
type movedTree struct {
	top      *node
	from, to string
}

// touchTrees notes the names that move along with directories. All leave before any arrives.
func (a Access) touchTrees(trees ...movedTree) {
	v := a.v
	var arrivals []*trail.Touch
	for _, tree := range trees {
		if tree.top.dir == nil || v.trail.Ignores(tree.from, true) && v.trail.Ignores(tree.to, true) {
			continue
		}
		names := v.namesBelow(tree, tree.top, relpath.Top, nil)
		v.trail.Add(&trail.Touch{Kind: trail.Left, Writer: a.author(), Path: tree.from, Below: names})
		arrivals = append(arrivals, &trail.Touch{Kind: trail.Arrived, Writer: a.author(), Path: tree.to, Below: names})
	}
	for _, arrival := range arrivals {
		v.trail.Add(arrival)
		v.trail.RulesChanged() // rule files may be among the names
	}
}

// namesBelow reads no real directory: moving a large tree must cost only what is staged in it.
func (v *View) namesBelow(tree movedTree, d *node, below string, names []trail.Name) []trail.Name {
	if !d.staged || !d.dir.listed {
		return append(names, trail.Name{Path: below, Version: v.version(d), Unread: true})
	}
	for name, e := range d.dir.entries {
		path, isDir := relpath.Join(below, name), e.node.dir != nil
		from := relpath.Join(tree.from, path)
		v.trail.Settle(from)
		if v.trail.Ignores(from, isDir) && v.trail.Ignores(relpath.Join(tree.to, path), isDir) {
			continue
		}
		if names = append(names, trail.Name{Path: path, Version: v.version(e.node)}); isDir {
			names = v.namesBelow(tree, e.node, path, names)
		}
	}
	return names
}

const indexName = "index"

// noteRuleChange is told of every changed name, since some decide what git ignores.
func (v *View) noteRuleChange(d *node, name string) {
	if v.trail == nil {
		return
	}
	isRuleFile := name == ".gitignore" && !v.trail.Ignores(d.path(), true)
	if isRuleFile || name == gitName || (name == indexName || name == "exclude") && gitDir(d) != nil {
		v.trail.RulesChanged()
	}
}

// ObservePaths puts on the trail what the paths hold now.
func (v *View) ObservePaths(paths []string) {
	for _, path := range paths {
		v.mu.Lock()
		v.trail.Add(&trail.Touch{Kind: trail.Observed, Path: path, Before: v.version(v.walk(v.root, path))})
		v.unlock()
	}
}
