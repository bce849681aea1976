package task

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"

	"stagefs/gitctl/internal/textmerge"
	"stagefs/overlaystore"
)

// pick is an uncommitted change that goes into a commit.
type pick struct {
	*change
	// part is nil for the whole change.
	part *overlaystore.Version
}

func wholePicks(changes []*change) []pick {
	picks := make([]pick, len(changes))
	for i, c := range changes {
		picks[i].change = c
	}
	return picks
}

func byPath(changes []*change) map[string]*change {
	index := make(map[string]*change, len(changes))
	for _, c := range changes {
		index[c.path] = c
	}
	return index
}

// pick chooses among the uncommitted work. A change that takes a committed one back always goes along:
// the review did not show that one, so it must not land without.
func (rv *review) pick(ctx context.Context, selection overlaystore.Selection) ([]pick, error) {
	loose, shown := rv.changes(true), byPath(rv.changes(false))
	picked := map[*change]*overlaystore.Version{}
	if selection.Choices == nil {
		for _, c := range covered(loose, selection.Paths) {
			picked[c] = nil
		}
	}
	uncommitted := byPath(loose)
	var stale []string
	for _, choice := range selection.Choices {
		// -p shows the uncommitted work, and review shows all of it.
		seen := uncommitted[choice.Path]
		if seen == nil || seen.version() != choice.Version {
			seen = shown[choice.Path]
		}
		if seen == nil || seen.version() != choice.Version {
			stale = append(stale, choice.Path)
			continue
		}
		if seen.renamedFrom != nil && uncommitted[seen.renamedFrom.path] != nil {
			picked[uncommitted[seen.renamedFrom.path]] = nil
		}
		if c := uncommitted[choice.Path]; c != nil {
			part, err := rv.partOf(ctx, c, seen, choice.Part)
			if picked[c] = part; err != nil {
				return nil, err
			}
		}
	}
	if stale != nil {
		return nil, overlaystore.Stale(stale)
	}
	var picks []pick
	for _, c := range loose {
		if part, chosen := picked[c]; chosen || shown[c.path] == nil {
			picks = append(picks, pick{c, part})
		}
	}
	return picks, nil
}

// partOf returns the file that a commit gets for a part of a change. If the part was chosen from
// all of the work, the hunks that are committed already stay.
func (rv *review) partOf(ctx context.Context, uncommitted, seen *change, part *overlaystore.Part) (*overlaystore.Version, error) {
	if part == nil {
		return nil, nil
	}
	version, before, err := rv.versionOfPart(ctx, seen, part)
	if err != nil || seen == uncommitted || seen.replaced().old.ID == uncommitted.replaced().old.ID || !hasContent(uncommitted.old) {
		return version, err
	}
	inHead, err := rv.oldVersions(ctx, []*change{uncommitted})
	if err != nil {
		return nil, err
	}
	base, err := readAll(before)
	if err != nil {
		return nil, err
	}
	committed, err := readAll(inHead[uncommitted])
	if err != nil {
		return nil, err
	}
	merged, err := textmerge.MergePreferring(ctx, rv.workspace, base, part.Content, committed)
	if part.OldMode {
		version.Mode = inHead[uncommitted].Mode
	}
	return versionOf(version.Mode, string(merged)), err
}

// versionOfPart also returns the old side of the change.
func (rv *review) versionOfPart(ctx context.Context, c *change, part *overlaystore.Part) (version, old *overlaystore.Version, err error) {
	comparisons, err := rv.compare(ctx, []*change{c})
	if err != nil {
		return nil, nil, err
	}
	sides := comparisons[0]
	if !sides.Divisible {
		return nil, nil, refuse(overlaystore.ErrInvalid, "", "the change to %q can only be taken whole", c.path)
	}
	if part.OldMode {
		return versionOf(sides.Old.Mode, string(part.Content)), sides.Old, nil
	}
	return versionOf(sides.New.Mode, string(part.Content)), sides.Old, nil
}

// digest covers the commits that land, and the uncommitted work that becomes one.
func (rv *review) digest(picks []pick) string {
	var text bytes.Buffer
	fmt.Fprintln(&text, rv.target, rv.expected, rv.tip)
	for _, p := range picks {
		fmt.Fprintf(&text, "%q %s %s\n", p.path, p.new.Mode, p.new.ID)
		if p.part != nil {
			content, _ := readAll(p.part) // it is in memory
			fmt.Fprintf(&text, "%o %x\n", p.part.Mode, sha256.Sum256(content))
		}
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(text.Bytes()))
}
