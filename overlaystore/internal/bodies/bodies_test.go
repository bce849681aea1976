package bodies

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"stagefs/overlaystore/internal/manifest"
	"stagefs/overlaystore/internal/progress"
)

type fataler interface {
	Helper()
	Fatal(...any)
}

func must(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStore(t *testing.T) *Store {
	m, err := manifest.Open(t.TempDir())
	must(t, err)
	t.Cleanup(func() { _ = m.Close() })
	s, err := Open(m)
	must(t, err)
	return s
}

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// draft is a working file, as the view keeps one.
type draft struct {
	*Content
	path string
}

func newDraft(t fataler, s *Store, under Hash, size int64) draft {
	file, err := os.CreateTemp(s.manifest.Path(draftsDir), "")
	must(t, err)
	fd, err := unix.Dup(int(file.Fd()))
	must(t, errors.Join(err, file.Truncate(size), file.Close()))
	content, err := s.Over(fd, under)
	must(t, err)
	return draft{content, file.Name()}
}

func (d draft) write(t fataler, data []byte, offset int64) {
	_, err := d.WriteAt(data, offset)
	must(t, err)
}

func (d draft) seal(t fataler, s *Store, size int64, flat bool) Hash {
	var hash Hash
	var err error
	if flat {
		hash, err = s.adoptFlat(context.Background(), d.path, d.Content, size)
	} else {
		hash, err = s.Adopt(context.Background(), d.path, d.FD, size, d.Under)
	}
	must(t, errors.Join(err, d.Close(), os.Remove(d.path)))
	return hash
}

func sweep(t fataler, s *Store, during func(), keep ...Hash) (freed int64) {
	_, freed, err := s.Sweep(context.Background(), func() (*Tally, error) {
		tally, err := s.NewTally()
		for _, hash := range keep {
			err = errors.Join(err, tally.Add(map[Hash]bool{hash: true}))
		}
		if during != nil {
			during()
		}
		return tally, err
	})
	must(t, err)
	return freed
}

func wantContent(t fataler, content *Content, want []byte) {
	t.Helper()
	got, err := io.ReadAll(io.NewSectionReader(content, 0, int64(len(want))+1))
	if must(t, err); !bytes.Equal(got, want) {
		t.Fatal("other content, of", len(got), "bytes for", len(want))
	}
	// Whatever is called a hole must be zeros.
	for size, hole := int64(len(want)), int64(0); hole < size; {
		data, err := content.NextData(hole, size)
		if errors.Is(err, unix.ENXIO) {
			data, err = size, nil
		}
		if must(t, err); len(bytes.Trim(want[hole:data], "\x00")) > 0 {
			t.Fatal("data in the hole from", hole, "to", data)
		}
		if hole, err = content.NextHole(data, size); err != nil || hole == data && data < size {
			t.Fatal("no data at", data, err)
		}
	}
}

func wantBody(t fataler, s *Store, hash Hash, want []byte) {
	t.Helper()
	if hash != HashOf(want) {
		t.Fatal("the name depends on how the body was made")
	}
	must(t, s.NewVerifier().Verify(context.Background(), hash))
	content, err := s.Open(hash)
	must(t, err)
	wantContent(t, content, want)
	must(t, content.Close())
	copied := newDraft(t, s, Hash{}, 0)
	must(t, s.CopyTo(context.Background(), copied.FD, hash, int64(len(want))))
	wantContent(t, copied.Content, want)
	if sum, err := Sum(context.Background(), copied.FD, int64(len(want))); err != nil || sum != hash {
		t.Fatal("a copy has another hash", err)
	}
	must(t, errors.Join(copied.Close(), os.Remove(copied.path)))
}

func TestAFileOverABodyBehavesLikeAFile(t *testing.T) {
	s := newStore(t)
	const span = MaxWhole + 4*blockSize
	// Offsets cluster around the edges of blocks, and around the size at which a body is large.
	offsets := rapid.Custom(func(r *rapid.T) int {
		return max(0, rapid.IntRange(0, span/blockSize).Draw(r, "block")*blockSize+rapid.SampledFrom([]int{-5000, -1, 0, 1, 4096, 70_000}).Draw(r, "within"))
	})
	start := append(append(noise(1, 2*blockSize+9), make([]byte, 6*blockSize)...), noise(2, blockSize)...)
	rapid.Check(t, func(r *rapid.T) {
		model := bytes.Clone(start)
		under, err := s.Put(model)
		must(r, err)
		d := newDraft(r, s, under, int64(len(model)))
		resize := func(size int) { model = append(model, make([]byte, max(0, size-len(model)))...)[:size] }
		for range rapid.IntRange(0, 4).Draw(r, "edits") {
			offset, length := offsets.Draw(r, "offset"), rapid.SampledFrom([]int{1, 4096, 200_000}).Draw(r, "length")
			data := make([]byte, length)
			switch rapid.SampledFrom([]string{"write", "zeros", "punch"}).Draw(r, "edit") {
			case "write":
				data = noise(byte(offset), length)
				fallthrough
			case "zeros":
				d.write(r, data, int64(offset))
				resize(max(len(model), offset+length))
			case "punch":
				must(r, d.Allocate(unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, int64(offset), int64(length)))
			}
			copy(model[min(offset, len(model)):], data)
		}
		if rapid.Bool().Draw(r, "truncate") {
			resize(offsets.Draw(r, "size"))
			must(r, unix.Ftruncate(d.FD, int64(len(model))))
		}
		wantContent(r, d.Content, model)
		hash := d.seal(r, s, int64(len(model)), len(model) > MaxWhole && rapid.Bool().Draw(r, "flat"))
		sweep(r, s, nil, hash)
		wantBody(r, s, hash, model)
	})
}

func TestAChangeCostsItsBlocks(t *testing.T) {
	s := newStore(t)
	const size = 1 << 40
	d := newDraft(t, s, Hash{}, size)
	d.write(t, noise(1, 8<<20), 0)
	d.write(t, noise(2, 8<<20), size/2)
	first := d.seal(t, s, size, false)

	d = newDraft(t, s, first, size)
	d.write(t, []byte("a row"), size/2+5000)
	d.write(t, []byte("a line\n"), size)
	if changed, err := d.changedBlocks(size + 7); err != nil || len(changed) != 2 {
		t.Fatalf("blocks to hash: %v, %v", changed, err)
	}
	second := d.seal(t, s, size+7, false)
	if freed := sweep(t, s, nil, first); freed < blockSize || freed > blockSize+8192 {
		t.Errorf("the change took %d bytes", freed)
	}
	if s.Has(second) || !s.Has(first) {
		t.Error("the sweep took the wrong body")
	}
	if freed := sweep(t, s, nil); freed < 16<<20-1000 || freed > 17<<20 {
		t.Errorf("the first version took %d bytes", freed)
	}
}

func TestAFileThatHoldsAnIndexIsNotThatBody(t *testing.T) {
	s := newStore(t)
	large := noise(1, 2*MaxWhole)
	hash, err := s.Put(large)
	must(t, err)
	index, err := s.readFile(hash.largeFile(indexSuffix))
	must(t, err)
	small, err := s.Put(index)
	must(t, err)
	_, lists, _ := decodeIndex(index)
	sweep(t, s, nil, small, lists[0], hash)
	wantBody(t, s, small, index)
	wantBody(t, s, hash, large)
}

func TestASweepSparesWhatIsInUse(t *testing.T) {
	s := newStore(t)
	contents := [][]byte{noise(1, 2*MaxWhole), noise(2, 2*MaxWhole), noise(3, 2*MaxWhole), noise(4, 2*MaxWhole), []byte("small")}
	var hashes []Hash
	for _, content := range contents {
		hash, err := s.Put(content)
		must(t, err)
		hashes = append(hashes, hash)
	}
	open, err := s.Open(hashes[0])
	must(t, err)
	release := s.Hold(hashes[1])
	sweep(t, s, func() {
		s.Has(hashes[2])
		for _, content := range contents[3:] {
			_, err := s.Put(content)
			must(t, err)
		}
	})
	for i, content := range contents {
		wantBody(t, s, hashes[i], content)
	}
	release()
	if must(t, open.Close()); !s.Released() {
		t.Error("nothing asks for another sweep")
	}
	sweep(t, s, nil)
	for i, hash := range hashes {
		if s.Has(hash) {
			t.Errorf("body %d is still there", i)
		}
	}
}

func TestADamagedBlockIsFoundAndMended(t *testing.T) {
	s := newStore(t)
	content := noise(1, 2*MaxWhole)
	for name, damage := range map[string]func(path string) error{
		"missing": os.Remove,
		"short":   func(path string) error { return os.Truncate(path, 10) },
		"other":   func(path string) error { return os.WriteFile(path, noise(2, blockSize), 0o600) },
	} {
		hash, err := s.Put(content)
		must(t, err)
		wantBody(t, s, hash, content)
		_, blocks, err := s.readBlocks(hash)
		must(t, errors.Join(err, damage(s.manifest.Path(blocks[3].hash.file()))))
		_, readErr := s.Read(hash)
		target := newDraft(t, s, Hash{}, 0)
		for _, err := range []error{readErr, s.NewVerifier().Verify(t.Context(), hash), s.CopyTo(t.Context(), target.FD, hash, 2*MaxWhole)} {
			if _, named := errors.AsType[*DamageError](err); !named {
				t.Errorf("%s: got %v", name, err)
			}
		}
		must(t, target.Close())
	}
}

func TestStoringReportsProgressAndStops(t *testing.T) {
	s := newStore(t)
	d := newDraft(t, s, Hash{}, 0)
	d.write(t, noise(1, 8<<20), 0)
	ctx, cancel := context.WithCancel(t.Context())
	ctx = progress.With(ctx, func(_ string, done, total int) {
		if done == 2 && total == 8 {
			cancel()
		}
	})
	if _, err := s.Adopt(ctx, d.path, d.FD, 8<<20, Hash{}); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	if freed := sweep(t, s, nil); freed > 2<<20 {
		t.Errorf("it went on for %d bytes", freed)
	}
	wantBody(t, s, d.seal(t, s, 8<<20, false), noise(1, 8<<20))
}
