package settings

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	ageRule    = `it must be a positive time with a unit, such as "12h" or "30d"`
	sizeRule   = `it must be a positive size with a unit, such as "500MiB"`
	day        = 24 * time.Hour
	minUndoAge = 30 * day
)

// History says how much history the store keeps. What is not set has the store's default.
type History struct {
	MaxAge  Age  `toml:"max-age"`
	MaxSize Size `toml:"max-size"`
	UndoAge Age  `toml:"undo-age"`
}

// Age is a Duration that may also be in days.
type Age string

// Value returns the time, or zero if it is not set.
func (a Age) Value() time.Duration {
	digits, inDays := strings.CutSuffix(string(a), "d")
	if !inDays {
		return Duration(a).Value()
	}
	days, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return 0
	}
	return time.Duration(days) * day
}

// Size is a number of bytes with a unit, as in "2GiB".
type Size string

// Value returns the bytes, or zero if it is not set.
func (s Size) Value() int64 {
	bytes, _ := humanize.ParseBytes(string(s)) // file.decode has checked it
	return int64(min(bytes, math.MaxInt64))
}

func (f file) checkHistory(h History) error {
	switch {
	case h.MaxAge != "" && h.MaxAge.Value() <= 0:
		return f.refuse(0, "history.max-age: "+ageRule)
	case h.MaxSize != "" && h.MaxSize.Value() <= 0:
		return f.refuse(0, "history.max-size: "+sizeRule)
	case h.UndoAge != "" && h.UndoAge.Value() < minUndoAge:
		return f.refuse(0, `history.undo-age: it must be "30d" or more, since undo may have the only copy of discarded work`)
	}
	return nil
}
