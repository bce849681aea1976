package main

import (
	"testing"
	"time"
)

func TestTableJudgesMediansAgainstTheRival(t *testing.T) {
	measured := samples{}
	for at, times := range map[cell][]int{
		{"warm-rg", plain}:     {10, 500, 9},
		{"warm-rg", stagefs}:   {15, 1, 16},
		{"untar", plain}:       {100},
		{"untar", fuseOverlay}: {700, 900},
		{"untar", stagefs}:     {760},
		{"write", stagefs}:     {5},
	} {
		for _, took := range times {
			measured.add(at.row, at.system, time.Duration(took)*time.Millisecond)
		}
	}
	got := measured.table([]string{"warm-rg", "untar", "write"}, []system{plain, fuseOverlay, stagefs})
	want := "| | plain | fuse-overlayfs | stagefs | target | result |\n|---|---|---|---|---|---|\n" +
		"| `rg`, warm | 10 ms |  | 15 ms (1.5) | 1.5 × plain | 1.5, holds |\n" +
		"| untar the tree | 100 ms | 800 ms (8.0) | 760 ms (7.6) | 0.6 × fuse-overlayfs | 0.95, **missed** |\n" +
		"| write 512 MiB |  |  | 5 ms | 0.9 × fuse-overlayfs | not measured |\n"
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
