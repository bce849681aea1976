package plan

// Effects tells what a commit would really do, where the real tree has moved on since the base. It has
// the outcomes of a check by item, apart from those that do just what their items say.
type Effects map[*Item]*Outcome

// EffectsOf indexes outcomes.
func EffectsOf(outcomes []*Outcome) Effects {
	effects := Effects{}
	for _, o := range outcomes {
		asExpected := o.Write && (o.Current == nil) == (o.Kind == Added)
		if !asExpected {
			effects[o.Item] = o
		}
	}
	return effects
}

// Idle reports whether committing an item would leave the real tree as it is: that has made the same
// change, or git in the session has only put back what newer real commits changed.
func (e Effects) Idle(it *Item) bool {
	idle := func(it *Item) bool { return e[it] != nil && !e[it].Write && e[it].Conflict == "" }
	return idle(it) && !it.Vacated && (it.Partner == nil || idle(it.Partner))
}

// Active returns the items that are not idle.
func (e Effects) Active(items []*Item) []*Item {
	active := make([]*Item, 0, len(items))
	for _, it := range items {
		if !e.Idle(it) {
			active = append(active, it)
		}
	}
	return active
}

// Kind is an item's kind against the real tree as it is now.
func (e Effects) Kind(it *Item) Kind {
	o := e[it]
	switch {
	case o == nil || o.Conflict != "" || it.IsDir():
	case it.Kind == Modified && o.Current == nil:
		return Added
	case it.Kind == Added && o.Current != nil && o.Current.Type() == it.Node.Type():
		return Modified
	}
	return it.Kind
}
