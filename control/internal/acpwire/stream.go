package acpwire

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"
)

const (
	// MaxLineBytes leaves room for an image in base64.
	MaxLineBytes = 16 << 20
	// StartPatience is how long an agent may take to answer initialize. npx may have to fetch it first.
	StartPatience = time.Minute
)

// BadLine is the error for a line that is no message. The stream can be read on after it.
type BadLine struct {
	// Line has only the start of one that is too long.
	Line    []byte
	Code    int
	problem string
}

func (b *BadLine) Error() string {
	return fmt.Sprintf("a line that %s: %.80q", b.problem, bytes.TrimSpace(b.Line))
}

// TooLong reports whether the line is past MaxLineBytes.
func (b *BadLine) TooLong() bool { return len(b.Line) > MaxLineBytes }

// Salvage returns what can be read of the line's start: its ID, and whether it was meant as a response.
func (b *BadLine) Salvage() (id json.RawMessage, isResponse bool) {
	fields := json.NewDecoder(bytes.NewReader(b.Line))
	if opening, _ := fields.Token(); opening != json.Delim('{') {
		return nil, false
	}
	for {
		name, err := fields.Token()
		isResponse = isResponse || name == "result" || name == "error"
		var value json.RawMessage
		if err != nil || fields.Decode(&value) != nil {
			return id, isResponse
		}
		if name == "id" {
			id = value
		}
	}
}

// Reader reads one side's messages.
type Reader struct {
	lines *bufio.Reader
	// skipping says that the rest of a long line is still to come.
	skipping bool
}

// NewReader reads from a stream.
func NewReader(stream io.Reader) *Reader { return &Reader{lines: bufio.NewReaderSize(stream, 64<<10)} }

// Next returns the next message, a *BadLine, or the stream's own error.
func (r *Reader) Next() (Message, error) {
	for {
		line, err := r.nextLine()
		if len(line) > MaxLineBytes {
			return Message{}, &BadLine{line, InvalidRequest, "is longer than the limit of 16 MiB"}
		}
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF"))); len(line) > 0 {
			message, code, problem := parse(line)
			if problem != "" {
				return Message{}, &BadLine{line, code, problem}
			}
			return message, nil
		}
		if err != nil {
			return Message{}, err
		}
	}
}

// nextLine returns as soon as a line has passed the limit.
func (r *Reader) nextLine() (line []byte, err error) {
	for {
		chunk, err := r.lines.ReadSlice('\n')
		if !r.skipping {
			line = append(line, bytes.TrimSuffix(chunk, []byte("\n"))...)
		}
		goesOn := errors.Is(err, bufio.ErrBufferFull)
		if !goesOn || len(line) > MaxLineBytes {
			r.skipping = goesOn
			return line, err
		}
	}
}

// Writer sends messages to one side. It may be used concurrently.
//
// It reports no failure: a side that has gone is noticed by whoever reads from it.
type Writer struct {
	mu     sync.Mutex
	stream io.Writer
}

// NewWriter writes to a stream.
func NewWriter(stream io.Writer) *Writer { return &Writer{stream: stream} }

// Send encodes the message anew, so that a field which came twice goes on only as it was understood.
func (w *Writer) Send(m Message) { w.SendLine(encode(m.Object)) }

// SendLine sends a line as it is.
func (w *Writer) SendLine(line []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, _ = w.stream.Write(append(line, '\n'))
}
