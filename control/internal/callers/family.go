package callers

import "sync/atomic"

// Family is a process and all that descends from it. The zero Family has nobody.
type Family struct{ founder atomic.Pointer[identity] }

// Found makes a thread's process the founder, unless there is one.
func (f *Family) Found(tid uint32) {
	if p, found := processOf(int(tid)); found {
		f.founder.CompareAndSwap(nil, &p.identity)
	}
}

// Has reports whether a thread belongs to the family. In doubt it does not.
func (f *Family) Has(tid uint32) bool {
	founder := f.founder.Load()
	return founder != nil && tid != 0 && patiently(func() bool {
		p, found := processOf(int(tid))
		for depth := 0; found && depth < maxDepth && p.started >= founder.started; depth++ {
			if p.identity == *founder {
				return true
			}
			p, _, found = readStat(p.parent)
		}
		return false
	})
}
