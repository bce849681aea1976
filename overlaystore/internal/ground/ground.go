// Package ground is what lies under the view of a branch session: the files of one commit, with the
// real files that its rules ignore showing between them. It knows nothing of git; a Source does.
//
// The commit's files are fixed. Each has an identity of its own that never changes, so to a view and
// to the store it is a real file that nobody ever edits. Its bytes are borrowed from the real file of
// that name while that is known to be equal, and otherwise come from a copy that is checked out when
// it is first read. Only its time moves: it is the real file's while the two are equal, and else the
// start of the session, before which the view puts all the real tree's build output.
//
// A directory of the layout stands over a real one, of which it shows what the source says. Below a
// real directory that shows whole, requests go straight to the real tree.
//
// Locks are taken in this order: Ground.applying, Ground.mu, fixed.mu.
package ground

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/lower"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/relpath"
	"stagefs/overlaystore/internal/watch"
)

// Ground implements lower.Tree. Several views may share one.
type Ground struct {
	real   lower.Live
	source Source
	layout *Layout
	// home is its directory in the store.
	home string
	// top is the real top directory as it was when the ground was opened.
	top realtree.Stat
	// origins are the trees that Dir.Origin names.
	origins []*realtree.Tree

	queue    *watch.Queue
	applying sync.Mutex // held from taking events off the queue until they are passed on
	followed followed
	stop     func()
	// life ends when the ground is closed.
	life context.Context
	// checkingOut makes readers that miss a copy together share one checkout.
	checkingOut sync.Mutex

	// byIno has the files of the layout, and never changes. followedByIno has each other *fixed. Neither
	// needs mu, since a view asks at each read.
	byIno         map[uint64]*fixed
	followedByIno sync.Map

	mu   sync.Mutex // guards dirs, and every dir
	dirs map[string]*dir
	// byID has the directories that have been visited or searched.
	byID   map[uint64]*dir
	lastID uint64
}

var _ lower.Tree = (*Ground)(nil)

// Open loads the ground whose directory is home, or has the source describe it if it is new there.
func Open(ctx context.Context, home string, since int64, real lower.Live, source Source) (*Ground, error) {
	g := &Ground{real: real, source: source, home: home, queue: watch.NewQueue(), dirs: map[string]*dir{}, byID: map[uint64]*dir{}}
	var err error
	if g.top, err = real.Lstat(relpath.Top); err != nil {
		return nil, err
	}
	var writing errgroup.Group
	if g.layout = g.readLayout(); g.layout == nil || g.layout.Since != since {
		if g.layout, err = g.describe(ctx, since); err != nil {
			return nil, err
		}
		writing.Go(g.writeLayout)
	}
	if err := source.Open(ctx, g.layout); err != nil {
		return nil, errors.Join(err, writing.Wait())
	}
	g.build()
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan struct{})
	g.life, g.stop = life, func() { cancel(); <-stopped }
	g.followOrWarn(ctx) // staged work must be within reach even if git is not
	go func() {
		defer close(stopped)
		g.run(life)
	}()
	if err := writing.Wait(); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

func (g *Ground) build() {
	g.dirs[relpath.Top] = &dir{path: relpath.Top, real: place{g.real.Tree, relpath.Top}}
	for _, wanted := range g.layout.Dirs {
		d := g.ensureDir(wanted.Path)
		if wanted.Closed || wanted.Origin != "" {
			d.real = place{}
		}
		// A repository that has gone leaves the session its files.
		if tree, err := realtree.Open(wanted.Origin); err == nil {
			g.origins, d.real = append(g.origins, tree), place{tree, relpath.Top}
		}
	}
	g.byIno = make(map[uint64]*fixed, len(g.layout.Files))
	for _, file := range g.layout.Files {
		g.byIno[file.Ino] = g.add(file)
	}
}

func (g *Ground) ensureDir(path string) *dir {
	d := g.dirs[path]
	if d == nil {
		above, name := relpath.Split(path)
		d = g.ensureDir(above).newChild(name)
		if d.parent.dirs == nil {
			d.parent.dirs = map[string]*dir{}
		}
		g.dirs[path], d.parent.dirs[name] = d, d
	}
	return d
}

func (g *Ground) add(file *File) *fixed {
	above, name := relpath.Split(file.Path)
	d := g.ensureDir(above)
	if d.files == nil {
		d.files = map[string]*fixed{}
	}
	f := &fixed{File: file, ground: g, dir: d, equal: file.Real}
	d.files[name] = f
	return f
}

// Close gives back the watches and descriptors. No view may use the ground any more.
func (g *Ground) Close() {
	g.stop()
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, d := range g.byID {
		g.unwatch(d)
	}
	g.followed.unwatch(g)
	for _, tree := range g.origins {
		_ = tree.Close() // it was only read
	}
}

// Since implements lower.Tree.
func (g *Ground) Since() int64 { return g.layout.Since }

// Follow implements lower.Tree.
func (g *Ground) Follow() bool {
	if !g.real.Follow() {
		return false
	}
	g.queue.Overflow()
	return true
}

// HardLinks implements lower.Tree. It may name real files that do not show.
func (g *Ground) HardLinks() map[uint64][]string { return g.real.HardLinks() }

// Fixed implements lower.Tree.
func (g *Ground) Fixed(ino uint64) io.ReaderAt {
	if ino < firstIno {
		return nil
	}
	if f := g.byIno[ino]; f != nil {
		return f
	}
	if f, found := g.followedByIno.Load(ino); found {
		return f.(*fixed)
	}
	return nil
}

// DiskBytes adds up the copies of files that the real tree could not lend.
func (g *Ground) DiskBytes() (total int64) {
	copies, _ := os.ReadDir(g.copiesDir())
	for _, entry := range copies {
		if info, err := entry.Info(); err == nil {
			total += info.Size()
		}
	}
	return total
}

// Check reads each copy, and returns the paths of those that are damaged. They are dropped, and so
// checked out again when they are needed.
func (g *Ground) Check() (damaged []string) {
	for _, file := range g.layout.Files {
		f := g.byIno[file.Ino]
		f.mu.Lock()
		f.copyIsSound = false
		f.mu.Unlock()
		copied, err := f.openCopy()
		if err == nil {
			_ = copied.Close()
		} else if !errors.Is(err, fs.ErrNotExist) {
			damaged = append(damaged, file.Path)
		}
	}
	return damaged
}

func isLink(mode uint32) bool { return mode&unix.S_IFMT == unix.S_IFLNK }
