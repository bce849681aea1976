package ground

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/realtree"
)

// fixed is a File, with what is known of the places that have its content.
type fixed struct {
	*File
	ground *Ground
	dir    *dir

	mu sync.Mutex // guards the fields below
	// equal and unequal are the last versions of the real file that did and did not have the content.
	equal, unequal Stamp
	// diverged says that the real file was not equal when it was last looked at.
	diverged bool
	// copyIsSound says that this process has written or verified the copy.
	copyIsSound bool
}

// maxComparedAtOnce is the largest real file that is read while a lookup waits. A larger one counts
// as different until the session reads it.
const maxComparedAtOnce = 32 << 20

// stat describes the file, given the real one of its name, which may be zero.
func (f *fixed) stat(real realtree.Stat) realtree.Stat {
	const block, sector = 4096, 512
	stat := f.ground.ownStat(f.Ino, f.Mode)
	stat.Size, stat.Blocks, stat.Shown = f.Size, (f.Size+block-1)/block*(block/sector), stat.Mtime
	if f.equals(real) && real.Mtime != 0 {
		stat.Shown = real.Mtime
	}
	return stat
}

func (f *fixed) equals(real realtree.Stat) (equal bool) {
	sameShape := real.Mode&unix.S_IFMT == f.Mode&unix.S_IFMT && real.Size == f.Size
	if isLink(f.Mode) && sameShape {
		target, _ := f.ground.real.Readlink(f.Path)
		return target == string(f.Content)
	}
	if f.Sum == "" {
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	switch stamp := stampOf(real); {
	case !sameShape || stamp == f.unequal:
	case stamp == f.equal:
		equal = true
	case f.Size <= maxComparedAtOnce:
		if fd, stat, err := f.ground.real.OpenRegular(f.Path); err == nil {
			equal = f.compare(fd, stat)
			realtree.Release(fd)
		}
	}
	f.diverged = !equal
	return equal
}

// compare reads the real file, and remembers the verdict if a later write would change its stamp.
func (f *fixed) compare(fd int, stat realtree.Stat) bool {
	stamp, settled := stampOf(stat), hasSettled(stat.Ctime)
	equal := stat.Size == f.Size && f.ground.source.Holds(f.File, io.NewSectionReader(bodies.FD(fd), 0, f.Size)) && isStill(fd, stamp)
	switch {
	case !equal:
		f.unequal = stamp
	case settled:
		f.equal = stamp
	}
	return equal
}

// hasSettled reports whether the filesystem's clock has moved on since a change.
func hasSettled(ctime int64) bool {
	tick := 20 * time.Millisecond
	if inWholeSeconds := ctime%int64(time.Second) == 0; inWholeSeconds {
		tick = 2 * time.Second
	}
	return time.Since(time.Unix(0, ctime)) > tick
}

func isStill(fd int, stamp Stamp) bool {
	stat, err := realtree.Fstat(fd)
	return err == nil && stampOf(stat) == stamp
}

// borrow calls read on the real file, and reports whether that had the content before and after.
func (f *fixed) borrow(read func(io.ReaderAt) error) bool {
	fd, stat, err := f.ground.real.OpenRegular(f.Path)
	if err != nil {
		return false
	}
	defer realtree.Release(fd)
	stamp := stampOf(stat)
	f.mu.Lock()
	if stamp != f.equal && stamp != f.unequal && hasSettled(stat.Ctime) {
		f.compare(fd, stat)
	}
	verified := stamp == f.equal && stat.Size == f.Size
	f.mu.Unlock()
	return verified && read(bodies.FD(fd)) == nil && isStill(fd, stamp)
}

// withContent calls read on a place that has the content, and again on another if that one changed meanwhile.
func (f *fixed) withContent(read func(io.ReaderAt) error) error {
	if f.Sum == "" || f.Size == 0 {
		return read(bytes.NewReader(f.Content))
	}
	if f.borrow(read) {
		return nil
	}
	copied, err := f.openCopy()
	if err != nil {
		if err := f.checkOut(); err != nil {
			slog.Warn("cannot check out a file of a branch session", "path", f.Path, "error", err)
			return fmt.Errorf("check out %q: %w", f.Path, err)
		}
		if copied, err = f.openCopy(); err != nil {
			return err
		}
	}
	defer copied.Close()
	return read(copied)
}

// ReadAt implements io.ReaderAt.
func (f *fixed) ReadAt(buffer []byte, offset int64) (int, error) {
	wanted := buffer[:min(int64(len(buffer)), max(f.Size-offset, 0))]
	if len(wanted) > 0 {
		err := f.withContent(func(content io.ReaderAt) error {
			_, err := io.ReadFull(io.NewSectionReader(content, offset, int64(len(wanted))), wanted)
			return err
		})
		if err != nil {
			return 0, err
		}
	}
	if len(wanted) < len(buffer) {
		return len(wanted), io.EOF
	}
	return len(wanted), nil
}

// open returns a descriptor of the content that nobody else can write to.
func (f *fixed) open() (int, error) {
	private, err := f.ground.scratchFile(f.Size)
	if err != nil {
		return -1, err
	}
	defer private.Close()
	err = f.withContent(func(content io.ReaderAt) error {
		_, err := io.CopyN(io.NewOffsetWriter(private, 0), io.NewSectionReader(content, 0, f.Size), f.Size)
		return err
	})
	if err != nil {
		return -1, err
	}
	return unix.FcntlInt(private.Fd(), unix.F_DUPFD_CLOEXEC, 0)
}

// scratchFile makes a file with no name. A small one stays in memory, so a full disk does not matter.
func (g *Ground) scratchFile(size int64) (*os.File, error) {
	const small = 256 << 10
	if size <= small {
		fd, err := unix.MemfdCreate("stagefs", unix.MFD_CLOEXEC)
		return os.NewFile(uintptr(fd), "memory"), err
	}
	file, err := os.CreateTemp(g.home, "")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}

func (f *fixed) copyPath() string { return f.ground.copyPath(f.File) }

func (g *Ground) copyPath(file *File) string {
	return filepath.Join(g.copiesDir(), strconv.FormatUint(file.Ino, 36))
}

var errDamagedCopy = errors.New("the copy does not have the commit's content")

func (f *fixed) openCopy() (*os.File, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	copied, err := os.Open(f.copyPath())
	if err != nil || f.copyIsSound {
		return copied, err
	}
	if f.copyIsSound = f.ground.source.Holds(f.File, copied); !f.copyIsSound {
		return nil, errors.Join(errDamagedCopy, copied.Close(), os.Remove(f.copyPath()))
	}
	return copied, nil
}

// checkOut makes the copy. Starting git costs more than a small file does, so the small files beside
// it that the real tree cannot lend come along.
func (f *fixed) checkOut() error {
	const smallFile, patience = 256 << 10, 30 * time.Minute
	g := f.ground
	g.checkingOut.Lock()
	defer g.checkingOut.Unlock()
	if !f.lacksCopy() {
		return nil
	}
	files := []*File{f.File}
	g.mu.Lock()
	for _, other := range f.dir.files {
		if other != f && other.Recipe == "" && other.Size <= smallFile && other.hasDiverged() && other.lacksCopy() {
			files = append(files, other.File)
		}
	}
	g.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	err := g.source.CheckOut(ctx, files, g.storeCopy)
	if !f.lacksCopy() {
		return nil // the others are tried again when they are read
	}
	return err
}

func (f *fixed) hasDiverged() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.diverged
}

func (f *fixed) lacksCopy() bool {
	_, err := os.Lstat(f.copyPath())
	return errors.Is(err, fs.ErrNotExist)
}

func (g *Ground) storeCopy(file *File, content io.Reader) error {
	draft, err := os.CreateTemp(g.home, "")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = io.Copy(draft, content)
	if err = errors.Join(err, draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), g.copyPath(file))
}
