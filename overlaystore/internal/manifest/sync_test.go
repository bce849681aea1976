package manifest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// failSyncs makes the next syncs of a file fail. before, if any, is called at each sync of it.
func failSyncs(m *Manifest, name string, times int32, before func(failing bool)) {
	left := new(atomic.Int32)
	left.Store(times)
	m.fsync = func(path string, fd int, sync func(int) error) error {
		if filepath.Base(path) == name {
			failing := left.Add(-1) >= 0
			if before != nil {
				before(failing)
			}
			if failing {
				sync = func(int) error { return unix.EIO }
			}
		}
		return callSync(path, fd, sync)
	}
}

func bytesWritten(t *testing.T) (count int64) {
	data, err := os.ReadFile("/proc/self/io")
	must(t, err)
	_, err = fmt.Sscanf(string(data), "rchar: %d\nwchar: %d", new(int64), &count)
	must(t, err)
	return count
}

func TestALogWhoseSyncFailedIsWrittenAgain(t *testing.T) {
	m := open(t, t.TempDir())
	value := strings.Repeat("v", 100_000)
	put(m, "appended", value, nil)
	var atFailure int64
	failSyncs(m, "log.1", 3, func(failing bool) {
		written := bytesWritten(t)
		if atFailure > 0 && written-atFailure < int64(len(value)) {
			t.Error("the log is synced again without having been written again")
		}
		if atFailure = 0; failing {
			atFailure = written
		}
	})
	var refused Batch
	refused.Put([]byte("refused"), []byte("1"))
	if err := m.Commit(&refused); !errors.Is(err, unix.EIO) {
		t.Fatalf("the commit: %v", err)
	}
	if err := m.Ready(true); !errors.Is(err, unix.EIO) {
		t.Fatalf("a change while the disk still fails: %v", err)
	}
	must(t, m.Ready(false))
	must(t, m.Sync())
	wantContents(t, open(t, crashed(t, m)), map[string]string{"appended": value})
}

func TestALogThatTheKernelDroppedStopsTheManifest(t *testing.T) {
	m := open(t, t.TempDir())
	put(m, "synced", "1", nil)
	must(t, m.Sync())
	put(m, "dropped", "1", nil)
	failSyncs(m, "log.1", 1, func(bool) {
		_, err := m.log.WriteAt(make([]byte, m.size-m.marked), m.marked)
		must(t, err)
	})
	for range 2 {
		if err := m.Sync(); !errors.Is(err, unix.EIO) {
			t.Fatalf("got %v", err)
		}
	}
	wantContents(t, open(t, crashed(t, m)), map[string]string{"synced": "1"})
}

func TestAFailedSyncOfAFileIsNeverTrusted(t *testing.T) {
	m := open(t, t.TempDir())
	must(t, os.WriteFile(m.Path("file"), []byte("1"), 0o600))
	put(m, "key", "file", func(b *Batch) { b.Created("file", 1) })
	failSyncs(m, "file", 1, nil)
	for _, err := range []error{m.Sync(), m.Sync(), m.Ready(true), m.Compact()} {
		if _, named := errors.AsType[*SyncError](err); !named {
			t.Fatalf("got %v", err)
		}
	}
	if m.marked != 0 {
		t.Fatal("the log has a mark")
	}
}

func TestAFailedCompactionIsTriedAgain(t *testing.T) {
	m := open(t, t.TempDir())
	m.retryDelay = time.Millisecond
	put(m, "key", "value", nil)
	failSyncs(m, filepath.Base(m.dir), 3, nil)
	if m.Compact() == nil {
		t.Fatal("the compaction did not fail")
	}
	for deadline := time.Now().Add(time.Minute); unix.Access(m.Path("log.1"), unix.F_OK) == nil; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the log was never compacted")
		}
	}
	wantContents(t, m, map[string]string{"key": "value"})
}
