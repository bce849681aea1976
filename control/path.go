package control

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Path holds the raw bytes of a file name. On the wire it is in git's C-style quoting if it is not
// UTF-8 or starts with a quote, and as it is otherwise.
type Path string

// MarshalText implements encoding.TextMarshaler.
func (p Path) MarshalText() ([]byte, error) {
	if p.isPlainText() {
		return []byte(p), nil
	}
	return p.quoted(), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Path) UnmarshalText(text []byte) error {
	name := string(text)
	if strings.HasPrefix(name, `"`) {
		var err error
		if name, err = strconv.Unquote(name); err != nil {
			return fmt.Errorf("the path %s starts with a quote but is not in C-style quoting", text)
		}
	}
	*p = Path(name)
	return nil
}

// Display returns the path for people to read: quoted also if a terminal would act on it.
func (p Path) Display() string {
	unsafe := func(r rune) bool {
		return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
	}
	if p.isPlainText() && !strings.ContainsFunc(string(p), unsafe) {
		return string(p)
	}
	return string(p.quoted())
}

func (p Path) isPlainText() bool {
	return utf8.ValidString(string(p)) && !strings.HasPrefix(string(p), `"`)
}

// quoted differs from strconv.Quote in writing octal escapes, which are all that git reads.
func (p Path) quoted() []byte {
	const special, letters = "\a\b\t\n\v\f\r\"\\", `abtnvfr"\`
	out := []byte{'"'}
	for _, b := range []byte(p) {
		switch i := strings.IndexByte(special, b); {
		case i >= 0:
			out = append(out, '\\', letters[i])
		case b < ' ' || b > '~':
			out = fmt.Appendf(out, `\%03o`, b)
		default:
			out = append(out, b)
		}
	}
	return append(out, '"')
}
