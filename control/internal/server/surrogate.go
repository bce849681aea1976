package server

import (
	"bytes"
	"strconv"
	"unicode"
	"unicode/utf16"
)

const escapeLength = len(`\u0000`)

// loneSurrogate returns the first escape in valid JSON that is half of a pair, or nil. Python sends
// one for each byte that is not UTF-8. encoding/json would put U+FFFD in its place, and so damage
// content or name another file.
func loneSurrogate(text []byte) []byte {
	for {
		at := bytes.IndexByte(text, '\\')
		if at < 0 {
			return nil
		}
		switch text = text[at:]; {
		case !utf16.IsSurrogate(escapedRune(text)):
			text = text[2:]
		case utf16.DecodeRune(escapedRune(text), escapedRune(text[escapeLength:])) == unicode.ReplacementChar:
			return text[:escapeLength]
		default:
			text = text[2*escapeLength:]
		}
	}
}

// escapedRune is 0 unless text starts with a \u escape.
func escapedRune(text []byte) rune {
	if !bytes.HasPrefix(text, []byte(`\u`)) {
		return 0
	}
	value, _ := strconv.ParseUint(string(text[2:escapeLength]), 16, 16)
	return rune(value)
}
