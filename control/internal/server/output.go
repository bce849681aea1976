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

// streamOutput returns a stream whose messages are like this one. They go to the session's
// subscribers, and to this client if it wants them or they are a terminal's.
func (c *conn) streamOutput(ctx context.Context, session string, message control.Output) *outputStream {
	return &outputStream{send: func(data []byte) {
		message.Data, message.Encoding = encodeBytes(data)
		c.events.Publish(session, message)
		if message.PTYID != 0 || c.wants("output") {
			_ = push(ctx, c, "", "output", message) // a client that has gone cancels the command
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
