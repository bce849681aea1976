package ground

import (
	"bytes"
	"context"
	"io/fs"
	"log/slog"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/relpath"
	"stagefs/overlaystore/internal/watch"
)

// followed is the files that the source makes from real ones. Each version is a fixed file of its
// own, so a change looks like a rename over the old one. Ground.applying guards it.
type followed struct {
	files map[string]*fixed
	// replaced has the latest versions that have lost their name, for programs that have them open.
	replaced []*fixed
	// watches has the directories in Layout.Followed and those that hold its paths.
	watches map[followedWatch]bool
	// names has the last name of each of those paths.
	names       map[string]bool
	unwatchable atomic.Bool
	failed      bool
	// notify is the function that OnFollow was given, if any.
	notify func(context.Context)
}

// OnFollow has notify called whenever a followed file gets a new version. It must not block. Its context
// ends when the ground is closed.
func (g *Ground) OnFollow(notify func(context.Context)) {
	g.applying.Lock()
	defer g.applying.Unlock()
	g.followed.notify = notify
}

type followedWatch struct {
	watch int
	as    uint64
}

// The IDs under which the followed paths are watched.
const (
	inFollowedTree    = math.MaxUint64
	aboveFollowedPath = math.MaxUint64 - 1
)

func (f *followed) concerns(event watch.Event) bool {
	return event.Dir == inFollowedTree && !strings.HasSuffix(event.Name, ".lock") || event.Dir == aboveFollowedPath && f.names[event.Name]
}

func (f *followed) watch(g *Ground) {
	old := f.watches
	f.watches, f.names = map[followedWatch]bool{}, map[string]bool{}
	unwatchable := false
	add := func(path string, as uint64) {
		fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return // the directory above it reports it if it appears
		}
		defer realtree.Release(fd)
		watch, err := g.real.Watcher.Add(fd, g.queue, as)
		f.watches[followedWatch{watch, as}], unwatchable = true, unwatchable || err != nil
	}
	for _, path := range g.layout.Followed {
		f.names[filepath.Base(path)] = true
		add(filepath.Dir(path), aboveFollowedPath)
		_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				if slices.Contains(g.layout.Unwatched, path) {
					return fs.SkipDir
				}
				add(path, inFollowedTree)
			}
			return nil
		})
	}
	f.unwatchable.Store(unwatchable)
	for gone := range old {
		if !f.watches[gone] && gone.watch != 0 {
			g.real.Leave(gone.watch, g.asVisitor(gone.as))
		}
	}
}

func (f *followed) unwatch(g *Ground) {
	for each := range f.watches {
		if each.watch != 0 {
			g.real.Leave(each.watch, g.asVisitor(each.as))
		}
	}
}

// follow brings the followed files up to date.
func (g *Ground) follow(ctx context.Context) error {
	f := &g.followed
	f.watch(g)
	contents, newRules, err := g.source.Follow(ctx)
	if f.failed = err != nil; f.failed {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	current := map[string]*fixed{}
	for path, old := range f.files {
		if content, stays := contents[path]; stays && bytes.Equal(content, old.Content) {
			current[path] = old
		} else {
			g.retire(old)
		}
	}
	for path, content := range contents {
		if current[path] == nil {
			current[path] = g.add(&File{
				Path: path, Mode: unix.S_IFREG | 0o666&^g.layout.Umask, Ino: inoOf(path + "\x00" + string(content)),
				Size: int64(len(content)), Content: content,
			})
			g.followedByIno.Store(current[path].Ino, current[path])
			g.tellAbove(path)
			if f.notify != nil {
				f.notify(g.life)
			}
		}
	}
	if f.files = current; newRules {
		g.startOver(g.dirs[relpath.Top])
	}
	return nil
}

func (g *Ground) followOrWarn(ctx context.Context) {
	warned := g.followed.failed
	if err := g.follow(ctx); err != nil && !warned && ctx.Err() == nil {
		slog.Warn("a branch session cannot follow the real repository", "error", err)
	}
}

func (g *Ground) retire(old *fixed) {
	const remembered = 8
	f := &g.followed
	_, name := relpath.Split(old.Path)
	delete(old.dir.files, name)
	old.dir.tell(name, false)
	if f.replaced = append(f.replaced, old); len(f.replaced) > remembered {
		g.followedByIno.CompareAndDelete(f.replaced[0].Ino, f.replaced[0])
		f.replaced = f.replaced[1:]
	}
}

// tellAbove announces a new file, and the directories that may have come with it.
func (g *Ground) tellAbove(path string) {
	for each := range relpath.Upward(path) {
		if above, name := relpath.Split(each); each != relpath.Top {
			g.dirs[above].tell(name, false)
		}
	}
}
