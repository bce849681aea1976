package review

import (
	"cmp"
	"slices"
	"strings"

	"stagefs/control"
)

// tree is the list of changes by directory. Its first row stands for all of them.
type tree struct {
	all []control.Change
	// filter hides the paths that do not contain it.
	filter      string
	closed      map[string]bool
	rows        []row
	cursor, top int
}

// row is a change, a directory of changes, or both.
type row struct {
	path, label string
	depth       int
	change      *control.Change
	// covers has the changes at and below it.
	covers []control.Change
}

func (r row) hasChildren() bool { return r.change == nil || len(r.covers) > 1 }

// treeOrder keeps what is in a directory right after it: "a", "a/b", "a.txt".
func treeOrder(a, b control.Change) int {
	weight := func(c byte) int {
		if c == '/' {
			return -1
		}
		return int(c)
	}
	for i := range min(len(a.Path), len(b.Path)) {
		if a.Path[i] != b.Path[i] {
			return cmp.Compare(weight(a.Path[i]), weight(b.Path[i]))
		}
	}
	return cmp.Compare(len(a.Path), len(b.Path))
}

func (t *tree) selected() row {
	if len(t.rows) == 0 {
		return row{}
	}
	return t.rows[t.cursor]
}

// setChanges takes changes in treeOrder.
func (t *tree) setChanges(changes []control.Change) {
	t.all = changes
	t.rebuild()
}

func (t *tree) setFilter(filter string) {
	t.filter, t.rows, t.cursor = filter, nil, 0
	t.rebuild()
}

// rebuild keeps the cursor on its path, or else moves it to the nearest change.
func (t *tree) rebuild() {
	shown, previous, hadRows := t.all, t.selected().path, len(t.rows) > 0
	if t.filter != "" {
		shown = slices.DeleteFunc(slices.Clone(shown), func(change control.Change) bool { return !matches(string(change.Path), t.filter) })
	}
	if t.rows = nil; len(shown) == 0 {
		t.cursor = 0
		return
	}
	t.rows = []row{{covers: shown}}
	t.addRows(shown, "", 0)
	if same := slices.IndexFunc(t.rows, func(r row) bool { return r.path == previous }); hadRows && same >= 0 {
		t.cursor = same
		return
	}
	if t.cursor = min(t.cursor, len(t.rows)-1); t.selected().change == nil {
		t.toChange(1, 0)
	}
}

// addRows lists changes whose paths all start with prefix.
func (t *tree) addRows(changes []control.Change, prefix string, depth int) {
	for len(changes) > 0 {
		name, _, _ := strings.Cut(string(changes[0].Path)[len(prefix):], "/")
		path, end := prefix+name, 1
		for end < len(changes) && within(changes[end], path) {
			end++
		}
		r := row{depth: depth, covers: changes[:end]}
		// Directories that lead only to one another share a row.
		for string(changes[0].Path) != path {
			next, _, deeper := strings.Cut(string(changes[0].Path)[len(path)+1:], "/")
			if !deeper || !within(changes[end-1], path+"/"+next) {
				break
			}
			path += "/" + next
		}
		r.path, r.label, changes = path, path[len(prefix):], changes[end:]
		below := r.covers
		for len(below) > 0 && string(below[0].Path) == path {
			r.change, below = &below[0], below[1:]
		}
		if t.rows = append(t.rows, r); !t.closed[path] || t.filter != "" {
			t.addRows(below, path+"/", depth+1)
		}
	}
}

func within(change control.Change, dir string) bool {
	rest, found := strings.CutPrefix(string(change.Path), dir)
	return found && (rest == "" || rest[0] == '/')
}

// matches ignores case unless the query has a capital.
func matches(text, query string) bool {
	if query == strings.ToLower(query) {
		text = strings.ToLower(text)
	}
	return strings.Contains(text, query)
}

func (t *tree) move(by int) { t.cursor = max(0, min(t.cursor+by, len(t.rows)-1)) }

// toChange moves in a direction to the next change or closed directory, passing over skip rows first.
func (t *tree) toChange(step, skip int) (moved bool) {
	for i := t.cursor + step*(skip+1); i >= 0 && i < len(t.rows); i += step {
		if r := t.rows[i]; r.change != nil || t.closed[r.path] {
			t.cursor = i
			return true
		}
	}
	return false
}

// pastSelected moves to the first change that the selected row does not cover.
func (t *tree) pastSelected() (moved bool) {
	inside := slices.IndexFunc(t.rows[t.cursor+1:], func(r row) bool { return r.depth <= t.selected().depth })
	return t.cursor > 0 && inside >= 0 && t.toChange(1, inside)
}

func (t *tree) setClosed(closed bool) {
	if r := t.selected(); r.path != "" && r.hasChildren() {
		t.closed[r.path] = closed
		t.rebuild()
	}
}

// closeOrAscend closes an open directory, and otherwise goes to the one above.
func (t *tree) closeOrAscend() {
	from := t.selected()
	if from.hasChildren() && !t.closed[from.path] {
		t.setClosed(true)
		return
	}
	for t.cursor > 0 && t.selected().depth >= from.depth {
		t.cursor--
	}
}

func (t *tree) scroll(height int) { t.top = scrolled(t.top, t.cursor, len(t.rows), height) }

// scrolled returns the first row to show of a list, so that the cursor keeps clear of the edges.
func scrolled(top, cursor, rows, height int) int {
	margin := min(2, height/4)
	return max(0, min(max(top, cursor+margin-height+1), cursor-margin, rows-height))
}
