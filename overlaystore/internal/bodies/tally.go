package bodies

import "os"

// Tally is a set of bodies, with all that they are made of.
type Tally struct {
	store *Store
	// large has the large bodies that the store had when the tally began.
	large map[Hash]bool
	has   map[Hash]bool
	// lists has the lists whose blocks were added. A file may have the content of one, so has cannot tell.
	lists map[Hash]bool
}

// NewTally returns an empty tally.
func (s *Store) NewTally() (*Tally, error) {
	t := &Tally{store: s, large: map[Hash]bool{}, has: map[Hash]bool{}, lists: map[Hash]bool{}}
	entries, err := os.ReadDir(s.manifest.Path(largeDir))
	for _, entry := range entries {
		if hash, ok := hashOfFile(largeDir, entry.Name()); ok {
			t.large[hash] = true
		}
	}
	return t, err
}

// Add adds bodies.
func (t *Tally) Add(hashes map[Hash]bool) error {
	for hash := range hashes {
		if err := t.add(hash, func(string) {}); err != nil {
			return err
		}
	}
	return nil
}

// Measure adds bodies, and returns the size of what the tally did not have.
func (t *Tally) Measure(hashes map[Hash]bool) (bytes int64, err error) {
	count := func(file string) { bytes += t.store.diskSize(file) }
	for hash := range hashes {
		if err := t.add(hash, count); err != nil {
			return bytes, err
		}
	}
	return bytes, nil
}

// add calls found for each file that is new to the tally. A body that is missing has none.
func (t *Tally) add(hash Hash, found func(file string)) error {
	if t.has[hash] || !hash.Known() {
		return nil
	}
	if t.has[hash] = true; !t.large[hash] {
		found(hash.file())
		return nil
	}
	if _, under, err := t.store.readOver(hash); err == nil {
		found(hash.largeFile(flatSuffix))
		if err := t.add(under, found); err != nil {
			return err
		}
	} else if !isMissing(err) {
		return err
	}
	_, lists, err := t.store.readIndex(hash)
	if isMissing(err) {
		return nil
	}
	found(hash.largeFile(indexSuffix))
	for _, list := range lists {
		if err := t.addList(list, found); err != nil {
			return err
		}
	}
	return err
}

func (t *Tally) addList(hash Hash, found func(file string)) error {
	if t.lists[hash] {
		return nil
	}
	list, err := t.store.readSmall(hash)
	if err != nil {
		return err
	}
	t.lists[hash], t.has[hash] = true, true
	found(hash.file())
	for _, b := range appendList(nil, list) {
		if !t.has[b.hash] {
			t.has[b.hash] = true
			found(b.hash.file())
		}
	}
	return nil
}
