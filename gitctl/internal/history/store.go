package history

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"

	"stagefs/gitctl/internal/inview"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// store is a repository of a view, opened with go-git. It reads no configuration, so an extension
// that only concerns the work tree is no obstacle.
type store struct {
	*filesystem.Storage
	repository *inview.Repository
	config     repo.Config
	objects    []*filesystem.Storage
	shallow    map[plumbing.Hash]bool
}

func open(ctx context.Context, r *inview.Repository) (*store, error) {
	config, err := r.ClassicConfig(ctx)
	if err != nil {
		return nil, err
	}
	shared := cache.NewObjectLRU(32 * cache.MiByte)
	files := dotgit.NewRepositoryFilesystem(refFiles(r.GitDir), refFiles(r.CommonDir))
	s := &store{Storage: filesystem.NewStorage(files, shared), repository: r, config: config, shallow: map[plumbing.Hash]bool{}}
	for _, dir := range r.ObjectDirs {
		options := filesystem.Options{KeepDescriptors: true, LargeObjectThreshold: 1 << 20}
		s.objects = append(s.objects, filesystem.NewStorageWithOptions(objectFiles(dir), shared, options))
	}
	boundary, err := s.Shallow()
	for _, id := range boundary {
		s.shallow[id] = true
	}
	return s, err
}

func (s *store) close() {
	for _, objects := range s.objects {
		objects.Close()
	}
}

// EncodedObject looks in the alternates too. go-git's own way misreads relative ones, and reloads
// their indexes for each object.
func (s *store) EncodedObject(kind plumbing.ObjectType, id plumbing.Hash) (plumbing.EncodedObject, error) {
	for _, objects := range s.objects {
		if found, err := objects.EncodedObject(kind, id); !errors.Is(err, plumbing.ErrObjectNotFound) {
			return found, err
		}
	}
	return nil, inview.Errorf(overlaystore.ErrNotFound, "the repository lacks the %s %s", strings.Replace(kind.String(), "any", "object", 1), id)
}

// commit loads a commit. One at the edge of a shallow history has no parents.
func (s *store) commit(id plumbing.Hash) (*object.Commit, error) {
	commit, err := object.GetCommit(s, id)
	if err == nil && s.shallow[id] {
		commit.ParentHashes = nil
	}
	return commit, err
}

// resolve finds a commit; by default HEAD's. The grammar of revisions is left to git, of which
// go-git ignores parts without a word.
func (s *store) resolve(ctx context.Context, revision string) (*object.Commit, error) {
	if cmp.Or(revision, "HEAD") != "HEAD" {
		id, err := s.repository.Resolve(ctx, revision, "commit")
		if err != nil {
			return nil, err
		}
		return s.commit(plumbing.NewHash(id))
	}
	head, err := storer.ResolveReference(s, plumbing.HEAD)
	if errors.Is(err, plumbing.ErrReferenceNotFound) {
		return nil, errNoCommit
	} else if err != nil {
		return nil, err
	}
	return s.commit(head.Hash())
}

var errNoCommit = inview.Errorf(overlaystore.ErrNotFound, "the current branch has no commit yet")

// entry returns what a commit has at a path in the work tree; the zero value if nothing.
func (s *store) entry(commit *object.Commit, name string) (object.TreeEntry, error) {
	entry := object.TreeEntry{Mode: filemode.Dir, Hash: commit.TreeHash}
	if name == "." {
		return entry, nil
	}
	// Not FindEntry, which refuses some names that git stores.
	for component := range strings.SplitSeq(name, "/") {
		if entry.Mode != filemode.Dir {
			return object.TreeEntry{}, nil
		}
		tree, err := object.GetTree(s, entry.Hash)
		if err != nil {
			return object.TreeEntry{}, err
		}
		entry = object.TreeEntry{}
		for _, candidate := range tree.Entries {
			if candidate.Name == component {
				entry = candidate
			}
		}
	}
	return entry, nil
}
