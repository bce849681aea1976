package overlaystore

import (
	"sync"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/realtree"
)

// staged returns what undo stages again. Each base gets its hash, since undo cannot bring back the
// identity that it is otherwise known by.
func (p *commitPlan) staged() *layer.Layer {
	staged := p.extract(func(it *item) bool { return p.finished(it) && (it.Node == nil || !it.Node.Soft) })
	for _, o := range p.outcomes {
		if base := staged.Bases[o.Real]; base != nil && o.current != nil && o.current.Kept && base.Identity == o.current.Identity {
			hashed := *base
			hashed.Hash, hashed.Kept = o.current.Hash, true
			staged.Bases[o.Real] = &hashed
		}
	}
	return staged
}

// reverse returns the changes that would take the real tree back.
func (p *commitPlan) reverse() *layer.Layer {
	reverse, byIdentity := layer.New(), map[realtree.Identity]*layer.Record{}
	for _, o := range p.outcomes {
		if !o.write {
			continue
		}
		if o.result != nil {
			reverse.Bases[o.Path] = baseFrom(o.result, 0)
		}
		if o.source != nil {
			reverse.Nodes[o.result.Origin] = o.source.Record()
			reverse.Nodes[o.result.Origin].Origin = o.Path
		}
		if o.current == nil {
			continue
		}
		record := o.current.Record()
		if o.Node == nil && o.partner != nil {
			record.Origin = o.partner.Path
		} else if o.result != nil && !record.IsDir() {
			record.Origin = o.Path
		}
		// The names of a hard link get one record.
		if first := byIdentity[o.current.Identity]; first != nil && !record.IsDir() {
			record = first
		}
		record.ID, reverse.Nodes[o.Real], byIdentity[o.current.Identity] = o.current.Ino, record, record
	}
	return reverse
}

// twins finds, for each displaced file that has other names, one that stays, so that undo can link
// to it again.
func (p *commitPlan) twins() map[string]string {
	displaced := map[string]bool{}
	for _, o := range p.outcomes {
		displaced[o.Real] = o.write && o.current != nil
	}
	twins, moves, links := map[string]string{}, p.landedMoves(), sync.OnceValue(p.session.store.shared.Real.HardLinks)
	for _, o := range p.outcomes {
		if o.links < 2 {
			continue
		}
		for _, name := range links()[o.current.Ino] {
			if !displaced[name] {
				twins[o.Real] = layer.Relocated(name, moves)
			}
		}
	}
	return twins
}

// relink lets a file that undo brings back be its twin again, if that is still the same file.
func (c *checker) relink(o *outcome, twin string) {
	if twin == "" || !o.write || o.merged || o.result == nil {
		return
	}
	if current, _ := c.look(twin); current != nil && current.Mode == o.result.Mode && c.has(twin, current, o.result) {
		o.linkTo = twin
	}
}
