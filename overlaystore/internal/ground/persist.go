package ground

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"

	"stagefs/overlaystore/internal/relpath"
)

// Everything in a ground's directory can be made again from the commit, so nothing there is synced,
// and nothing is used unless its checksum is right.
const (
	layoutName = "layout"
	copiesName = "copies"
)

func (g *Ground) copiesDir() string { return filepath.Join(g.home, copiesName) }

// describe makes the ground's directory afresh, and has the source fill in a layout.
func (g *Ground) describe(ctx context.Context, since int64) (*Layout, error) {
	home, copies := g.home, g.copiesDir()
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
	slices.SortFunc(layout.Dirs, func(a, b Dir) int { return relpath.Compare(a.Path, b.Path) })
	return layout, nil
}

func (g *Ground) writeLayout() error {
	file, err := os.OpenFile(filepath.Join(g.home, layoutName), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	sum := crc32.NewIEEE()
	if err = gob.NewEncoder(io.MultiWriter(file, sum)).Encode(g.layout); err == nil {
		_, err = file.Write(sum.Sum(nil))
	}
	return errors.Join(err, file.Close())
}

// readLayout returns nil if the file is missing or damaged.
func (g *Ground) readLayout() *Layout {
	stored, _ := os.ReadFile(filepath.Join(g.home, layoutName))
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
