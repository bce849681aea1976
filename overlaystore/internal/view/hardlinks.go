package view

import (
	"sync"
	"sync/atomic"
	"time"
)

// hardLinks remembers the last search of the real tree for files with several names.
type hardLinks struct {
	searching sync.Mutex // makes callers that come together share one search; never taken with mu held
	last      atomic.Pointer[linkSearch]
}

type linkSearch struct {
	// paths has the names of each file, by its inode number.
	paths        map[uint64][]string
	began, ended int64
}

// covers reports whether a file with this ctime has had the same links since before the search.
func (s *linkSearch) covers(ctime int64) bool {
	const clockTick = int64(10 * time.Millisecond)
	fromAnotherClock := ctime > now()
	return ctime < s.began-clockTick || fromAnotherClock
}

// expired reports whether it is time to look for moved directories, which change no file's ctime.
// A burst of claims then spends at most a twentieth of its time searching.
func (s *linkSearch) expired() bool { return now() > s.ended+20*(s.ended-s.began) }

// realNames returns the paths in the project of a real file that has several names, or asks for a search.
func (v *View) realNames(ino uint64, ctime int64) ([]string, error) {
	last := v.hardLinks.last.Load()
	if v.found.searchedLinks || last != nil && last.covers(ctime) {
		return last.paths[ino], nil
	}
	return nil, v.need(v.searchLinks)
}

// currentRealNames is realNames for a change, which must not go by an expired search.
func (v *View) currentRealNames(ino uint64, ctime int64) ([]string, error) {
	if last := v.hardLinks.last.Load(); last != nil && last.expired() && !v.found.searchedLinks {
		return nil, v.need(v.searchLinks)
	}
	return v.realNames(ino, ctime)
}

func (v *View) searchLinks(found *findings) error {
	asked := now()
	v.aside(func() {
		v.hardLinks.searching.Lock()
		defer v.hardLinks.searching.Unlock()
		if last := v.hardLinks.last.Load(); last == nil || last.began < asked {
			began := now()
			paths := v.Real.HardLinks()
			v.hardLinks.last.Store(&linkSearch{paths: paths, began: began, ended: now()})
		}
	})
	found.searchedLinks = true
	return nil
}
