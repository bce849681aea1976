package overlaystore_test

import (
	"cmp"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"stagefs/overlaystore"
)

// These sessions are large enough for bundles of the usual size.
const manyFiles = 2000

// writeMany is a script that writes manyFiles below top, perDirectory in each directory.
func writeMany(top string, perDirectory int, text string) string {
	statements := make([]string, manyFiles)
	for i := range statements {
		statements[i] = fmt.Sprintf("write %s/d%d/f%d %s", top, i/perDirectory, i, text)
	}
	return strings.Join(statements, "; ")
}

func (p *project) summary() overlaystore.Summary {
	p.t.Helper()
	summary, err := p.session.Summary(p.ctx)
	p.must(err)
	return summary
}

// itemsSurveyed counts what the next survey has to look at.
func (p *project) itemsSurveyed() int {
	p.t.Helper()
	items, _, err := p.session.ItemsSurveyed(p.ctx)
	p.must(err)
	return items
}

func (p *project) bytesOfBodies() (total int64) {
	p.must(filepath.Walk(filepath.Join(p.top, "store/bodies"), func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			total += info.Size()
		}
		return err
	}))
	return total
}

func wantAtMost[T int | int64](t tester, what string, got, most T) {
	t.Helper()
	if got > most {
		t.Fatalf("%s: got %d, want at most %d", what, got, most)
	}
}

func TestASurveyCostsWhatHasChanged(t *testing.T) {
	type shape struct{ before, staged, edited string }
	eachCase(t, map[string]shape{
		"new":           {staged: writeMany("src", 50, "new"), edited: "src/d1/f50"},
		"ignored":       {staged: writeMany("build", 50, "new"), edited: "build/d1/f50"},
		"one directory": {staged: writeMany("src", manyFiles, "new"), edited: "src/d0/f50"},
		"deleted":       {before: writeMany("build", 50, "old"), staged: "rm build", edited: "g"},
	}, func(t *testing.T, c shape) {
		p := newRepository(t, "write .gitignore build/; write f old; "+cmp.Or(c.before, "touch f"))
		p.stage(c.staged)
		wantAtMost(t, "less than all in the first survey", manyFiles, p.itemsSurveyed())
		wantAtMost(t, "items with no change", p.itemsSurveyed(), 5)

		p.stage("write f new")
		p.commit("f")
		p.sh("git commit -qam next")
		wantAtMost(t, "items after a commit of another path", p.itemsSurveyed(), 5)

		p.stage("append " + c.edited + " more")
		wantAtMost(t, "items after an edit", p.itemsSurveyed(), 600)
		wantAtMost(t, "items in the survey after that", p.itemsSurveyed(), 20)
	})
}

func TestCheckpointsShareWhatTheyHaveInCommon(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	p.stage(writeMany("src", 50, "first"))
	p.reopen() // which stores the open step, so that it is not counted below
	p.checkpoint("first")
	first, whole := p.view().String(), p.bytesOfBodies()

	p.stage("write src/d1/f50 second")
	p.checkpoint("second")
	second, shared := p.view().String(), p.bytesOfBodies()
	wantAtMost(t, "bytes of a checkpoint after one edit", shared-whole, whole/4)

	p.reopen()
	reopened := p.bytesOfBodies()
	p.checkpoint("after a restart")
	wantAtMost(t, "bytes of a checkpoint after a restart", p.bytesOfBodies()-reopened, whole/4)

	// Only the checkpoints need these files now.
	p.stage("rm src")
	_, err := p.store.GC(p.ctx, overlaystore.GCOptions{Keep: -1})
	p.must(err)
	p.restore("first")
	p.wantView(first)
	p.restore("second")
	p.wantView(second)
}

func TestACheckpointOutlivesTheOneThatItSharedWith(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	p.stage(writeMany("src", 50, "text"))
	want := p.view().String()
	p.checkpoint("dropped")
	_, err := p.store.GC(p.ctx, overlaystore.GCOptions{OlderThan: time.Nanosecond, Keep: -1, Named: true})
	p.must(err)
	p.checkpoint("kept")
	p.stage("rm src")
	p.restore("kept")
	p.wantView(want)
}

func TestAnUntouchedTreeStillSaysWhenItMasksNewerFiles(t *testing.T) {
	eachCase(t, map[string]string{
		"rewritten":  writeMany("build", 50, "new"),
		"made again": "rm build; " + writeMany("build", 50, "new"),
		"deleted":    "rm build",
	}, func(t *testing.T, staged string) {
		p := newRepository(t, "write .gitignore build/; "+writeMany("build", 50, "old"))
		p.stage(staged)
		want := func(when, paths string) {
			t.Helper()
			for range 2 { // the second look finds it all bundled
				wantEqual(t, when, strings.Join(p.summary().HidesNewer, " "), paths)
			}
		}
		want("at first", "")
		p.own("append build/d7/f350 more")
		want("after an edit", "build")
		p.own("rm build/d7/f350")
		want("when that file has gone", "")
		p.own("mv build elsewhere; write build/d9/f450 other")
		want("when the tree was replaced", "build")
	})
}
