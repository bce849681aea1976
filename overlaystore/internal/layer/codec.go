package layer

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/realtree"
)

// ErrMalformed is stored data that does not decode.
var ErrMalformed = errors.New("a stored record is malformed")

// codec writes or reads fields, so that each type lists its fields once. Numbers are varints;
// strings and hashes follow their length. The order of the fields is the store's format.
type codec struct {
	data            []byte
	reading, failed bool
}

func number[T uint32 | uint64 | int64](c *codec, value *T) {
	if !c.reading {
		c.data = binary.AppendUvarint(c.data, uint64(*value))
		return
	}
	read, used := binary.Uvarint(c.data)
	if used <= 0 {
		c.failed = true
		return
	}
	*value, c.data = T(read), c.data[used:]
}

func (c *codec) take() []byte {
	var size uint64
	if number(c, &size); size > uint64(len(c.data)) {
		c.failed = true
		return nil
	}
	taken := c.data[:size]
	c.data = c.data[size:]
	return taken
}

func text[T ~string](c *codec, value *T) {
	if c.reading {
		*value = T(c.take())
	} else {
		c.data = append(binary.AppendUvarint(c.data, uint64(len(*value))), *value...)
	}
}

func (c *codec) hash(value *bodies.Hash) {
	switch {
	case c.reading:
		copy(value[:], c.take())
	case value.Known():
		c.data = append(append(c.data, byte(len(value))), value[:]...)
	default:
		c.data = append(c.data, 0)
	}
}

func (c *codec) flags(values ...*bool) {
	var bits uint64
	for i, value := range values {
		if *value {
			bits |= 1 << i
		}
	}
	if number(c, &bits); c.reading {
		for i, value := range values {
			*value = bits&(1<<i) != 0
		}
	}
}

func (c *codec) meta(m *Meta) {
	number(c, &m.Mode)
	number(c, &m.UID)
	number(c, &m.GID)
	number(c, &m.Rdev)
	text(c, &m.Target)
	text(c, &m.Xattrs)
}

func (c *codec) identity(i *realtree.Identity) {
	number(c, &i.Ino)
	number(c, &i.Size)
	number(c, &i.Mtime)
	number(c, &i.Ctime)
}

func (c *codec) record(r *Record) {
	c.meta(&r.Meta)
	number(c, &r.ID)
	number(c, &r.Ino)
	number(c, &r.Size)
	number(c, &r.Atime)
	number(c, &r.Mtime)
	number(c, &r.Ctime)
	text(c, &r.Origin)
	c.identity(&r.Seen)
	number(c, &r.ChangedAt)
	number(c, &r.Work)
	c.hash(&r.Body)
	hasUnder := r.Under.Known()
	c.flags(&r.Borrowed, &r.Soft, &r.Written, &hasUnder)
	if hasUnder {
		c.hash(&r.Under)
	}
}

func (c *codec) base(b *Base) {
	c.meta(&b.Meta)
	c.identity(&b.Identity)
	c.hash(&b.Hash)
	number(c, &b.ChangedAt)
	c.flags(&b.Kept, &b.EditedMeanwhile, &b.Pinned, &b.Synced, &b.Marked)
}

func (c *codec) finish() error {
	if c.failed || len(c.data) > 0 {
		return ErrMalformed
	}
	return nil
}

// Append appends the record's stored form.
func (r *Record) Append(data []byte) []byte {
	c := codec{data: data}
	c.record(r)
	return c.data
}

// Decode reads what Append wrote.
func (r *Record) Decode(data []byte) error {
	c := codec{data: data, reading: true}
	c.record(r)
	return c.finish()
}

// Append appends the base's stored form.
func (b *Base) Append(data []byte) []byte {
	c := codec{data: data}
	c.base(b)
	return c.data
}

// Decode reads what Append wrote.
func (b *Base) Decode(data []byte) error {
	c := codec{data: data, reading: true}
	c.base(b)
	return c.finish()
}

// Encode returns the layer's stored form, which is the same for equal layers.
func (l *Layer) Encode() []byte {
	var c codec
	writeMap(&c, l.Nodes, c.record)
	writeMap(&c, l.Bases, c.base)
	return c.data
}

func writeMap[T any](c *codec, values map[string]*T, write func(*T)) {
	c.data = binary.AppendUvarint(c.data, uint64(len(values)))
	for _, path := range slices.Sorted(maps.Keys(values)) {
		text(c, &path)
		write(values[path])
	}
}

func readMap[T any](c *codec, values map[string]*T, read func(*T)) {
	var count uint64
	for number(c, &count); count > 0 && !c.failed; count-- {
		var path string
		text(c, &path)
		values[path] = new(T)
		read(values[path])
	}
}

// Decode reads what Layer.Encode wrote.
func Decode(data []byte) (*Layer, error) {
	l, c := New(), codec{data: data, reading: true}
	readMap(&c, l.Nodes, c.record)
	readMap(&c, l.Bases, c.base)
	shared := map[uint64]*Record{}
	for path, record := range l.Nodes {
		if first := shared[record.ID]; first != nil && record.ID != 0 && *first == *record {
			l.Nodes[path] = first
		} else {
			shared[record.ID] = record
		}
	}
	return l, c.finish()
}

// Xattrs is a packed set of extended attributes. As a string it is cheap to copy and compare.
type Xattrs string

// PackXattrs packs attributes in order of name.
func PackXattrs(values map[string]string) Xattrs {
	var c codec
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := values[name]
		text(&c, &name)
		text(&c, &value)
	}
	return Xattrs(c.data)
}

// Unpack returns the attributes; nil if there are none.
func (x Xattrs) Unpack() map[string]string {
	if x == "" {
		return nil
	}
	values := map[string]string{}
	for c := (codec{data: []byte(x), reading: true}); len(c.data) > 0 && !c.failed; {
		var name, value string
		text(&c, &name)
		text(&c, &value)
		values[name] = value
	}
	return values
}
