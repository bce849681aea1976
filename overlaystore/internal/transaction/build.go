package transaction

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/progress"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/relpath"
)

const (
	// Past this many files, one sync of the whole filesystem is quicker than one for each.
	fewFiles                = 64
	maxWriters, queuedFiles = 8, 32
)

// Build makes the new files under their temporary names, durably.
func (t *Transaction) Build(ctx context.Context) error {
	for _, opened := range t.Opened {
		if err := t.chmod(opened.Path, opened.During); err != nil {
			return failedAt(opened.Path, err)
		}
	}
	stats, err := t.makeAll(ctx)
	if err != nil {
		return err
	}
	unsynced := relpath.Set{}
	for i, b := range t.builds {
		stat := stats[i]
		if b.below == relpath.Top {
			b.step.Ino = stat.Ino
		}
		b.step.Built = append(b.step.Built, Item{Path: b.below, Mode: stat.Mode, Ino: stat.Ino, Size: stat.Size, Mtime: stat.Mtime})
		t.Placed[b.change.Path] = realtree.Identity{Ino: stat.Ino, Size: stat.Size, Mtime: stat.Mtime}
		temp := b.temp()
		if unsynced[relpath.Dir(temp)] = true; b.change.New.IsRegular() {
			unsynced[temp] = true
		}
	}
	progress.Report(ctx, "write", len(t.builds), len(t.builds))
	return t.sync(unsynced)
}

func (b build) temp() string { return relpath.Join(b.step.In, b.below) }

// makeAll makes directories in order, files side by side, and then further names of those. It returns
// when all that it started has ended, with the failure of the earliest build.
func (t *Transaction) makeAll(ctx context.Context) ([]realtree.Stat, error) {
	stats, failures := make([]realtree.Stat, len(t.builds)), make([]error, len(t.builds))
	var failed atomic.Bool
	note := func(i int, err error) {
		if err != nil {
			failures[i] = failedAt(t.builds[i].change.Path, err)
			failed.Store(true)
		}
	}
	makeOne := func(i int, firstName string) {
		var err error
		b := t.builds[i]
		stats[i], err = t.make(ctx, b.temp(), b.change.New, cmp.Or(firstName, b.change.LinkTo))
		note(i, err)
	}

	var writers sync.WaitGroup
	files := make(chan int, queuedFiles)
	for range min(runtime.GOMAXPROCS(0), maxWriters) {
		writers.Go(func() {
			for i := range files {
				makeOne(i, "")
			}
		})
	}
	firstNames := map[*layer.Record]string{}
	var laterNames []int
	for i, b := range t.builds {
		progress.Report(ctx, "write", i, len(t.builds))
		if note(i, errors.Join(ctx.Err(), t.FailPoint("build"))); failed.Load() {
			break
		}
		switch record := b.change.New; {
		case record.IsDir():
			makeOne(i, "")
		case firstNames[record] != "":
			laterNames = append(laterNames, i)
		default:
			firstNames[record] = b.temp()
			files <- i
		}
	}
	close(files)
	writers.Wait()
	for _, i := range laterNames {
		if !failed.Load() {
			makeOne(i, firstNames[t.builds[i].change.New])
		}
	}
	return stats, cmp.Or(failures...)
}

// make creates one file, as a hard link to firstName if there is one.
func (s *Site) make(ctx context.Context, path string, record *layer.Record, firstName string) (stat realtree.Stat, err error) {
	err = s.Real.At(path, func(dir int, name string) error {
		if firstName != "" && s.Real.At(firstName, func(firstDir int, first string) error {
			return unix.Linkat(firstDir, first, dir, name, 0)
		}) == nil {
			return nil
		}
		meta := record.Meta
		switch {
		case record.IsRegular():
			return s.writeFile(ctx, dir, name, record, &stat)
		case record.IsDir():
			meta.Mode |= ownerAccess
			err = unix.Mkdirat(dir, name, ownerAccess)
		case record.IsSymlink():
			err = unix.Symlinkat(record.Target, dir, name)
		default:
			err = unix.Mknodat(dir, name, record.Type()|0o600, int(record.Rdev))
		}
		if err != nil {
			return err
		}
		return setMeta(realtree.ProcPath(dir, name), layer.Meta{UID: uint32(unix.Geteuid()), GID: ^uint32(0)}, meta)
	})
	if err == nil && !stat.Exists() {
		stat, err = s.Real.Lstat(path)
	}
	return stat, err
}

func (s *Site) writeFile(ctx context.Context, dir int, name string, record *layer.Record, stat *realtree.Stat) (err error) {
	fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, unix.Close(fd)) }()
	if err := s.Bodies.CopyTo(ctx, fd, record.Body, record.Size); err != nil {
		return err
	}
	if *stat, err = realtree.Fstat(fd); err != nil {
		return err
	}
	if record.Xattrs == "" && stat.UID == record.UID && stat.GID == record.GID {
		err = unix.Fchmod(fd, record.Mode&^unix.S_IFMT)
	} else {
		err = setMeta(realtree.ProcPath(dir, name), layer.MetaOf(*stat), record.Meta)
	}
	if err != nil {
		return err
	}
	times := []unix.Timespec{unix.NsecToTimespec(record.Atime), unix.NsecToTimespec(record.Mtime)}
	if err := unix.UtimesNanoAt(dir, name, times, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	*stat, err = realtree.Fstat(fd)
	return err
}

// setMeta gives a file its owner, extended attributes and mode. An owner or attribute that this
// user or filesystem cannot set is left out, as cp -a would.
func setMeta(path string, from, to layer.Meta) error {
	if from.UID != to.UID || from.GID != to.GID {
		if unix.Lchown(path, int(to.UID), int(to.GID)) != nil {
			_ = unix.Lchown(path, -1, int(to.GID))
		}
	}
	if to.IsSymlink() {
		return nil
	}
	wanted := to.Xattrs.Unpack()
	for name := range from.Xattrs.Unpack() {
		if _, kept := wanted[name]; !kept && strings.HasPrefix(name, "user.") {
			_ = unix.Lremovexattr(path, name)
		}
	}
	for name, value := range wanted {
		if err := unix.Lsetxattr(path, name, []byte(value), 0); errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
			return err
		}
	}
	return unix.Chmod(path, to.Mode&^unix.S_IFMT)
}

// withDir calls use with a name for the directory at path that no symbolic link can redirect.
func (s *Site) withDir(path string, use func(name string) error) error {
	fd, err := s.Real.OpenAt(path, unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer realtree.Release(fd)
	return use(realtree.ProcPath(fd, ""))
}

func (s *Site) chmod(dir string, mode uint32) error {
	return s.withDir(dir, func(name string) error { return unix.Chmod(name, mode&^unix.S_IFMT) })
}

// sync makes files and directories durable. Those that have gone need not be.
func (s *Site) sync(paths relpath.Set) error {
	synced := map[uint64]bool{}
	for path := range paths {
		stat, err := s.Real.Lstat(path)
		if err == nil && (!stat.Exists() || synced[stat.Dev]) {
			continue
		}
		whole := len(paths) > fewFiles
		fd, err := s.Real.OpenAt(path, unix.O_RDONLY|unix.O_NONBLOCK, 0)
		// What cannot be read is synced with its filesystem, through a directory that can.
		for above := path; errors.Is(err, unix.EACCES) && above != relpath.Top; whole = true {
			above = relpath.Dir(above)
			fd, err = s.Real.OpenDir(above)
		}
		switch {
		case realtree.Absent(err):
			continue
		case err != nil:
			return failedAt(path, err)
		case whole:
			err, synced[stat.Dev] = unix.Syncfs(fd), true
		default:
			err = unix.Fsync(fd)
		}
		if realtree.Release(fd); err != nil && !errors.Is(err, unix.EINVAL) {
			return failedAt(path, err)
		}
	}
	return nil
}

// matches reports whether a file is still the one that an item describes. With reread it also
// hashes what is small, since a write can keep size and times.
func (s *Site) matches(path string, stat realtree.Stat, item Item, reread bool) bool {
	if stat.IsDir() || item.Mode&unix.S_IFMT == unix.S_IFDIR {
		return stat.Mode&unix.S_IFMT == item.Mode&unix.S_IFMT
	}
	if stat.Mode != item.Mode || stat.Size != item.Size || stat.Mtime != item.Mtime {
		return false
	}
	// overlayfs may give a file of its lower layer another inode as it is renamed. Its content decides then.
	sameInode := stat.Ino == item.Ino
	switch {
	case !sameInode && item.Target != "":
		target, _ := s.Real.Readlink(path)
		return target == item.Target
	case !item.Hash.Known():
		return sameInode
	case sameInode && (!reread || item.Size > bodies.MaxText):
		return true
	}
	fd, _, err := s.Real.OpenRegular(path)
	if err != nil {
		return false
	}
	defer realtree.Release(fd)
	hash, err := bodies.Sum(context.Background(), fd, item.Size)
	return err == nil && hash == item.Hash
}
