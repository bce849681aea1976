package kept

import (
	"fmt"
	"slices"
	"sync"
	"unicode/utf8"

	"stagefs/control"
)

// MaxOutputBytes is how much of the end of a command's output is kept, both streams together.
const MaxOutputBytes = 1 << 20

// Output is what a command has printed, in the order of arrival. An offset counts the bytes of both streams.
type Output struct {
	mu      sync.Mutex // guards what follows
	dropped int64
	bytes   []byte
	// onStderr has an entry for each of bytes.
	onStderr []bool
	// grown is closed at the next write. It is nil while nobody waits.
	grown chan struct{}
}

// Excerpt is the output between two offsets.
type Excerpt struct {
	Stdout, Stderr []byte
	End            int64
	// Truncated says that its start has been dropped.
	Truncated bool
}

// Append adds whole characters, so that the end of the output is never inside one.
func (o *Output) Append(data []byte, onStderr bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.bytes, o.onStderr = append(o.bytes, data...), append(o.onStderr, slices.Repeat([]bool{onStderr}, len(data))...)
	if excess := len(o.bytes) - MaxOutputBytes; excess > 0 {
		for cut := 1; cut < utf8.UTFMax && !utf8.RuneStart(o.bytes[excess]); cut++ {
			excess++
		}
		o.bytes, o.onStderr, o.dropped = o.bytes[excess:], o.onStderr[excess:], o.dropped+int64(excess)
	}
	if o.grown != nil {
		close(o.grown)
		o.grown = nil
	}
}

// Beyond is closed once the output does not end at offset.
func (o *Output) Beyond(offset int64) <-chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	if offset != o.dropped+int64(len(o.bytes)) {
		already := make(chan struct{})
		close(already)
		return already
	}
	if o.grown == nil {
		o.grown = make(chan struct{})
	}
	return o.grown
}

// From returns what is kept from offset on.
func (o *Output) From(offset int64) (Excerpt, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	excerpt := Excerpt{End: o.dropped + int64(len(o.bytes)), Truncated: offset < o.dropped}
	if offset < 0 || offset > excerpt.End {
		return excerpt, control.NewError(control.Invalid, fmt.Sprintf("offset must be from 0 to %d, where the output ends", excerpt.End), "")
	}
	for i := int(max(0, offset-o.dropped)); i < len(o.bytes); i++ {
		if o.onStderr[i] {
			excerpt.Stderr = append(excerpt.Stderr, o.bytes[i])
		} else {
			excerpt.Stdout = append(excerpt.Stdout, o.bytes[i])
		}
	}
	return excerpt, nil
}
