package bodies

import (
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"encoding/hex"
	"slices"
)

// These numbers decide the names of bodies, so they are part of the store's format.
const (
	// MaxWhole is the size up to which a body is one file, named by its SHA-256.
	MaxWhole  = 1 << 20
	blockSize = 128 << 10
	// blocksPerList keeps a list small, since a change to one block makes a new list.
	blocksPerList = 1024
	// A block in a list is its number, its length and its hash.
	listEntrySize = 8 + 4 + sha256.Size
	sizeFieldSize = 8
)

// Hash names a body. It depends only on the bytes, not on where the holes are. The zero Hash is none.
type Hash [sha256.Size]byte

// Empty is the hash of no bytes.
var Empty = Hash(sha256.Sum256(nil))

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// Known reports whether h is not the zero Hash.
func (h Hash) Known() bool { return h != Hash{} }

// HashOf hashes content.
func HashOf(content []byte) Hash {
	if len(content) <= MaxWhole {
		return sha256.Sum256(content)
	}
	index, _ := indexOf(content, hashOnly) // which never fails
	return nameOf(index)
}

// Sum hashes the first size bytes of a file, without reading its holes.
func Sum(ctx context.Context, fd int, size int64) (Hash, error) { return Plain(fd).Sum(ctx, size) }

// Sum hashes the first size bytes. Of a body in blocks it reads only what was changed.
func (c *Content) Sum(ctx context.Context, size int64) (Hash, error) {
	if size <= MaxWhole {
		var hash Hash
		err := c.withWhole(size, func(content []byte) error { hash = HashOf(content); return nil })
		return hash, err
	}
	index, err := c.index(ctx, size, hashOnly)
	return nameOf(index), err
}

// block is a stretch of a large body that is not all zeros. It is a small body itself.
type block struct {
	number int64
	// length leaves out the zeros at its end, so that growing a file by a hole changes no block.
	length int64
	hash   Hash
}

func (b block) start() int64 { return b.number * blockSize }
func (b block) end() int64   { return b.start() + b.length }

// keeper names a block or a list, and may store it.
type keeper func(content []byte) (Hash, error)

func hashOnly(content []byte) (Hash, error) { return sha256.Sum256(content), nil }

// appendBlock adds the block with the given content, unless that is all zeros.
func appendBlock(blocks []block, number int64, content []byte, keep keeper) ([]block, error) {
	for len(content) >= pageSize && isZero(content[len(content)-pageSize:]) {
		content = content[:len(content)-pageSize]
	}
	for len(content) > 0 && content[len(content)-1] == 0 {
		content = content[:len(content)-1]
	}
	if len(content) == 0 {
		return blocks, nil
	}
	hash, err := keep(content)
	return append(blocks, block{number, int64(len(content)), hash}), err
}

func indexOf(content []byte, keep keeper) (index []byte, err error) {
	var blocks []block
	for start := 0; start < len(content); start += blockSize {
		if blocks, err = appendBlock(blocks, int64(start/blockSize), content[start:min(start+blockSize, len(content))], keep); err != nil {
			return nil, err
		}
	}
	return encodeIndex(int64(len(content)), blocks, keep)
}

// encodeIndex returns the index of a large body: its size, then the hash of each list of blocks.
func encodeIndex(size int64, blocks []block, keep keeper) ([]byte, error) {
	index := binary.BigEndian.AppendUint64(nil, uint64(size))
	var list []byte
	for i, b := range blocks {
		list = binary.BigEndian.AppendUint64(list, uint64(b.number))
		list = append(binary.BigEndian.AppendUint32(list, uint32(b.length)), b.hash[:]...)
		if i+1 < len(blocks) && blocks[i+1].number/blocksPerList == b.number/blocksPerList {
			continue
		}
		hash, err := keep(list)
		if err != nil {
			return nil, err
		}
		index, list = append(index, hash[:]...), list[:0]
	}
	return index, nil
}

// nameOf uses another function than small bodies do, or a file that holds a copy of an index would
// have the name of that large body.
func nameOf(index []byte) Hash { return sha512.Sum512_256(index) }

func decodeIndex(index []byte) (size int64, hashes []Hash, ok bool) {
	if len(index)%sha256.Size != sizeFieldSize {
		return 0, nil, false
	}
	for hash := range slices.Chunk(index[sizeFieldSize:], sha256.Size) {
		hashes = append(hashes, Hash(hash))
	}
	return int64(binary.BigEndian.Uint64(index)), hashes, true
}

func appendList(blocks []block, list []byte) []block {
	for ; len(list) >= listEntrySize; list = list[listEntrySize:] {
		blocks = append(blocks, block{int64(binary.BigEndian.Uint64(list)), int64(binary.BigEndian.Uint32(list[8:])), Hash(list[12:listEntrySize])})
	}
	return blocks
}
