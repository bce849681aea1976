package upgrade_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/manifest"
	"stagefs/overlaystore/internal/transaction"
	"stagefs/overlaystore/internal/upgrade"
	"stagefs/overlaystore/internal/view"
)

// Recovery makes a displaced file again from its body, if the owner has cleaned its temporary name away.
func TestTheJournalOfAnInterruptedCommitStillNamesWhatItDisplaced(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	m, err := manifest.Open(t.TempDir())
	check(err)
	defer func() { check(m.Close()) }()
	store, err := bodies.Open(m)
	check(err)

	contents := [][]byte{[]byte("small"), bytes.Repeat([]byte("large"), bodies.MaxWhole/4)}
	step := &transaction.Step{}
	for _, content := range contents {
		hash := bodies.Hash(sha256.Sum256(content))
		file := m.Path("bodies/" + hash.String()[:2] + "/" + hash.String()[2:])
		check(errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, content, 0o600)))
		step.Displaced = append(step.Displaced, transaction.Item{Hash: hash, Size: int64(len(content))})
	}
	u := upgrade.New(&view.Shared{Manifest: m, Bodies: store}, func(string) error { return nil })
	check(u.Journal(t.Context(), &transaction.Journal{Steps: []*transaction.Step{step}}))

	for i, item := range step.Displaced {
		rebuilt, err := os.Create(filepath.Join(t.TempDir(), "rebuilt"))
		check(err)
		check(errors.Join(store.CopyTo(t.Context(), int(rebuilt.Fd()), item.Hash, item.Size), rebuilt.Close()))
		if got, err := os.ReadFile(rebuilt.Name()); err != nil || !bytes.Equal(got, contents[i]) {
			t.Errorf("the file of %d bytes came back with other content: %v", item.Size, err)
		}
	}
}
