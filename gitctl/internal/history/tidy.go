package history

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-billy/v5"

	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// refFiles shows a git directory without the files that git passes over, and that would end
// go-git's list of refs: locks, hidden files and empty ones.
func refFiles(gitDir repo.Dir) billy.Filesystem {
	return Filesystem(repo.Dir{Tree: soundRefs{gitDir.Tree}, Path: gitDir.Path})
}

type soundRefs struct{ overlaystore.Tree }

func (t soundRefs) ReadDir(dir string) ([]fs.FileInfo, error) {
	entries, err := t.Tree.ReadDir(dir)
	return slices.DeleteFunc(entries, func(entry fs.FileInfo) bool {
		return strings.HasSuffix(entry.Name(), ".lock") || strings.HasPrefix(entry.Name(), ".") || !entry.IsDir() && entry.Size() == 0
	}), err
}

// objectFiles shows an object directory as a git directory that has nothing else, and no alternates.
// go-git finds only packs named pack-*, so the loose-* ones of `git maintenance` appear as such. One
// that has no index yet is still being written, and is left out.
func objectFiles(objects repo.Dir) billy.Filesystem {
	return Filesystem(repo.Dir{Tree: objectsOnly{objects.Tree, objects.Path}})
}

type objectsOnly struct {
	overlaystore.Tree
	dir string
}

func (t objectsOnly) at(name string) string {
	return path.Join(t.dir, strings.TrimPrefix(name, "objects"))
}

func (t objectsOnly) Lstat(name string) (fs.FileInfo, error) { return t.Tree.Lstat(t.at(name)) }

func (t objectsOnly) ReadDir(name string) ([]fs.FileInfo, error) {
	entries, err := t.Tree.ReadDir(t.at(name))
	if name != "objects/pack" {
		return entries, err
	}
	var packs []fs.FileInfo
	for _, entry := range entries {
		if stem, isIndex := strings.CutSuffix(entry.Name(), ".idx"); isIndex {
			if _, err := t.Lstat(path.Join(name, stem+".pack")); err == nil {
				packs = append(packs, renamed{entry, strings.Replace(stem, "loose-", "pack-", 1) + ".pack"})
			}
		}
	}
	return packs, err
}

func (t objectsOnly) Open(name string) (overlaystore.File, error) {
	if name == "objects/info/alternates" {
		return nil, fs.ErrNotExist
	}
	file, err := t.Tree.Open(t.at(name))
	if rest, isPack := strings.CutPrefix(name, "objects/pack/pack-"); isPack && errors.Is(err, fs.ErrNotExist) {
		return t.Tree.Open(t.at("objects/pack/loose-" + rest))
	}
	return file, err
}

type renamed struct {
	fs.FileInfo
	name string
}

func (r renamed) Name() string { return r.name }
