package overlaystore_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore"
)

const (
	mebibyte = 1 << 20
	day      = 24 * time.Hour
)

func noise(seed, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(data)
	return string(data)
}

// put stages a file with any bytes.
func (p *project) put(path, content string) {
	p.t.Helper()
	p.must(viewFiles{p.session.View()}.write(path, content, unix.O_TRUNC))
}

func (p *project) wantFile(path, want string) {
	p.t.Helper()
	file, err := p.session.Tree().Open(path)
	p.must(err)
	got, err := readAndClose(file)
	p.must(err)
	wantEqual(p.t, path+" has the right content", got == want, true)
}

func (p *project) gc() {
	p.t.Helper()
	_, err := p.store.GC(p.ctx, overlaystore.GCOptions{Keep: -1})
	p.must(err)
}

// storedMiB adds up the bodies, rounded down.
func (p *project) storedMiB() (total int64) {
	_ = filepath.WalkDir(p.top+"/store/bodies", func(_ string, entry fs.DirEntry, _ error) error {
		if info, err := entry.Info(); err == nil && !entry.IsDir() { // one may just have been collected
			total += info.Size()
		}
		return nil
	})
	return total / mebibyte
}

func (p *project) automaticCheckpoint(label string) uint64 {
	p.t.Helper()
	entry, err := p.session.Checkpoint(p.ctx, overlaystore.CheckpointOptions{Label: label, Automatic: true})
	p.must(err)
	return entry.ID
}

// wantHistory checks the names, labels or kinds of the entries, oldest first.
func (p *project) wantHistory(want string) {
	p.t.Helper()
	var entries []string
	for _, entry := range slices.Backward(p.session.Log()) {
		entries = append(entries, cmp.Or(entry.Name, entry.Label, entry.Kind))
	}
	wantEqual(p.t, "the history", strings.Join(entries, " "), want)
}

// retain reopens the store with settings that give retention, or fail.
func (p *project) retain(retention overlaystore.Retention, failure error) {
	p.close()
	options := p.options()
	options.Retention = func() (overlaystore.Retention, error) { return retention, failure }
	var err error
	p.store, err = overlaystore.Open(p.ctx, options)
	p.must(err)
	p.session = p.in("default").session
}

func TestLookingLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	for version := range 6 {
		p.put("large", noise(version, 2*mebibyte))
		p.put("small", noise(100+version, mebibyte/2))
		p.status()
	}
	for deadline := time.Now().Add(time.Minute); p.storedMiB() > 2; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the store still has %d MiB", p.storedMiB())
		}
	}
	p.wantFile("large", noise(5, 2*mebibyte))
}

func TestEachLineOfALargeFileCostsLittle(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	content := noise(1, 4*mebibyte)
	p.put("log", content)
	for line := range 8 {
		p.checkpoint(fmt.Sprint("before-", line))
		if p.stage(fmt.Sprint("append log ", line)); line == 4 {
			p.reopen() // with a working file over the body
			p.gc()
		}
	}
	p.wantFile("log", content+"01234567")
	wantEqual(t, "MiB stored", p.storedMiB(), 4)
	p.restore("before-3")
	p.wantFile("log", content+"012")
}

func TestALargeFileThatWasCutShortGrowsWithZeros(t *testing.T) {
	eachCase(t, map[string]int{"large": 3*mebibyte/2 + 1, "small": 100, "empty": 0}, func(t *testing.T, cut int) {
		p := newProject(t, "")
		content := noise(1, 2*mebibyte)
		p.put("f", content)
		p.status()
		for _, size := range []int{cut, len(content)} {
			p.must(viewFiles{p.session.View()}.setAttr("f", overlaystore.AttrChange{Size: new(int64(size))}))
			p.reopen()
		}
		p.wantFile("f", content[:cut]+strings.Repeat("\x00", len(content)-cut))
	})
}

func TestHistoryIsThinnedByAge(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	step := func(take func()) {
		p.stage("append f x")
		take()
	}
	var running uint64
	step(func() { p.automaticCheckpoint("old") })
	step(func() { p.checkpoint("named") })
	step(func() { p.checkpoint("") })
	step(func() { running = p.automaticCheckpoint("running") })
	step(func() { p.discard() })
	step(func() { p.undo() }) // which rescues the later work
	p.stage("write precious only-copy")
	p.discard("precious")
	step(func() { p.automaticCheckpoint("newest") })
	release := p.session.Spare(running)
	for _, stage := range []struct {
		later time.Duration
		want  string
	}{
		{6 * day, "old named checkpoint running undo discard newest"},
		{2 * day, "named checkpoint running undo discard newest"},
		{21 * day, "named checkpoint running undo discard newest"},
		{2 * day, "named checkpoint running newest"},
	} {
		p.session.AgeHistory(stage.later)
		p.gc()
		p.wantHistory(stage.want)
	}
	_, err := p.store.GC(p.ctx, overlaystore.GCOptions{Keep: 0})
	p.must(err)
	p.wantHistory("named running")
	release()
	step(func() { p.checkpoint("last") })
	p.session.AgeHistory(8 * day)
	p.gc()
	p.reopen()
	p.wantHistory("named last")
}

func TestHistoryIsThinnedBySizeOldestFirst(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	p.put("discarded", noise(99, 3*mebibyte))
	p.discard()
	for version := range 5 {
		p.put("f", noise(version, mebibyte))
		p.automaticCheckpoint(strconv.Itoa(version))
	}
	wantEqual(t, "MiB of history", p.session.HistoryBytes()/mebibyte, 7)
	tight := overlaystore.Retention{MaxBytes: 5 * mebibyte / 2, MaxAge: time.Hour, UndoAge: time.Second}
	p.retain(tight, errors.New("the settings cannot be read"))
	p.gc()
	p.wantHistory("discard 0 1 2 3 4")
	p.retain(tight, nil)
	p.gc()
	p.wantHistory("discard 2 3 4")
	wantEqual(t, "MiB stored", p.storedMiB(), 6)

	p.session.AgeHistory(29 * day)
	p.gc()
	p.undo()
	p.wantFile("discarded", noise(99, 3*mebibyte))
}

func TestADiffCanBeReadAfterItsContentHasLeftTheSession(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	p.put("f", noise(1, 2*mebibyte))
	ctx, done := context.WithCancel(p.ctx)
	defer done()
	diffs, err := p.session.Diff(ctx, overlaystore.Selection{})
	p.must(err)
	p.stage("rm f")
	p.gc()
	file, err := diffs[0].New.Open()
	p.must(err)
	done()
	p.gc()
	content, err := io.ReadAll(file)
	p.must(errors.Join(err, file.Close()))
	wantEqual(t, "the content is whole", string(content) == noise(1, 2*mebibyte), true)
}

func TestCollectingBesideOtherWorkLosesNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t, "write real text")
	ctx, stop := context.WithCancel(p.ctx)
	var collecting sync.WaitGroup
	defer collecting.Wait()
	defer stop()
	collecting.Go(func() {
		for ctx.Err() == nil {
			if _, err := p.store.GC(ctx, overlaystore.GCOptions{Keep: 2}); err != nil && ctx.Err() == nil {
				t.Error(err)
			}
		}
	})
	// The same few contents come and go, so that bodies are reused just as they are being swept.
	for round := range 12 {
		content, fork := noise(round%2, mebibyte+round%2), fmt.Sprint("fork-", round)
		p.put("f", content)
		p.stage("append real x")
		p.must(p.store.Fork(p.ctx, "default", fork))
		p.discard()
		p.undo()
		p.stage("append f x")
		p.wantFile("f", content+"x")
		p.stage("rm f")
		p.in(fork).wantFile("f", content)
		p.wantSound()
		p.must(p.store.Remove(p.ctx, fork, true))
	}
}

func TestALongOperationBlocksNoOtherSession(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	other := p.in("other")
	p.put("large", noise(1, 3*mebibyte))
	other.stage("write f text")

	// Each call starts in the background, and the test goes on when it has reached a step. Reading the
	// large file lasts until it is cancelled.
	start := func(step string, call func(context.Context) error) (cancel func() error) {
		ctx, stop := context.WithCancel(p.ctx)
		reached, result := make(chan struct{}), make(chan error, 1)
		arrive := sync.OnceFunc(func() { close(reached) })
		go func() {
			result <- call(overlaystore.WithProgress(ctx, func(at string, _, _ int) {
				if at == step {
					arrive()
				}
				if at == "read" {
					<-ctx.Done()
				}
			}))
		}()
		<-reached
		return func() error { stop(); return <-result }
	}
	cancelDiscard := start("read", func(ctx context.Context) error {
		_, err := p.session.Discard(ctx, overlaystore.Selection{})
		return err
	})
	cancelCommit := start("wait", func(ctx context.Context) error {
		_, err := p.session.Commit(ctx, overlaystore.CommitOptions{})
		return err
	})
	cancelGC := start("mark", func(ctx context.Context) error {
		_, err := p.store.GC(ctx, overlaystore.GCOptions{Keep: -1})
		return err
	})
	other.commit()
	p.wantReal("f=text")
	p.wantRefusal(cancelCommit(), context.Canceled)
	p.wantRefusal(cancelGC(), context.Canceled)
	p.wantRefusal(cancelDiscard(), context.Canceled)
	p.wantChanges("added large")
}

func TestADiscardIsUndoneWhileAnotherSessionCommits(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	other := p.in("other")
	p.stage("write f committed")
	other.stage("write g discarded")
	other.discard()
	p.failPoint = onHit("built", 1, func() error {
		ctx, cancel := context.WithTimeout(p.ctx, time.Minute)
		defer cancel()
		_, err := other.session.Undo(ctx)
		return err
	})
	p.commit()
	other.wantChanges("added g")
}
