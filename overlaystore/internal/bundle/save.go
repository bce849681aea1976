package bundle

import (
	"slices"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/plan"
)

// Saver stores checkpoints, each as a layer whose pieces are those of the bundles.
type Saver struct {
	Index  *Index
	Bodies plan.Bodies
	// Light omits the new ignored trees, which are too large to hash and keep before every command.
	Light bool
}

// Checkpoint is a session's changes in the store.
type Checkpoint struct {
	Hash bodies.Hash
	// Omitted has the ignored trees whose new files it leaves out, sorted.
	Omitted []string
	// Changes counts the lines of its listing.
	Changes int
}

func (s Saver) pieceOf(b *Bundle) *Piece {
	if s.Light {
		return b.light
	}
	return b.whole
}

// Saved is the Choice of a survey for a checkpoint: it leaves out the bundles whose pieces will do.
func (s Saver) Saved(all []*Bundle) []*Bundle {
	saved := slices.DeleteFunc(all, func(b *Bundle) bool { return s.pieceOf(b) == nil })
	mayUnfold := plan.MayUnfold(s.summaries(saved))
	return slices.DeleteFunc(saved, func(b *Bundle) bool { return mayUnfold(s.pieceOf(b).Summary) })
}

func (s Saver) summaries(bundles []*Bundle) []*plan.Summary {
	summaries := make([]*plan.Summary, len(bundles))
	for i, b := range bundles {
		summaries[i] = s.pieceOf(b).Summary
	}
	return summaries
}

// SavePieces stores the piece of each bundle that has none. sv is the survey that has just finished,
// with the choice Saved, and is sealed as far as the checkpoint goes.
func (s Saver) SavePieces(sv *plan.Survey) (err error) {
	for _, b := range s.Index.bundles {
		if s.pieceOf(b) != nil {
			continue
		}
		kept, omitted := s.split(sv, b.itemsIn(sv))
		piece := &Piece{Summary: b.Summary, Omitted: omitted}
		if omitted != nil {
			piece.Summary = plan.Summarize(b.Dir, kept)
		}
		if saved := layerOf(kept); len(saved.Nodes)+len(saved.Bases) > 0 {
			if piece.Hash, err = s.Bodies.Put(saved.Encode()); err != nil {
				return err
			}
		}
		if s.Light {
			b.light = piece
		}
		if omitted == nil {
			b.whole = piece
		}
	}
	return nil
}

// Save stores the checkpoint of a survey whose pieces are saved. leftOut is from its Extent.
func (s Saver) Save(sv *plan.Survey, leftOut []*Bundle) (checkpoint Checkpoint, err error) {
	kept, omitted := s.split(sv, sv.Items)
	summaries := s.summaries(leftOut)
	counts := plan.Count(plan.ListWith(kept, summaries), summaries)
	var pieces []bodies.Hash
	for _, b := range s.Index.bundles {
		piece := s.pieceOf(b)
		omitted = append(omitted, piece.Omitted...)
		if piece.Hash.Known() {
			pieces = append(pieces, piece.Hash)
		}
	}
	slices.Sort(omitted)
	checkpoint = Checkpoint{Omitted: slices.Compact(omitted), Changes: counts.Changes + counts.Ignored}
	unbundled := slices.DeleteFunc(kept, func(it *plan.Item) bool { return s.Index.at(it.Path) != nil })
	checkpoint.Hash, err = s.Bodies.Put(layerOf(unbundled).EncodeWith(pieces))
	return checkpoint, err
}

// split returns the items that a checkpoint keeps, and the ignored trees of the others.
func (s Saver) split(sv *plan.Survey, items []*plan.Item) (kept []*plan.Item, omitted []string) {
	for _, it := range items {
		if !s.Light || !sv.Loose(it) {
			kept = append(kept, it)
		} else if last := len(omitted) - 1; last < 0 || omitted[last] != it.IgnoredTree {
			omitted = append(omitted, it.IgnoredTree)
		}
	}
	return kept, omitted
}

func layerOf(items []*plan.Item) *layer.Layer {
	l := layer.New()
	for _, it := range items {
		if it.IsSealed() && !it.IsSoft() {
			l.Add(it.Slot)
		}
	}
	return l
}

// ForgetLostPieces makes the bundles whose stored layers are gone, by has, save them again.
func (x *Index) ForgetLostPieces(has func(bodies.Hash) bool) {
	lost := func(piece *Piece) bool { return piece != nil && piece.Hash.Known() && !has(piece.Hash) }
	for _, b := range x.bundles {
		if lost(b.light) || b.whole != b.light && lost(b.whole) {
			b.light, b.whole = nil, nil
		}
	}
}
