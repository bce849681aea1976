// Package history reads commits, files and refs out of a view with go-git. Unlike the git program,
// that needs neither a copy of the objects nor a mount. It knows only SHA-1 repositories.
package history

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"

	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// Walk follows parents from tips through the loose objects and the named pack files of a git
// directory. It leaves out the commits in stop and what lies behind them. It returns the commits
// that it met, including those at which it ended because they are stored elsewhere.
func Walk(ctx context.Context, gitDir repo.Dir, packFiles, tips []string, stop map[string]bool) ([]string, error) {
	gitDir.Tree = fewerPacks{Tree: gitDir.Tree, gitDir: gitDir.Path, keep: packFiles}
	storage := filesystem.NewStorage(Filesystem(gitDir), cache.NewObjectLRU(8*cache.MiByte))
	defer storage.Close()

	var met []string
	seen := map[string]bool{}
	for pending := slices.Clone(tips); len(pending) > 0; {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		id := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if seen[id] || stop[id] {
			continue
		}
		seen[id] = true
		met = append(met, id)
		commit, err := object.GetCommit(storage, plumbing.NewHash(id))
		if errors.Is(err, plumbing.ErrObjectNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		for _, parent := range commit.ParentHashes {
			pending = append(pending, parent.String())
		}
	}
	return met, nil
}

// fewerPacks hides the real repository's packs and alternates, since go-git loads the whole index
// of every pack that it sees.
type fewerPacks struct {
	overlaystore.Tree
	gitDir string
	keep   []string
}

func (t fewerPacks) ReadDir(dir string) ([]fs.FileInfo, error) {
	entries, err := t.Tree.ReadDir(dir)
	if dir == path.Join(t.gitDir, "objects/pack") {
		entries = slices.DeleteFunc(entries, func(entry fs.FileInfo) bool { return !slices.Contains(t.keep, "objects/pack/"+entry.Name()) })
	}
	return entries, err
}

func (t fewerPacks) Open(name string) (overlaystore.File, error) {
	if name == path.Join(t.gitDir, "objects/info/alternates") {
		return nil, fs.ErrNotExist
	}
	return t.Tree.Open(name)
}
