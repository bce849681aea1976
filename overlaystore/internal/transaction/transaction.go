// Package transaction changes the real tree all at once, or not at all.
//
// New files and whole new trees are built under temporary names. Renames then put them in place
// and set aside what they replace, so nothing is destroyed while the outcome is open, and what was
// set aside is checked against the plan. The Journal names every step with the inode that it
// moves, so RollBack can tell from the tree alone how far a dead process got. The caller stores the
// journal before each phase, and calls Finish once it has recorded that the transaction stands.
//
// Temporary names lie in directories that the transaction neither moves nor removes.
package transaction

import (
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strconv"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/relpath"
)

// Change is what happens at one name.
type Change struct {
	// Path is the name once all has landed, and Real is the name now; "" if it has none yet.
	Path, Real string
	// Old is what is there now, or nil. A directory's contents are changes of their own.
	Old *layer.Base
	// New is what will be there, or nil. A directory with an Origin is that real directory, which
	// Source describes: it is moved here unless it is here already.
	New    *layer.Record
	Source *layer.Base
	// LinkTo is a real file, if any, of which New is to be another name.
	LinkTo string
}

func (c *Change) moves() bool { return c.Source != nil && c.New.Origin != c.Real }

// Phase is how far a transaction may have got.
type Phase uint8

// The phases.
const (
	// Building has made only temporary files, and opened up directories.
	Building Phase = iota
	// Swapping may have done any of the steps.
	Swapping
	// Landed stands, and has only to be cleaned up.
	Landed
)

// Journal is the durable record of a transaction.
type Journal struct {
	ID    string
	Phase Phase
	Steps []*Step
	// Opened has the directories whose mode is widened for the transaction, by their paths before it.
	Opened []ModeChange
	// Closed has the directories whose attributes are set after it, parents first.
	Closed []DirChange
}

// Step is the renames at one path.
type Step struct {
	Path string
	// In is the temporary name of what goes to Path, and Ino its inode; "" for a removal.
	In  string
	Ino uint64
	// Moves says that In is a real directory, under its own name or parked under a temporary one.
	Moves bool
	// Built lists what was made at In.
	Built []Item
	// Aside is where what is at Path goes, unless it is exchanged with In; "" if nothing is there.
	Aside string
	// Displaced lists what is expected there; nothing if it is a real directory setting out.
	Displaced []Item
	// Parent is the inode of the directory that it is expected in.
	Parent uint64
	// waiting says that the step has not begun. Only the process that planned it can know that.
	waiting bool
}

// Item is a file at or below a step's path.
type Item struct {
	Path        string // relative to the step's
	Mode        uint32
	Ino         uint64
	Size, Mtime int64
	// Hash and Target are enough to make a displaced file again.
	Hash   bodies.Hash
	Target string
}

// ModeChange is a directory's permissions before and during a transaction.
type ModeChange struct {
	Path           string
	Before, During uint32
}

// DirChange is a directory's final attributes, and those that they replace.
type DirChange struct {
	Path     string
	From, To layer.Meta
}

// PathError is a failure at one path of the workspace.
type PathError struct {
	Path string
	Err  error
}

func (e *PathError) Error() string { return e.Path + ": " + e.Err.Error() }

// Unwrap returns the cause.
func (e *PathError) Unwrap() error { return e.Err }

func failedAt(path string, err error) error {
	if err == nil {
		return nil
	}
	return &PathError{path, err}
}

// ErrChanged is a real file that is no longer the one that was planned for.
var ErrChanged = errors.New("changed in the real tree just now")

// Site is where transactions happen.
type Site struct {
	Real   *realtree.Tree
	Bodies *bodies.Store
	// RescueDir takes the files that can be neither put back nor deleted. Notify tells the owner.
	RescueDir string
	Notify    func(message string)
	FailPoint func(name string) error
}

// Transaction is one set of changes on its way.
type Transaction struct {
	*Site
	Journal
	builds []build
	// Placed has the identity, less the ctime, of each file built, by its final path.
	Placed map[string]realtree.Identity
}

// build is one file to make, at below under its step's In.
type build struct {
	step   *Step
	below  string
	change *Change
}

// Plan turns changes, sorted by Path, into steps. It changes nothing.
func (s *Site) Plan(changes []*Change) *Transaction {
	t := &Transaction{Site: s, Journal: Journal{ID: rand.Text()[:realtree.TempIDLength]}, Placed: map[string]realtree.Identity{}}
	leaving, arriving, names := relpath.Set{}, relpath.Set{}, 0
	// The outermost directory that comes or goes above a path is in one that stays.
	tempName := func(path string, unsteady relpath.Set) string {
		for above := range relpath.Above(path) {
			if unsteady[above] {
				path = above
			}
		}
		names++
		return relpath.Join(relpath.Dir(path), realtree.TempPrefix+t.ID+"-"+strconv.Itoa(names))
	}
	parked := map[string]string{}
	for _, change := range changes {
		if change.moves() {
			parked[change.New.Origin], leaving[change.New.Origin] = "", true
		}
		if change.Old != nil {
			leaving[change.Real] = true
		}
		if change.New != nil && (change.Source == nil || change.moves()) {
			arriving[change.Path] = true
		}
	}
	for _, origin := range slices.Backward(slices.SortedFunc(maps.Keys(parked), relpath.Compare)) {
		// It is parked only if its place is needed, or goes away, before it is its turn to move.
		if parked[origin] = origin; !arriving.Covers(origin) && !leaving.Covers(relpath.Dir(origin)) {
			continue
		}
		parked[origin] = tempName(origin, leaving)
		t.Steps = append(t.Steps, &Step{Path: origin, Aside: parked[origin]})
	}

	displaced := groupDisplaced(changes)
	builtDirs := map[string]*Step{}
	for _, change := range changes {
		t.planAttributes(change)
		step := builtDirs[relpath.Dir(change.Path)]
		if step == nil || change.New == nil || change.Source != nil {
			step = &Step{Path: change.Path, Displaced: displaced[change], waiting: true}
			if step.Displaced != nil {
				parent, _ := s.Real.Lstat(relpath.Dir(change.Real))
				step.Aside, step.Parent = tempName(change.Path, arriving), parent.Ino
			}
			if change.moves() {
				step.In, step.Ino, step.Moves = parked[change.New.Origin], change.Source.Ino, true
			} else if change.New != nil && change.Source == nil {
				step.In = tempName(change.Path, arriving)
			}
			if step.In != "" || step.Aside != "" {
				t.Steps = append(t.Steps, step)
			}
		}
		if change.New != nil && change.Source == nil {
			below, _ := relpath.Below(step.Path, change.Path)
			if t.builds = append(t.builds, build{step, below, change}); change.New.IsDir() {
				builtDirs[change.Path] = step
			}
		}
	}
	return t
}

// groupDisplaced lists what goes aside under the outermost change that takes it along.
func groupDisplaced(changes []*Change) map[*Change][]Item {
	byReal := slices.DeleteFunc(slices.Clone(changes), func(c *Change) bool { return c.Old == nil })
	slices.SortFunc(byReal, func(a, b *Change) int { return relpath.Compare(a.Real, b.Real) })
	groups, outermost := map[*Change][]Item{}, map[string]*Change{}
	for _, change := range byReal {
		outer := outermost[relpath.Dir(change.Real)]
		if outer == nil {
			outer = change
		}
		if change.Old.IsDir() {
			outermost[change.Real] = outer
		}
		below, _ := relpath.Below(outer.Real, change.Real)
		old := change.Old
		groups[outer] = append(groups[outer], Item{below, old.Mode, old.Ino, old.Size, old.Mtime, old.Hash, old.Target})
	}
	return groups
}

const ownerAccess = 0o700

// planAttributes lets a directory be written during the transaction, if it could be before or can after.
func (t *Transaction) planAttributes(change *Change) {
	switch record := change.New; {
	case record == nil || !record.IsDir():
	case change.Source != nil && change.Source.Meta != record.Meta:
		before := change.Source.Mode
		t.Opened = append(t.Opened, ModeChange{record.Origin, before, before | record.Mode&ownerAccess})
		t.Closed = append(t.Closed, DirChange{change.Path, change.Source.Meta, record.Meta})
	case change.Source == nil && record.Mode&ownerAccess != ownerAccess:
		t.Closed = append(t.Closed, DirChange{change.Path, record.Meta, record.Meta})
	}
}

// MarkBodies adds the bodies that a roll-back may need.
func (j *Journal) MarkBodies(used map[bodies.Hash]bool) {
	for _, step := range j.Steps {
		for _, item := range step.Displaced {
			used[item.Hash] = true
		}
	}
}
