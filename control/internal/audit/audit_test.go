package audit

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"stagefs/control"
)

func TestTheJournalIsBoundedAndSurvivesATornLine(t *testing.T) {
	journal := &Journal{Path: t.TempDir() + "/audit"}
	paths := slices.Repeat([]control.Path{control.Path(strings.Repeat("p", 999))}, 20)
	const calls = 1500 // half as much again as is kept
	for i := range calls {
		if err := journal.Append(control.AuditEntry{Session: "s", Method: strconv.Itoa(i), Paths: paths}); err != nil {
			t.Fatal(err)
		}
	}
	var size int64
	for _, path := range []string{journal.older(), journal.Path} {
		info, err := os.Stat(path)
		if err != nil {
			t.Fatal(err)
		}
		if size += info.Size(); path == journal.Path {
			err = os.Truncate(path, info.Size()-10)
		}
		if err != nil || size > MaxBytes {
			t.Fatalf("%d bytes, error %v", size, err)
		}
	}
	if err := journal.Append(control.AuditEntry{Session: "s", Method: "last"}); err != nil {
		t.Fatal(err)
	}
	entries, err := journal.Entries("s")
	if err != nil || len(entries) < calls/3 {
		t.Fatalf("%d entries, error %v", len(entries), err)
	}
	if before := entries[1]; entries[0].Method != "last" || before.Method != "1498" || len(before.Paths) != 8 || before.MorePaths != 12 {
		t.Errorf("got %s, then %s with %d and %d paths", entries[0].Method, before.Method, len(before.Paths), before.MorePaths)
	}
}
