package layer

import (
	"bytes"
	"maps"

	"stagefs/overlaystore/internal/bodies"
)

// A stored layer is a body: either what Layer.Encode wrote, or piecesMark, a list of other stored
// layers, and then that. It is the union of them all. Checkpoints share the pieces that they have in
// common. The names of a hard link are in one piece.

// piecesMark is a zero in two bytes, with which Encode never starts.
const piecesMark = "\x80\x00"

// EncodeWith returns the stored form of the layer together with some stored ones.
func (l *Layer) EncodeWith(pieces []bodies.Hash) []byte {
	if len(pieces) == 0 {
		return l.Encode()
	}
	c, count := codec{data: []byte(piecesMark)}, uint64(len(pieces))
	number(&c, &count)
	for i := range pieces {
		c.hash(&pieces[i])
	}
	return append(c.data, l.Encode()...)
}

// Reader returns a body.
type Reader func(bodies.Hash) ([]byte, error)

// readPiece returns what one body has itself, and the pieces that it names.
func (read Reader) readPiece(hash bodies.Hash) (own *Layer, pieces []bodies.Hash, err error) {
	data, err := read(hash)
	if err != nil {
		return nil, nil, err
	}
	if rest, found := bytes.CutPrefix(data, []byte(piecesMark)); found {
		c := codec{data: rest, reading: true}
		var count uint64
		for number(&c, &count); count > 0 && !c.failed; count-- {
			var piece bodies.Hash
			c.hash(&piece)
			pieces = append(pieces, piece)
		}
		if c.failed {
			return nil, nil, ErrMalformed
		}
		data = c.data
	}
	own, err = Decode(data)
	return own, pieces, err
}

// Visit calls visit with each piece of a stored layer that is not in seen, and adds it there once
// all went well. The zero Hash has none.
func (read Reader) Visit(hash bodies.Hash, seen map[bodies.Hash]bool, visit func(bodies.Hash, *Layer) error) error {
	if !hash.Known() || seen[hash] {
		return nil
	}
	own, pieces, err := read.readPiece(hash)
	if err != nil {
		return err
	}
	if err := visit(hash, own); err != nil {
		return err
	}
	for _, piece := range pieces {
		if err := read.Visit(piece, seen, visit); err != nil {
			return err
		}
	}
	seen[hash] = true
	return nil
}

// Load returns a stored layer; an empty one for the zero Hash.
func (read Reader) Load(hash bodies.Hash) (*Layer, error) {
	whole := New()
	err := read.Visit(hash, map[bodies.Hash]bool{}, func(_ bodies.Hash, piece *Layer) error {
		maps.Copy(whole.Nodes, piece.Nodes)
		maps.Copy(whole.Bases, piece.Bases)
		return nil
	})
	return whole, err
}

// Mark adds to used the bodies of a stored layer, and those that it needs. It passes over the pieces in seen.
func (read Reader) Mark(hash bodies.Hash, seen, used map[bodies.Hash]bool) error {
	return read.Visit(hash, seen, func(hash bodies.Hash, piece *Layer) error {
		used[hash] = true
		piece.MarkBodies(used)
		return nil
	})
}
