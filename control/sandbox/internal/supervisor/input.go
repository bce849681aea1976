package supervisor

import (
	"io"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// input gives a command its standard input through a pipe. If the source is a file, what the command
// did not read is left for the file's next reader, as in `while read task; do stagefs run …; done <list`.
type input struct {
	source         io.Reader
	reader, writer *os.File

	// file is nil unless the source can seek. The copy began at offset, and sends its length on copied.
	file   *os.File
	offset int64
	copied chan int64
}

func pipeInput(source io.Reader) (*input, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	return &input{source: source, reader: reader, writer: writer, copied: make(chan int64, 1)}, nil
}

func (in *input) start() {
	source := in.source
	if file, ok := source.(*os.File); ok {
		if offset, err := file.Seek(0, io.SeekCurrent); err == nil {
			// A section leaves the file's own offset alone, so a run that is killed takes nothing.
			in.file, in.offset, source = file, offset, io.NewSectionReader(file, offset, math.MaxInt64-offset)
		}
	}
	go func() {
		length, _ := io.Copy(in.writer, source)
		_ = in.writer.Close()
		in.copied <- length
	}()
}

// finish waits for the copy only if the source is a file, since another reader may block for ever.
func (in *input) finish() {
	if in == nil {
		return
	}
	defer in.reader.Close()
	_ = in.writer.Close()
	if in.file == nil {
		return
	}
	copied := <-in.copied
	if unread, err := unix.IoctlGetUint32(int(in.reader.Fd()), unix.TIOCINQ); err == nil {
		_, _ = in.file.Seek(in.offset+max(0, copied-int64(unread)), io.SeekStart)
	}
}
