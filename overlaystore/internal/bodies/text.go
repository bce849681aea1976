package bodies

import (
	"bytes"
	"errors"
	"io"
)

const (
	// MaxText is the size up to which text is kept as a base, and merged.
	MaxText = 8 << 20
	// Like git, call a file binary if it has a NUL this early.
	sniffSize = 8000
)

// IsText reports whether content can be merged by lines.
func IsText(content []byte) bool {
	return bytes.IndexByte(content[:min(len(content), sniffSize)], 0) < 0
}

// ReadText returns the content of a file if it is text of at most MaxText bytes.
func ReadText(fd int, size int64) (content []byte, isText bool, err error) {
	if size > MaxText {
		return nil, false, nil
	}
	content = make([]byte, min(size, sniffSize))
	count, err := FD(fd).ReadAt(content, 0)
	if err == nil && size > sniffSize && IsText(content) {
		content = make([]byte, size)
		count, err = FD(fd).ReadAt(content, 0)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, false, err
	}
	return content[:count], IsText(content[:count]), nil
}
