package branch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/patch"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// store writes one side of diffs into the repository as git add would, and returns its entries.
// The files are laid out in a work tree of their own, where git takes the attributes from those of
// them that are .gitattributes, and otherwise from HEAD.
func (b *builder) store(ctx context.Context, side string, diffs []overlaystore.FileDiff, pick func(overlaystore.FileDiff) *overlaystore.Version) (map[string]repo.Entry, error) {
	workTree := filepath.Join(b.scratch, side)
	if err := os.Mkdir(workTree, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(workTree)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	var paths []string
	modes := map[string]fs.FileMode{}
	for _, diff := range diffs {
		if version := pick(diff); version != nil {
			if err := layOut(ctx, root, diff.Path, version); err != nil {
				return nil, fmt.Errorf("reading %q: %w", diff.Path, err)
			}
			paths, modes[diff.Path] = append(paths, diff.Path), version.Mode
		}
	}
	index := workTree + ".index"
	if err := copyFile(filepath.Join(b.scratch, "index"), index); err != nil {
		return nil, err
	}
	git := b.git.WithEnv("GIT_DIR="+b.real.GitDir, "GIT_WORK_TREE="+workTree, "GIT_INDEX_FILE="+index)
	git.Dir = workTree

	attributes, err := git.Output(ctx, gitcmd.Join(paths, "\x00"), "check-attr", "-z", "--stdin", "filter")
	if err != nil {
		return nil, err
	}
	entries := map[string]repo.Entry{}
	var plain []string
	for record := range slices.Chunk(gitcmd.Split(attributes, "\x00"), 3) {
		name, filter := record[0], record[2]
		if filter == "unspecified" || filter == "unset" || !modes[name].IsRegular() {
			plain = append(plain, name)
			continue
		}
		id, err := b.storeFiltered(ctx, root, name, filter)
		if err != nil {
			return nil, err
		}
		entries[name] = repo.Entry{Path: name, Mode: patch.Mode(modes[name]), ID: id}
	}
	if err := git.Run(ctx, gitcmd.Join(plain, "\x00"), "update-index", "--add", "--replace", "-z", "--stdin"); err != nil {
		return nil, err
	}
	stored, err := repo.ListIndex(ctx, git)
	if err != nil {
		return nil, err
	}
	for _, name := range plain {
		found := stored.At(name)
		if len(found) == 0 {
			return nil, refuse(overlaystore.ErrInvalid, "Name the other paths.", "git does not allow the path %q", name)
		}
		entries[name] = found[0]
	}
	return entries, nil
}

// storeFiltered runs a clean filter in the real work tree. A filter may be a script of the project,
// and among our files that would be missing, or be the session's version.
func (b *builder) storeFiltered(ctx context.Context, root *os.Root, name, filter string) (string, error) {
	// The session's .gitattributes may be the only one that asks for the filter.
	attributes := filepath.Join(b.scratch, "attributes")
	if err := os.WriteFile(attributes, []byte("* filter="+filter+"\n"), 0o600); err != nil {
		return "", err
	}
	file, err := root.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	var id strings.Builder
	err = b.git.WithConfig("core.attributesFile="+attributes).Stream(ctx, file, &id, "hash-object", "-w", "--stdin", "--path="+name)
	return strings.TrimSpace(id.String()), err
}

// maxHoles bounds what git is made to read for nothing. It takes about a minute.
const maxHoles = 16 << 30

// sparse is open content that knows how much of it is holes.
type sparse interface{ Holes() (int64, error) }

func layOut(ctx context.Context, root *os.Root, name string, version *overlaystore.Version) error {
	if err := root.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	content, err := version.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	if version.Mode&fs.ModeSymlink != 0 {
		target, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		return root.Symlink(string(target), name)
	}
	if file, ok := content.(sparse); ok && version.Size > maxHoles {
		if holes, err := file.Holes(); err == nil && holes > maxHoles {
			return refuse(overlaystore.ErrInvalid, "Name the other paths, or have git ignore this one.",
				"it has more than %d GiB of holes, all of which git would read", maxHoles>>30)
		}
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600|version.Mode&0o100)
	if err != nil {
		return err
	}
	// Closing the file ends the copy.
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	if _, err = io.Copy(file, content); ctx.Err() != nil {
		err = ctx.Err()
	}
	return errors.Join(err, file.Close())
}
