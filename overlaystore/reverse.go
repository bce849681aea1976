package overlaystore

import (
	"sync"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/realtree"
)

// staged returns what undo stages again. Each base gets its hash, since undo cannot bring back the
// identity that it is otherwise known by.
func (p *commitPlan) staged() *layer.Layer {
	staged := p.Extract(func(it *plan.Item) bool { return p.finished(it) && !it.IsSoft() })
	for _, o := range p.outcomes {
		if base := staged.Bases[o.Real]; base != nil && o.Current != nil && o.Current.Kept && base.Identity == o.Current.Identity {
			hashed := *base
			hashed.Hash, hashed.Kept = o.Current.Hash, true
			staged.Bases[o.Real] = &hashed
		}
	}
	return staged
}

// reverse returns the changes that would take the real tree back.
func (p *commitPlan) reverse() *layer.Layer {
	reverse, byIdentity := layer.New(), map[realtree.Identity]*layer.Record{}
	for _, o := range p.outcomes {
		if !o.Write {
			continue
		}
		if o.Result != nil {
			reverse.Bases[o.Path] = layer.BaseFrom(o.Result, 0)
		}
		if o.Source != nil {
			reverse.Nodes[o.Result.Origin] = o.Source.Record()
			reverse.Nodes[o.Result.Origin].Origin = o.Path
		}
		if o.Current == nil {
			continue
		}
		record := o.Current.Record()
		if o.Node == nil && o.Partner != nil {
			record.Origin = o.Partner.Path
		} else if o.Result != nil && !record.IsDir() {
			record.Origin = o.Path
		}
		// The names of a hard link get one record.
		if first := byIdentity[o.Current.Identity]; first != nil && !record.IsDir() {
			record = first
		}
		record.ID, reverse.Nodes[o.Real], byIdentity[o.Current.Identity] = o.Current.Ino, record, record
	}
	return reverse
}

// twins finds, for each displaced file that has other names, one that stays, so that undo can link
// to it again.
func (p *commitPlan) twins() map[string]string {
	displaced := map[string]bool{}
	for _, o := range p.outcomes {
		displaced[o.Real] = o.Write && o.Current != nil
	}
	twins, moves, links := map[string]string{}, p.landedMoves(), sync.OnceValue(p.session.view.Real.HardLinks)
	for _, o := range p.outcomes {
		if o.Links < 2 {
			continue
		}
		for _, name := range links()[o.Current.Ino] {
			if !displaced[name] {
				twins[o.Real] = layer.Relocated(name, moves)
			}
		}
	}
	return twins
}
