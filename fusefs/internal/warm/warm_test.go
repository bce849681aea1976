package warm

import (
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyTheNewestOfTheIdleMountsGetsATurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		idle := func() bool { return true }
		older, newer := New("", nil, idle), New("", nil, idle)
		time.AfterFunc(time.Minute, older.Stop)
		if older.awaitTurn() {
			t.Error("a mount that only lingers got a turn, with a newer one there")
		}
		if start := time.Now(); !newer.awaitTurn() || time.Since(start) < quiet {
			t.Error("the newest got none, or got it before a short run could end")
		}
		<-turn
	})
}

func TestTheWalkKeepsToWhatIsWantedAndToItsBudget(t *testing.T) {
	top := t.TempDir()
	for _, dir := range []string{"/a/deep/deeper", "/skipped/inner"} {
		if err := os.MkdirAll(top+dir, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	defer names.Store(0)
	for budget, want := range map[int64][]string{
		100: {".", "a", "a/deep", "a/deep/deeper"},
		3:   {".", "a"},
		0:   nil,
	} {
		names.Store(maxNames - budget)
		var listed []string
		_, err := New(top, func(dir string) bool {
			if dir != "skipped" {
				listed = append(listed, dir)
			}
			return dir != "skipped"
		}, nil).walk()
		if err != nil || !slices.Equal(listed, want) {
			t.Errorf("with room for %d names, listed %v, %v; want %v", budget, listed, err, want)
		}
	}
}
