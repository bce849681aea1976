package homes

import (
	"context"
	"io"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore"
)

// rules stands in for git in a home, where a repository is only files. It calls each new directory
// ignored, so that what a program keeps there is one line of a listing, and is not hashed.
type rules struct {
	overlaystore.Merger
	home string
}

func (r rules) Ignored(_ context.Context, _ overlaystore.Tree, paths []string) ([]bool, error) {
	answers := make([]bool, len(paths))
	for i, path := range paths {
		dir, isDir := strings.CutSuffix(path, "/")
		answers[i] = isDir && !hasDir(r.home, dir)
	}
	return answers, nil
}

// hasDir enters no other mount, which could be one of this process.
func hasDir(home, dir string) bool {
	top, err := unix.Open(home, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(top)
	fd, err := unix.Openat2(top, filepath.Clean(dir), &unix.OpenHow{
		Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_NO_XDEV,
	})
	if err == nil {
		_ = unix.Close(fd)
	}
	return err == nil || err == unix.EXDEV
}

// NewRulesCache lets the store pass over the untouched parts of a large home. There is nothing to remember.
func (r rules) NewRulesCache() overlaystore.RulesCache { return r }

func (rules) Forget([]string)                                     {}
func (rules) Recheck(context.Context, overlaystore.Tree) []string { return nil }

func (rules) UntrackedHooks(_ context.Context, paths []string) ([]bool, error) {
	return make([]bool, len(paths)), nil
}

func (rules) IgnoredInRealTree(string) bool              { return false }
func (rules) Role(string) overlaystore.Role              { return overlaystore.RoleOrdinary }
func (rules) Unit(string) []string                       { return nil }
func (rules) Cosmetic(string, io.Reader, io.Reader) bool { return false }
func (rules) Position(string) string                     { return "" }
func (rules) Apply(context.Context, []byte) error        { return nil }
func (rules) Revert(context.Context, []byte) error       { return nil }

func (rules) CheckRevert(context.Context, []byte) ([]overlaystore.Failure, error) { return nil, nil }

func (rules) Inspect(context.Context, overlaystore.GitState) (overlaystore.GitReport, error) {
	return overlaystore.GitReport{}, nil
}

func (rules) Prepare(context.Context, overlaystore.GitState, bool) (overlaystore.GitPlan, error) {
	return overlaystore.GitPlan{}, nil
}
