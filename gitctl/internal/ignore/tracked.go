package ignore

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// TrackedPath is an entry of an index.
type TrackedPath struct {
	// Path is relative to the workspace.
	Path string
	// IsDir is set for a submodule, and for a directory of a sparse index.
	IsDir bool
	// sessionID is the blob of an entry that only the view's index has.
	sessionID string
}

// Tracked visits what the real index or the view's has, in the workspace's repository and in its
// submodules.
func Tracked(ctx context.Context, indexes *repo.Indexes, view overlaystore.Tree, visit func(TrackedPath)) error {
	b := &batch{indexes: indexes, workspace: indexes.Workspace, view: repo.Dir{Tree: view, Path: "."}, places: map[string]place{}}
	b.place(".")
	for i := 0; i < len(b.workTrees); i++ { // placing a submodule adds its work tree
		tree := b.workTrees[i]
		both, err := b.readIndexes(ctx, tree)
		if err != nil {
			return err
		}
		visitEntry := func(entry repo.Entry, sessionID string) {
			name, isSubmodule := path.Join(tree.dir, entry.Path), entry.Mode == repo.ModeSubmodule
			if !fs.ValidPath(strings.ToValidUTF8(name, "_")) {
				return // a session can put anything in its index
			}
			if visit(TrackedPath{name, isSubmodule || entry.Mode == repo.ModeDir, sessionID}); isSubmodule {
				b.place(name)
			}
		}
		inReal, inView := both[0], both[1]
		for _, entry := range inReal {
			visitEntry(entry, "")
		}
		for _, entry := range inView {
			if len(inReal.At(entry.Path)) == 0 {
				visitEntry(entry, entry.ID)
			}
		}
	}
	return nil
}

// Genuine reports whether git really holds the file. A session can add an entry for a file that it
// cannot read, but not one with the right hash.
func (t TrackedPath) Genuine(view overlaystore.Tree) bool {
	if t.sessionID == "" || t.IsDir {
		return true
	}
	info, err := view.Lstat(t.Path)
	if err != nil {
		return false
	}
	sum := sha1.New()
	if len(t.sessionID) == hex.EncodedLen(sha256.Size) {
		sum = sha256.New()
	}
	_, _ = fmt.Fprintf(sum, "blob %d\x00", info.Size())
	if target, err := view.Readlink(t.Path); err == nil {
		_, _ = io.WriteString(sum, target)
	} else if file, err := view.Open(t.Path); err == nil {
		_, _ = io.Copy(sum, file) // a short read gives another hash
		file.Close()
	}
	return hex.EncodeToString(sum.Sum(nil)) == t.sessionID
}
