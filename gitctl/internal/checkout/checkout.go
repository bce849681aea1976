// Package checkout describes a commit as git would check it out, for the view of a branch session.
//
// Nothing is written for a file that the real tree has too: the store borrows those. The view also
// gets a git directory for the repository and for each submodule that the owner has. Each shows the
// real objects, hooks and configuration, under a HEAD and an index of its own. The real refs appear as
// one packed-refs file that is made anew when they move, whichever way the repository stores them,
// so a ref that the session writes lies over it as a loose one.
package checkout

import (
	"bytes"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/gob"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"path"
	"slices"
	"strings"
	"sync"

	"stagefs/gitctl/internal/pattern"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// Checkout implements overlaystore.GroundSource.
type Checkout struct {
	workspace repo.Workspace
	spec      overlaystore.BranchSpec

	// These are set by Open. The workspace's own repository comes first, and outer before inner.
	Repositories []*Repository
	layout       *overlaystore.GroundLayout
	paths        func() map[string]*overlaystore.GroundFile

	mu sync.Mutex // guards the rules of each repository
}

// Repository is the workspace's repository or a submodule. Its exported fields are stored in the layout.
type Repository struct {
	// Dir is the work tree, and GitDir the git directory, in the view.
	Dir, GitDir string
	Real        repo.Repository
	Format      repo.Format
	Commit      string
	// Relocated says that the real git directory is somewhere else than GitDir.
	Relocated bool
	// LineEnds has the settings for line ends as they were at the start.
	LineEnds []string
	// IgnoresModes says that core.fileMode was off at the start.
	IgnoresModes bool
	// IgnoreFiles has the commit's .gitignore files, by their directory in the work tree.
	IgnoreFiles map[string]string

	rules  rules
	config struct{ real, inView string }
	index  func() repo.Index
}

// New returns the checkout of a session's base.
func New(workspace repo.Workspace, spec overlaystore.BranchSpec) *Checkout {
	return &Checkout{workspace: workspace, spec: spec}
}

// Open implements overlaystore.GroundSource.
func (c *Checkout) Open(_ context.Context, layout *overlaystore.GroundLayout) error {
	c.layout, c.Repositories = layout, nil
	c.paths = sync.OnceValue(func() map[string]*overlaystore.GroundFile {
		paths := make(map[string]*overlaystore.GroundFile, len(layout.Files))
		for _, file := range layout.Files {
			paths[file.Path] = file
		}
		return paths
	})
	if err := gob.NewDecoder(bytes.NewReader(layout.Notes)).Decode(&c.Repositories); err != nil {
		return err
	}
	for _, r := range c.Repositories {
		r.rules.inCommit, r.rules.ignoredDirs = map[string]pattern.List{}, map[string]bool{}
		r.index = sync.OnceValue(func() repo.Index {
			entries := parseIndex(c.paths()[path.Join(r.GitDir, "index")].Content, r.Format)
			index := make(repo.Index, len(entries))
			for i, entry := range entries {
				index[i] = entry.plain()
			}
			return index
		})
	}
	return nil
}

// Index returns the entries of the commit.
func (r *Repository) Index() repo.Index { return r.index() }

// Has reports whether the commit has a file or link at a path of the workspace.
func (c *Checkout) Has(name string) bool { return c.paths()[name] != nil }

// Owner returns the repository whose work tree has a path of the workspace, and the path in that.
func (c *Checkout) Owner(name string) (*Repository, string) {
	for _, r := range slices.Backward(c.Repositories) {
		if below, inside := repo.Below(r.Dir, name); inside {
			return r, below
		}
	}
	return c.Repositories[0], name
}

// InGitDir returns the repository whose git directory is or holds a path, and the path in that.
func (c *Checkout) InGitDir(name string) (*Repository, string) {
	for _, r := range slices.Backward(c.Repositories) {
		if below, inside := repo.Below(r.GitDir, name); inside || name == r.GitDir {
			return r, strings.TrimPrefix(below, name)
		}
	}
	return nil, ""
}

// A file's Sum is the name that its bytes would have as a blob, or else this prefix and their SHA-256.
const lfsSum = "sha256:"

// Holds implements overlaystore.GroundSource.
func (c *Checkout) Holds(file *overlaystore.GroundFile, content io.Reader) bool {
	if oid, isLFS := strings.CutPrefix(file.Sum, lfsSum); isLFS {
		sum := sha256.New()
		_, err := io.Copy(sum, content)
		return err == nil && hex.EncodeToString(sum.Sum(nil)) == oid
	}
	id, err := BlobID(repo.Format{SHA256: len(file.Sum) == hex.EncodedLen(sha256.Size)}, content, file.Size)
	return err == nil && id == file.Sum
}

// BlobID returns the name of the blob that has exactly these bytes.
func BlobID(format repo.Format, content io.Reader, size int64) (string, error) {
	sum := newHash(format)
	_, _ = fmt.Fprintf(sum, "blob %d\x00", size)
	const mostAtOnce = 64 << 10
	_, err := io.CopyBuffer(sum, struct{ io.Reader }{content}, make([]byte, min(size+1, mostAtOnce)))
	return hex.EncodeToString(sum.Sum(nil)), err
}

func newHash(format repo.Format) hash.Hash {
	if format.SHA256 {
		return sha256.New()
	}
	return sha1.New()
}

// Differing returns the paths at which two checkouts have different files.
func (c *Checkout) Differing(other *Checkout) (paths []string) {
	for _, file := range c.layout.Files {
		theirs := other.paths()[file.Path]
		if theirs == nil || theirs.Sum != file.Sum || theirs.Mode != file.Mode || !bytes.Equal(theirs.Content, file.Content) {
			paths = append(paths, file.Path)
		}
	}
	for _, file := range other.layout.Files {
		if !c.Has(file.Path) {
			paths = append(paths, file.Path)
		}
	}
	return paths
}
