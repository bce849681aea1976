package manifest

import (
	"errors"

	bolt "go.etcd.io/bbolt"
)

// Format is the version of everything in a store.
const Format = "2"

// Outdated reports whether the store has format 1, and must be upgraded before it is used.
func (m *Manifest) Outdated() (outdated bool, err error) {
	err = m.view(func(tx *bolt.Tx) error {
		outdated = string(tx.Bucket(metaBucket).Get(formatKey)) != Format
		return nil
	})
	return outdated, err
}

func readable(format string) bool { return format == Format || format == "1" }

// Upgrade syncs, and then applies a batch and sets the format in one step. Up to that step the store
// is whole in its old format. Nothing else may change it meanwhile.
func (m *Manifest) Upgrade(b *Batch) error {
	if err := m.Compact(); err != nil {
		return err
	}
	changes := overlay{values: map[string][]byte{}}
	if !b.Empty() {
		eachOp(b.frame, func(o op) { changes.apply(o, nil) })
	}
	return guarded(m.db.Path(), func() error {
		return m.db.Update(func(tx *bolt.Tx) error {
			return errors.Join(changes.writeTo(tx.Bucket(stateBucket)), tx.Bucket(metaBucket).Put(formatKey, []byte(Format)))
		})
	})
}
