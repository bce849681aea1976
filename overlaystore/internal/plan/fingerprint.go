package plan

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"

	"stagefs/overlaystore/internal/layer"
)

// Fingerprint covers both sides of some items, and is the same however deep a survey seals. That of
// several items is the sum of their own, so it can be put together from summaries.
type Fingerprint [2]uint64

// Add takes in other items.
func (f *Fingerprint) Add(other Fingerprint) { f[0], f[1] = f[0]+other[0], f[1]+other[1] }

// String returns the version of a change, as a Choice names it.
func (f Fingerprint) String() string {
	var sum [16]byte
	binary.BigEndian.PutUint64(sum[:], f[0])
	binary.BigEndian.PutUint64(sum[8:], f[1])
	return hex.EncodeToString(sum[:])
}

// ChangeVersion returns the version of the change that the items make up.
func ChangeVersion(items []*Item) string {
	var sum Fingerprint
	for _, it := range items {
		sum.Add(it.Fingerprint())
	}
	return sum.String()
}

// Fingerprint returns that of one item.
func (it *Item) Fingerprint() Fingerprint {
	f := make(fields, 0, 512).texts(it.Path, string(it.Kind))
	if it.Kind == Renamed {
		f = f.texts(it.Node.Origin)
	}
	if old := it.Replaced(); old != nil {
		f = f.meta(old.Meta).numbers(int64(old.Ino), old.Size, old.Mtime, old.Ctime)
		if old.Ino == 0 {
			f = append(f, old.Hash[:]...)
		}
	}
	if node := it.Node; node != nil {
		f = f.meta(node.Meta)
		if node.IsRegular() && it.Class == Ignored {
			f = f.numbers(node.Size, node.Mtime, node.Ctime) // status does not hash build output
		} else {
			f = append(f, node.Body[:]...)
		}
	}
	sum := sha256.Sum256(f)
	return Fingerprint{binary.BigEndian.Uint64(sum[:]), binary.BigEndian.Uint64(sum[8:])}
}

// fields is the input of a hash, in which no two lists of values look alike.
type fields []byte

func (f fields) numbers(values ...int64) fields {
	for _, value := range values {
		f = binary.AppendVarint(f, value)
	}
	return f
}

func (f fields) texts(values ...string) fields {
	for _, value := range values {
		f = append(f.numbers(int64(len(value))), value...)
	}
	return f
}

func (f fields) meta(m layer.Meta) fields {
	return f.numbers(int64(m.Mode), int64(m.UID), int64(m.GID), int64(m.Rdev)).texts(m.Target, string(m.Xattrs))
}
