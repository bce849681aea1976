package manifest

import (
	"encoding/binary"
	"hash/crc32"
)

// A frame is one Batch in the log: its length, the CRC-32C of that length, the CRC-32C of its
// operations (each four bytes, little-endian), then the operations. An operation is its kind, then
// a key and a value, each after its length as a uvarint.
const headerSize = 12

type opKind byte

const (
	opPut opKind = iota + 1
	opDelete
	opDeletePrefix
	opCreated // key: a new file; value: the size that it has reached, as a uvarint
	opSized   // the same for a file that existed
	opDropped // key: a file that nothing refers to any more
	opMark    // everything before this, and every file that it names, has been synced
)

type op struct {
	kind       opKind
	key, value []byte
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Batch is a list of changes that take effect together. The zero value is empty.
type Batch struct {
	frame []byte
}

func add[K ~string | ~[]byte](b *Batch, kind opKind, key K, value []byte) {
	if len(b.frame) == 0 {
		b.frame = append(b.frame, make([]byte, headerSize)...)
	}
	b.frame = append(b.frame, byte(kind))
	b.frame = append(binary.AppendUvarint(b.frame, uint64(len(key))), key...)
	b.frame = append(binary.AppendUvarint(b.frame, uint64(len(value))), value...)
}

// Put sets a key.
func (b *Batch) Put(key, value []byte) { add(b, opPut, key, value) }

// Delete removes a key.
func (b *Batch) Delete(key []byte) { add(b, opDelete, key, nil) }

// DeletePrefix removes every key that starts with prefix.
func (b *Batch) DeletePrefix(prefix []byte) { add(b, opDeletePrefix, prefix, nil) }

// Created says that this and later batches rely on a new file of the store, which holds at least
// size bytes. It is synced before they are.
func (b *Batch) Created(file string, size int64) { b.addSize(opCreated, file, size) }

// Sized changes the size that is relied on. Log it before shrinking a file.
func (b *Batch) Sized(file string, size int64) { b.addSize(opSized, file, size) }

func (b *Batch) addSize(kind opKind, file string, size int64) {
	var buffer [binary.MaxVarintLen64]byte
	add(b, kind, file, binary.AppendUvarint(buffer[:0], uint64(size)))
}

// Dropped says that nothing refers to a file any more, so that Manifest.Remove may delete it.
func (b *Batch) Dropped(file string) { add(b, opDropped, file, nil) }

// Empty reports whether the batch changes nothing.
func (b *Batch) Empty() bool { return len(b.frame) == 0 }

// Reset empties the batch for reuse.
func (b *Batch) Reset() {
	if b.frame = b.frame[:0]; cap(b.frame) > 64<<10 {
		b.frame = nil
	}
}

func (b *Batch) sealed() []byte {
	binary.LittleEndian.PutUint32(b.frame, uint32(len(b.frame)-headerSize))
	binary.LittleEndian.PutUint32(b.frame[4:], crc32.Checksum(b.frame[:4], castagnoli))
	binary.LittleEndian.PutUint32(b.frame[8:], crc32.Checksum(b.frame[headerSize:], castagnoli))
	return b.frame
}

// eachOp calls visit for the operations of a frame, and reports whether they were well formed.
func eachOp(frame []byte, visit func(op)) bool {
	rest := frame[headerSize:]
	field := func() ([]byte, bool) {
		size, used := binary.Uvarint(rest)
		if used <= 0 || size > uint64(len(rest)-used) {
			return nil, false
		}
		value := rest[used : used+int(size)]
		rest = rest[used+int(size):]
		return value, true
	}
	for len(rest) > 0 {
		kind := opKind(rest[0])
		rest = rest[1:]
		key, keyOK := field()
		value, valueOK := field()
		if !keyOK || !valueOK || kind < opPut || kind > opMark {
			return false
		}
		visit(op{kind, key, value})
	}
	return true
}

// frameAt returns the whole and correct frame at the start of log, or nil.
func frameAt(log []byte) []byte {
	if len(log) < headerSize || binary.LittleEndian.Uint32(log[4:]) != crc32.Checksum(log[:4], castagnoli) {
		return nil
	}
	size := uint64(binary.LittleEndian.Uint32(log)) + headerSize
	if size > uint64(len(log)) {
		return nil
	}
	frame := log[:size]
	if binary.LittleEndian.Uint32(log[8:]) != crc32.Checksum(frame[headerSize:], castagnoli) ||
		!eachOp(frame, func(op) {}) {
		return nil
	}
	return frame
}

// splitFrames returns the frames of a log up to the first that is torn or damaged, and the rest.
func splitFrames(log []byte) (frames [][]byte, rest []byte) {
	for frame := frameAt(log); frame != nil; frame = frameAt(log) {
		frames, log = append(frames, frame), log[len(frame):]
	}
	return frames, log
}
