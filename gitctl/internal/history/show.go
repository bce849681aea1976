package history

import (
	"bufio"
	"bytes"
	"context"
	"io"

	"github.com/go-git/go-git/v5/plumbing/object"

	"stagefs/gitctl/internal/inview"
	"stagefs/overlaystore"
)

// ReadCommit describes the commit that a revision names; by default HEAD's.
func ReadCommit(ctx context.Context, r *inview.Repository, revision string) (Commit, error) {
	s, err := open(ctx, r)
	if err != nil {
		return Commit{}, err
	}
	defer s.close()
	commit, err := s.resolve(ctx, revision)
	if err != nil {
		return Commit{}, err
	}
	return describe(commit), nil
}

// FileOptions selects a part of a file at a revision.
type FileOptions struct {
	Ref, Path        string
	Offset, MaxBytes int64
}

// File is a part of a file, or of a link's target, as a commit stores it.
type File struct {
	Commit  Commit
	Content []byte
	Size    int64
	Binary  bool
}

// ReadFile reads a file out of a commit.
func ReadFile(ctx context.Context, r *inview.Repository, options FileOptions) (File, error) {
	paths, err := r.Within([]string{options.Path})
	if err != nil {
		return File{}, err
	}
	s, err := open(ctx, r)
	if err != nil {
		return File{}, err
	}
	defer s.close()
	commit, err := s.resolve(ctx, options.Ref)
	if err != nil {
		return File{}, err
	}
	entry, err := s.entry(commit, paths[0])
	switch {
	case err != nil:
		return File{}, err
	case entry.Hash.IsZero():
		return File{}, inview.Errorf(overlaystore.ErrNotFound, "the commit %s has no %q", commit.Hash, options.Path)
	case !entry.Mode.IsFile():
		return File{}, inview.Errorf(overlaystore.ErrInvalid, "%q is a directory or a submodule in the commit %s", options.Path, commit.Hash)
	}
	blob, err := object.GetBlob(s, entry.Hash)
	if err != nil {
		return File{}, err
	}
	content, err := blob.Reader()
	if err != nil {
		return File{}, err
	}
	defer content.Close()

	const sniffed = 8000 // as much as git looks at
	buffered := bufio.NewReaderSize(content, sniffed)
	start, _ := buffered.Peek(sniffed)
	file := File{Commit: describe(commit), Size: blob.Size, Binary: bytes.IndexByte(start, 0) >= 0}
	skipped, err := io.CopyN(io.Discard, buffered, min(options.Offset, blob.Size))
	if err == nil {
		file.Content = make([]byte, min(options.MaxBytes, blob.Size-skipped))
		_, err = io.ReadFull(buffered, file.Content)
	}
	return file, err
}
