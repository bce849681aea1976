package bridge

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"unicode/utf8"

	"github.com/coder/acp-go-sdk"
)

const maxReadBytes = 8 << 20

func readTextFile(params acp.ReadTextFileRequest) (none acp.ReadTextFileResponse, err error) {
	file, err := openRegular(params.Path, os.O_RDONLY)
	if err != nil {
		return none, err
	}
	defer file.Close()
	first := int64(1)
	if params.Line != nil {
		first = max(first, *params.Line)
	}
	var text []byte
	lines := bufio.NewReader(file)
	for number := int64(1); err != io.EOF && (params.Limit == nil || number-first < *params.Limit); {
		var piece []byte
		if piece, err = lines.ReadSlice('\n'); number >= first {
			text = append(text, piece...)
		}
		switch {
		case len(text) > maxReadBytes:
			return none, fmt.Errorf("%s has more than the limit of 8 MiB; read a part of it, with line and limit", params.Path)
		case err == nil:
			number++
		case err != io.EOF && err != bufio.ErrBufferFull:
			return none, err
		}
	}
	// JSON would replace the bad bytes, and the agent would write that back.
	if !utf8.Valid(text) {
		return none, fmt.Errorf("%s is not UTF-8 text", params.Path)
	}
	return acp.ReadTextFileResponse{Content: string(text)}, nil
}

// writeParams tell content that is missing from content that is empty.
type writeParams struct {
	Path    string  `json:"path"`
	Content *string `json:"content"`
}

func writeTextFile(params writeParams) (none struct{}, err error) {
	if params.Content == nil {
		return none, invalidError("the content is missing; nothing was written")
	}
	file, err := openRegular(params.Path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if errors.Is(err, os.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(params.Path), 0o777); err == nil {
			file, err = openRegular(params.Path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
		}
	}
	if err != nil {
		return none, err
	}
	_, err = file.WriteString(*params.Content)
	return none, errors.Join(err, file.Close())
}

// openRegular does not wait for the other end of a FIFO.
func openRegular(path string, flags int) (*os.File, error) {
	if !filepath.IsAbs(path) {
		return nil, invalidError(fmt.Sprintf("%.200q is not an absolute path", path))
	}
	file, err := os.OpenFile(path, flags|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0o666)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, invalidError(path + " is not a regular file")
	}
	return file, nil
}
