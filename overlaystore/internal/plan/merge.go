package plan

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/realtree"
)

// ancestor returns the version that an item merges from: its base, unless real commits newer than
// the session's pinned HEAD changed the path. Then git in the session may have put the pinned
// version back without meaning to revert anything, and that version is the ancestor.
func (c *checking) ancestor(it *Item) (*layer.Base, error) {
	version, changed := c.Ancestors[it.Real]
	if !changed {
		return it.Old(), nil
	}
	if version == nil {
		return nil, nil
	}
	reader, err := version.Open()
	if err != nil {
		return nil, err
	}
	base := &layer.Base{Meta: layer.Meta{Mode: unix.S_IFREG | uint32(version.Mode.Perm())}, Identity: realtree.Identity{Size: version.Size}, Kept: true}
	if version.Mode&fs.ModeSymlink != 0 {
		var target []byte
		target, err = io.ReadAll(reader)
		base.Mode, base.Target = unix.S_IFLNK, string(target)
	} else {
		base.Hash, err = c.Bodies.PutStream(reader)
	}
	// Whoever resolved a sync's markers has seen those commits, unless git has since put the file back.
	wasMarked := it.Base != nil && it.Base.Marked && it.Partner == nil
	if wasMarked && !c.Integrated[it.Real] && it.Node != nil && !it.Node.HasContentOf(base) {
		base = it.Old()
	}
	return base, errors.Join(err, reader.Close())
}

// withoutReverts returns the session's version of a file with all that real commits changed between
// the pinned version and the base. If that cannot be had, it sets the conflict.
func (c *checking) withoutReverts(ctx context.Context, o *Outcome, pinned, base *layer.Base) (*layer.Record, error) {
	ours := o.Node
	if ours.HasContentOf(pinned) && base.Type() == ours.Type() {
		ours = new(*ours)
		ours.Body, ours.Size, ours.Target = base.Hash, base.Size, base.Target
	}
	if ours.HasContentOf(base) {
		return ours, nil
	}
	o.Conflict = "changed here, in newer real commits, and in the real tree since"
	allAtHand := ours.IsRegular() && pinned.IsRegular() && base.Kept
	if !allAtHand || max(ours.Size, pinned.Size, base.Size) > bodies.MaxText {
		return nil, nil
	}
	var texts [3][]byte
	for i, hash := range []bodies.Hash{pinned.Hash, ours.Body, base.Hash} {
		var err error
		if texts[i], err = c.Bodies.Read(hash); err != nil || !bodies.IsText(texts[i]) {
			return nil, err
		}
	}
	merged, err := c.mergeByDriver(ctx, o, sides{texts[0], texts[1], texts[2]})
	if err != nil || merged.obstacle != "" || len(merged.Conflicts) > 0 {
		o.Conflict += merged.obstacle
		return nil, err
	}
	o.Conflict = ""
	return WithContent(c.Bodies, ours, merged.Content)
}

// mergeContent merges the session's version of a file with the real file of against, which differs from base.
func (c *checking) mergeContent(ctx context.Context, o *Outcome, ours *layer.Record, base *layer.Base, against *Outcome) error {
	current := against.Current
	contentUntouched := ours.HasContentOf(base) && current.Type() == ours.Type()
	if contentUntouched && (!current.IsRegular() || c.hash(against.Real, current).Known()) {
		// The session changed only its name or mode, so any content merges.
		o.Result, o.Merged = new(*ours), true
		o.Result.Body, o.Result.Size, o.Result.Target = current.Hash, current.Size, current.Target
		return nil
	}
	o.Conflict = bothChanged(base)
	if !ours.IsRegular() || !current.IsRegular() || base != nil && !base.IsRegular() {
		return nil
	}
	texts, obstacle, err := c.readSides(ours, base, against)
	if err != nil || obstacle != "" {
		o.Conflict += obstacle
		return err
	}
	merged, err := c.mergeByDriver(ctx, o, texts)
	switch {
	case err != nil:
		return err
	case merged.obstacle != "":
		o.Conflict += merged.obstacle
	case len(merged.Conflicts) > 0:
		o.Marked = merged.Content
		if base != nil {
			o.Conflict += ", " + DescribeLines(merged.Conflicts)
		}
	case base == nil && !merged.union:
		o.Marked = merged.Content // one side is empty
	default:
		o.Conflict, o.Merged = "", true
		o.Result, err = WithContent(c.Bodies, ours, merged.Content)
	}
	return err
}

type sides struct{ base, session, realTree []byte }

// readSides returns the three texts, or the end of a sentence that says why they cannot be merged.
func (c *checking) readSides(node *layer.Record, base *layer.Base, against *Outcome) (texts sides, obstacle string, err error) {
	const binary = ", and it is binary (or UTF-16), so it cannot be merged"
	if max(node.Size, against.Current.Size) > bodies.MaxText || base != nil && base.Size > bodies.MaxText {
		return texts, fmt.Sprintf(", and it is too big to merge (over %d MiB)", bodies.MaxText>>20), nil
	}
	if texts.session, err = c.Bodies.Read(node.Body); err != nil {
		return texts, "", err
	}
	fd, stat, err := c.Real.OpenRegular(against.Real)
	if err != nil {
		return texts, ", and the real file cannot be read: " + err.Error(), nil
	}
	defer realtree.Release(fd)
	var isText bool
	if texts.realTree, isText, err = bodies.ReadText(fd, stat.Size); err != nil {
		return texts, "", err
	}
	if !isText || !bodies.IsText(texts.session) {
		return texts, binary, nil
	}
	against.Current.Hash = bodies.HashOf(texts.realTree)
	switch {
	case base == nil:
	case !base.Kept:
		return texts, ", and there is no earlier text to merge from", nil
	default:
		if texts.base, err = c.Bodies.Read(base.Hash); err == nil && !bodies.IsText(texts.base) {
			obstacle = binary
		}
	}
	return texts, obstacle, err
}

// DescribeLines gives "line 3" or "lines 3-5, 9".
func DescribeLines(ranges []Lines) string {
	described := make([]string, len(ranges))
	for i, lines := range ranges {
		described[i] = fmt.Sprint(lines.First)
		if lines.Last > lines.First {
			described[i] += fmt.Sprintf("-%d", lines.Last)
		}
	}
	if len(ranges) == 1 && ranges[0].Last <= ranges[0].First {
		return "line " + described[0]
	}
	return "lines " + strings.Join(described, ", ")
}

// hasMarkers reports whether a file still has one of the outer markers that a merge wrote.
func (c *checking) hasMarkers(record *layer.Record) bool {
	if !record.IsRegular() || record.Size > 4*bodies.MaxText {
		return false
	}
	content, _ := c.Bodies.Read(record.Body)
	for line := range bytes.Lines(content) {
		line = bytes.TrimPrefix(bytes.TrimRight(line, "\r\n"), []byte("\uFEFF"))
		if string(line) == "<<<<<<< session" || string(line) == ">>>>>>> real tree" {
			return true
		}
	}
	return false
}
