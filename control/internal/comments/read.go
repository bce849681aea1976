package comments

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"golang.org/x/sys/unix"

	"stagefs/control"
	"stagefs/overlaystore"
)

// readInView returns a text file's content. If nothing is at the path, the error is fs.ErrNotExist.
func readInView(session *overlaystore.Session, path string) ([]byte, error) {
	info, err := session.Tree().Lstat(path)
	switch {
	case errors.Is(err, unix.ENOTDIR):
		return nil, fs.ErrNotExist
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, invalidf("%s is not a regular file, so it has no lines to comment on", control.Path(path).Display())
	}
	file, err := session.Tree().Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readText(file, info.Size(), path)
}

func readText(file io.Reader, size int64, path string) ([]byte, error) {
	name := control.Path(path).Display()
	tooLarge := control.NewError(control.TooLarge, fmt.Sprintf("%s is past the limit for comments, of 8 MiB and %d lines", name, control.MaxCommentFileLines), "")
	if size > control.MaxHunkFileBytes {
		return nil, tooLarge
	}
	content, err := io.ReadAll(io.LimitReader(file, control.MaxHunkFileBytes))
	const sniffBytes = 8000 // as far as git looks for a NUL
	switch {
	case err != nil:
		return nil, err
	case bytes.IndexByte(content[:min(len(content), sniffBytes)], 0) >= 0:
		return nil, invalidf("%s is binary or UTF-16, so it has no lines to comment on", name)
	case bytes.Count(content, []byte("\n")) > control.MaxCommentFileLines:
		return nil, tooLarge
	}
	return content, nil
}
