package ground

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
)

// Everything in a ground's directory can be made again from the commit, so nothing there is synced,
// and nothing is used unless its checksum is right.
const (
	layoutName = "layout"
	copiesName = "copies"
)

func (g *Ground) copiesDir() string { return filepath.Join(g.home, copiesName) }

func (g *Ground) loadLayout(ctx context.Context, since int64) (*Layout, error) {
	home := g.home
	path := filepath.Join(home, layoutName)
	if layout := readLayout(path); layout != nil && layout.Since == since {
		return layout, nil
	}
	copies := g.copiesDir()
	if err := errors.Join(os.RemoveAll(home), os.MkdirAll(home, 0o700), os.Mkdir(copies, 0o777)); err != nil {
		return nil, err
	}
	// The umask can be read only by changing it, or from what it does.
	made, err := os.Stat(copies)
	if err != nil {
		return nil, err
	}
	layout := &Layout{Since: since, Umask: 0o777 &^ uint32(made.Mode().Perm())}
	if err := g.source.Describe(ctx, layout, g.storeCopy); err != nil {
		return nil, err
	}
	layout.inos = nil
	var encoded bytes.Buffer
	_ = gob.NewEncoder(&encoded).Encode(layout) // this type always encodes
	return layout, os.WriteFile(path, binary.BigEndian.AppendUint32(encoded.Bytes(), crc32.ChecksumIEEE(encoded.Bytes())), 0o600)
}

// readLayout returns nil if the file is missing or damaged.
func readLayout(path string) *Layout {
	stored, _ := os.ReadFile(path)
	end := len(stored) - crc32.Size
	if end < 0 || crc32.ChecksumIEEE(stored[:end]) != binary.BigEndian.Uint32(stored[end:]) {
		return nil
	}
	layout := new(Layout)
	if gob.NewDecoder(bytes.NewReader(stored[:end])).Decode(layout) != nil {
		return nil
	}
	return layout
}
