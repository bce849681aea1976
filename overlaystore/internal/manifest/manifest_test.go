package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"

	bolt "go.etcd.io/bbolt"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string) *Manifest {
	t.Helper()
	m, err := Open(dir)
	must(t, err)
	t.Cleanup(func() { _ = m.Close() })
	return m
}

func contents(t testing.TB, m *Manifest) map[string]string {
	t.Helper()
	found := map[string]string{}
	must(t, m.Scan(nil, func(key, value []byte) error {
		found[string(key)] = string(value)
		return nil
	}))
	return found
}

func put(m *Manifest, key, value string, also func(*Batch)) {
	var batch Batch
	batch.Put([]byte(key), []byte(value))
	if also != nil {
		also(&batch)
	}
	m.Append(&batch)
}

// crashed copies a store as it is on disk now, as if its process had died.
func crashed(t testing.TB, m *Manifest) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(m.dir)))
	return dir
}

func wantContents(t *testing.T, m *Manifest, want map[string]string) {
	t.Helper()
	if got := contents(t, m); !maps.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestEveryTruncationOfTheLogGivesAStateThatExisted(t *testing.T) {
	m := open(t, t.TempDir())
	put(m, "compacted", "yes", nil)
	must(t, m.Compact())
	states, ends := []map[string]string{contents(t, m)}, []int64{0}
	for i := range 6 {
		put(m, fmt.Sprint("a", i), "1", func(b *Batch) {
			b.Put([]byte("last"), fmt.Append(nil, i))
			b.Delete(fmt.Append(nil, "a", i-2))
			if i == 4 {
				b.DeletePrefix([]byte("compact"))
			}
		})
		states, ends = append(states, contents(t, m)), append(ends, m.size)
		if i == 2 {
			must(t, m.Sync())
		}
	}
	state := 0
	for size := range m.size + 1 {
		if state+1 < len(ends) && size == ends[state+1] {
			state++
		}
		dir := crashed(t, m)
		must(t, os.Truncate(filepath.Join(dir, "log.2"), size))
		reopened, err := Open(dir)
		must(t, err)
		wantContents(t, reopened, states[state])
		put(reopened, "later", "kept", nil)
		if got := contents(t, reopened)["later"]; got != "kept" {
			t.Fatalf("cut at %d: a later change reads %q", size, got)
		}
		must(t, errors.Join(reopened.log.Close(), reopened.db.Close()))
		reopened.timer.Stop()
	}
}

func TestChangesWhoseFilesMissedTheDiskAreDropped(t *testing.T) {
	m := open(t, t.TempDir())
	for _, name := range []string{"synced", "whole", "short", "after"} {
		must(t, os.WriteFile(m.Path(name), []byte("12345"), 0o600))
		put(m, name, "1", func(b *Batch) { b.Created(name, 5) })
		if name == "synced" {
			must(t, m.Sync())
		}
	}
	dir := crashed(t, m)
	must(t, os.Truncate(dir+"/short", 2))
	must(t, os.Remove(dir+"/synced")) // damage, which is no reason to go back
	wantContents(t, open(t, dir), map[string]string{"synced": "1", "whole": "1"})
}

func TestShrinkingOrDroppingAFileLosesNoChange(t *testing.T) {
	m := open(t, t.TempDir())
	put(m, "made", "1", func(b *Batch) { b.Created("shrunk", 5); b.Created("dropped", 5) })
	put(m, "changed", "1", func(b *Batch) { b.Sized("shrunk", 1); b.Dropped("dropped") })
	must(t, os.WriteFile(m.Path("shrunk"), []byte("1"), 0o600))
	wantContents(t, open(t, crashed(t, m)), map[string]string{"made": "1", "changed": "1"})
}

func TestAFileThatTheSyncedStateNeedsOutlivesItsRemoval(t *testing.T) {
	m := open(t, t.TempDir())
	must(t, os.WriteFile(m.Path("file"), nil, 0o600))
	put(m, "key", "file", func(b *Batch) { b.Created("file", 0) })
	must(t, m.Sync())
	put(m, "key", "", func(b *Batch) { b.Dropped("file") })
	m.Remove("file")
	if len(m.trash) > 0 {
		t.Fatal("the file is on its way out before the next sync")
	}
	must(t, m.Purge())
	if _, err := os.Stat(m.Path("file")); !errors.Is(err, os.ErrNotExist) {
		t.Fatalf("after a sync: %v", err)
	}
}

func TestDamageIsRefusedByName(t *testing.T) {
	m := open(t, t.TempDir())
	put(m, "first", "a value to look for", nil)
	must(t, m.Compact())
	put(m, "second", "2", nil)
	must(t, m.Sync())
	put(m, "third", "3", nil)
	flip := func(file string, at func([]byte) int) func(string) error {
		return func(dir string) error {
			data, err := os.ReadFile(dir + file)
			data[at(data)] ^= 1
			return errors.Join(err, os.WriteFile(dir+file, data, 0o600))
		}
	}
	for name, damage := range map[string]func(dir string) error{
		"a synced frame": flip("/log.2", func([]byte) int { return headerSize + 3 }),
		"its length":     flip("/log.2", func([]byte) int { return 2 }),
		"a value":        flip("/manifest.db", func(data []byte) int { return bytes.Index(data, []byte("to look for")) }),
		"no bbolt file":  func(dir string) error { return os.Remove(dir + "/manifest.db") },
		"an empty one":   func(dir string) error { return os.Truncate(dir+"/manifest.db", 0) },
		"half of one":    func(dir string) error { return os.Truncate(dir+"/manifest.db", 8192) },
		"a lost segment": func(dir string) error { return os.Rename(dir+"/log.2", dir+"/log.3") },
	} {
		dir := crashed(t, m)
		must(t, damage(dir))
		reopened, err := Open(dir)
		if err == nil {
			err = reopened.Scan(nil, func(_, _ []byte) error { return nil })
			_ = reopened.Close()
		}
		if _, named := errors.AsType[*DamageError](err); !named {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAnotherFormatIsRefusedByName(t *testing.T) {
	m := open(t, t.TempDir())
	must(t, m.db.Update(func(tx *bolt.Tx) error { return tx.Bucket(metaBucket).Put(formatKey, []byte("99")) }))
	_, err := Open(crashed(t, m))
	if format, named := errors.AsType[*FormatError](err); !named || format.Found != "99" {
		t.Fatalf("got %v", err)
	}
}

func FuzzLogReader(f *testing.F) {
	var batch Batch
	batch.Put([]byte("key"), []byte("value"))
	batch.Created("file", 300)
	f.Add(batch.frame[headerSize:], []byte{1, 2, 3})
	f.Fuzz(func(t *testing.T, operations, tail []byte) {
		// With true checksums, so that the fuzzer gets past them.
		frame := (&Batch{append(make([]byte, headerSize), operations...)}).sealed()
		log := append(frame[:len(frame):len(frame)], tail...)
		frames, rest := splitFrames(log)
		if !bytes.Equal(append(bytes.Join(frames, nil), rest...), log) {
			t.Fatal("the frames and the rest are not the log")
		}
		if wellFormed := eachOp(frame, func(op) {}); wellFormed != (len(frames) > 0) {
			t.Fatalf("well formed: %v, but %d frames", wellFormed, len(frames))
		}
		hasSyncedFrame(rest)
	})
}
