package server

import (
	"context"
	"encoding/base64"
	"slices"
	"unicode/utf8"

	"stagefs/control"
)

// outputStream sends on what a command prints, and never splits a character between two messages.
// Like a pipe, it holds the command up while the client does not read.
type outputStream struct {
	send func(data []byte)
	held []byte
}

// streamOutput returns one of a command's streams. It goes to the session's subscribers, and to this
// client if it wants it and the call has not been answered.
func (c *conn) streamOutput(ctx context.Context, e *execution, stream string) *outputStream {
	return &outputStream{send: func(data []byte) {
		if e.record != nil {
			e.record.Append(data, stream == "stderr")
		}
		message := control.Output{ID: callID(ctx), Stream: stream}
		message.Data, message.Encoding = encodeBytes(data)
		c.events.Publish(e.view.Session, message)
		if c.wants("output") && ctx.Err() == nil {
			_ = push(ctx, c, "", "output", message) // a client that has gone ends the call
		}
	}}
}

func (o *outputStream) Write(data []byte) (int, error) {
	pending := append(o.held, data...)
	whole := len(pending)
	for start := whole - 1; start >= max(0, len(pending)-utf8.UTFMax+1); start-- {
		if utf8.RuneStart(pending[start]) {
			if !utf8.FullRune(pending[start:]) {
				whole = start
			}
			break
		}
	}
	if whole > 0 {
		o.send(pending[:whole])
	}
	o.held = slices.Clone(pending[whole:])
	return len(data), nil
}

func (o *outputStream) flush() {
	if len(o.held) > 0 {
		o.send(o.held)
	}
	o.held = nil
}

// wholeRunes returns what is kept, less the rest of a character whose start was dropped.
func (t *tail) wholeRunes() []byte {
	kept := t.kept
	for cut := 1; t.dropped > 0 && cut < utf8.UTFMax && len(kept) > 0 && !utf8.RuneStart(kept[0]); cut++ {
		kept = kept[1:]
	}
	return kept
}

func encodeBytes(data []byte) (string, control.Encoding) {
	if utf8.Valid(data) {
		return string(data), control.UTF8
	}
	return base64.StdEncoding.EncodeToString(data), control.Base64
}

func decodeBytes(field, text string, encoding control.Encoding) ([]byte, error) {
	switch encoding {
	case "", control.UTF8:
		return []byte(text), nil
	case control.Base64:
		data, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			return nil, invalidf("%s is not base64: %v", field, err)
		}
		return data, nil
	default:
		return nil, invalidf("the encoding of %s must be utf8 or base64, not %.80q", field, encoding)
	}
}
