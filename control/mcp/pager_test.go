package mcp

import (
	"strings"
	"testing"
)

func TestThePagerForgetsItsOldestOutputs(t *testing.T) {
	var p pager
	for _, letter := range []string{"a", "b", "c", "d"} {
		p.firstPage(strings.Repeat(letter, 12<<20))
	}
	for output, want := range map[int]string{0: "", 1: "", 2: "bb", 4: "dd", 5: ""} {
		got, err := p.page(position{Output: output, Offset: 12<<20 - 2})
		if got != want || (err != nil) != (want == "") {
			t.Errorf("the end of output %d: got %q, %v, want %q", output, got, err, want)
		}
	}
}
