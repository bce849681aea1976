package steps

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/gob"
	"fmt"
	"slices"
	"sync"
	"time"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/manifest"
)

// Entry is a step, or an operation that changed the view. It is stored as a gob, so its field names
// are part of the store's format.
type Entry struct {
	// Sequence orders the entries. Number is a step's, and 0 for an operation.
	Sequence, Number uint64
	Time             time.Time
	// Commands has the labels of a step's writers, in the order in which they began.
	Commands []string
	Prompt   Prompt
	// Ignored counts the files that its commands wrote and that were not kept.
	Ignored int
	// Git says that some of the changes are git's state.
	Git bool
	// The changes are Inline if they are few, and else the body Stored.
	Inline []byte
	Stored bodies.Hash
	// GitBefore is a layer of all git's state before an operation that changed it, with its pins.
	// TakenBack is what that state's commits were not to bring in.
	GitBefore, TakenBack bodies.Hash
}

// Prompt is what an agent was asked. Prompts are numbered in each session; 0 is none.
type Prompt struct {
	Number uint64
	Text   string
}

// counters outlast the entries that had the highest numbers. They are stored as a gob too.
type counters struct {
	Sequence, Number, Prompt uint64
	// GitLanded is when the session that this one was forked from last committed git's state.
	GitLanded time.Time
}

const maxInline = 2 << 10

// Journal is the entries of one session. Their keys are 't', the session, and the Sequence; 0 there
// holds the counters. Numbers are eight bytes, big-endian.
type Journal struct {
	manifest *manifest.Manifest
	bodies   *bodies.Store
	session  uint64

	mu     sync.Mutex // guards the rest, which is changed only in the session's turn
	loaded bool
	// entries is oldest first. It is replaced or appended to, so that readers need no copy.
	entries []*Entry
	last    counters
	// doomed counts the oldest entries that the batch dropping removes.
	dropping *manifest.Batch
	doomed   int
}

// NewJournal returns the journal of a session, which is read when it is first needed, unless it is empty.
func NewJournal(m *manifest.Manifest, store *bodies.Store, session uint64, isEmpty bool) *Journal {
	return &Journal{manifest: m, bodies: store, session: session, loaded: isEmpty}
}

// Keys returns the prefix of a session's keys in the manifest.
func Keys(session uint64) []byte { return binary.BigEndian.AppendUint64([]byte{'t'}, session) }

func keyOf(session, sequence uint64) []byte {
	return binary.BigEndian.AppendUint64(Keys(session), sequence)
}

func encode[T Entry | counters](value *T) []byte {
	var data bytes.Buffer
	_ = gob.NewEncoder(&data).Encode(value) // these types always encode
	return data.Bytes()
}

// Entries returns all entries, oldest first. The caller must not change them, and need not have the turn.
func (j *Journal) Entries() ([]*Entry, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.loaded {
		return j.entries, nil
	}
	var entries []*Entry
	err := j.manifest.Scan(Keys(j.session), func(key, value []byte) (err error) {
		decoder := gob.NewDecoder(bytes.NewReader(value))
		if bytes.Equal(key, keyOf(j.session, 0)) {
			err = decoder.Decode(&j.last)
		} else {
			entries = append(entries, new(Entry))
			err = decoder.Decode(entries[len(entries)-1])
		}
		if err != nil {
			return fmt.Errorf("%w: %w", layer.ErrMalformed, err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(entries, func(a, b *Entry) int { return cmp.Compare(a.Sequence, b.Sequence) })
	for _, entry := range entries {
		j.count(entry)
	}
	j.entries, j.loaded = entries, true
	return entries, nil
}

func (j *Journal) count(entry *Entry) {
	j.last.Sequence, j.last.Number = max(j.last.Sequence, entry.Sequence), max(j.last.Number, entry.Number)
	j.last.Prompt = max(j.last.Prompt, entry.Prompt.Number)
}

// LastNumber returns the highest number that a step has had. The entries must have been read.
func (j *Journal) LastNumber() uint64 { return j.last.Number }

// Changes returns what an entry changed, parents first.
func (j *Journal) Changes(entry *Entry) ([]Change, error) {
	if !entry.Stored.Known() {
		return decodeChanges(entry.Inline)
	}
	data, err := j.bodies.Read(entry.Stored)
	if err != nil {
		return nil, err
	}
	return decodeChanges(data)
}

// fill gives a new entry its changes.
func (j *Journal) fill(entry *Entry, changes []Change) (err error) {
	sortChanges(changes)
	entry.Git = entry.GitBefore.Known() || slices.ContainsFunc(changes, func(change Change) bool { return change.Git })
	entry.Inline, entry.Stored = encodeChanges(changes), bodies.Hash{}
	if len(entry.Inline) > maxInline {
		entry.Stored, err = j.bodies.Put(entry.Inline)
		entry.Inline = nil
	}
	return err
}

// log adds an entry to a batch. It is in the journal once note has been told.
func (j *Journal) log(batch *manifest.Batch, entry *Entry) {
	batch.Put(keyOf(j.session, entry.Sequence), encode(entry))
}

// note takes in an entry, in place of the one with its Sequence if there is one.
func (j *Journal) note(entry *Entry) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.count(entry)
	if at, found := j.find(entry.Sequence); found {
		j.entries = slices.Concat(j.entries[:at], []*Entry{entry}, j.entries[at+1:])
	} else {
		j.entries = append(j.entries, entry)
	}
}

func (j *Journal) find(sequence uint64) (at int, found bool) {
	return slices.BinarySearchFunc(j.entries, sequence, func(entry *Entry, sequence uint64) int { return cmp.Compare(entry.Sequence, sequence) })
}

// put stores an entry. It does not wait for the disk: the log keeps it behind the writes that it tells of.
func (j *Journal) put(entry *Entry) error {
	if err := j.manifest.Ready(false); err != nil {
		return err
	}
	var batch manifest.Batch
	j.log(&batch, entry)
	j.manifest.Append(&batch)
	j.note(entry)
	return nil
}

// DropThrough adds to a batch the removal of an entry, with all that are older: the way back to those
// leads through it. dropped is to be called once the batch is logged; it is nil if the entry has gone.
func (j *Journal) DropThrough(batch *manifest.Batch, entry *Entry) (dropped func()) {
	at, found := j.find(entry.Sequence)
	if !found {
		return nil
	}
	// A batch may drop many, in any order.
	if j.dropping != batch {
		j.dropping, j.doomed = batch, 0
		batch.Put(keyOf(j.session, 0), encode(&j.last))
	}
	for ; j.doomed <= at; j.doomed++ {
		batch.Delete(keyOf(j.session, j.entries[j.doomed].Sequence))
	}
	return func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.entries, j.dropping, j.doomed = j.entries[j.doomed:], nil, 0
	}
}

// withdraw takes out an entry that has come to change nothing, if it is there.
func (j *Journal) withdraw(sequence uint64) {
	at, found := j.find(sequence)
	if !found {
		return
	}
	var batch manifest.Batch
	batch.Delete(keyOf(j.session, sequence))
	batch.Put(keyOf(j.session, 0), encode(&j.last))
	j.manifest.Append(&batch)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = slices.Concat(j.entries[:at], j.entries[at+1:])
}

// LogCopy adds a copy of the journal for another session to a batch. The entries must have been read.
func (j *Journal) LogCopy(batch *manifest.Batch, session uint64, gitLanded time.Time) {
	last := j.last
	last.GitLanded = latest(last.GitLanded, gitLanded)
	batch.Put(keyOf(session, 0), encode(&last))
	for _, entry := range j.entries {
		batch.Put(keyOf(session, entry.Sequence), encode(entry))
	}
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// MarkBodies adds the bodies that an entry needs.
func (j *Journal) MarkBodies(entry *Entry, used map[bodies.Hash]bool) error {
	changes, err := j.Changes(entry)
	if err != nil {
		return err
	}
	for _, change := range changes {
		markRecords(used, change.Before, change.After)
	}
	if entry.Stored.Known() {
		used[entry.Stored] = true
	}
	if !entry.GitBefore.Known() {
		return nil
	}
	used[entry.GitBefore] = true
	git, err := j.gitBefore(entry)
	if err == nil {
		git.MarkBodies(used)
	}
	return err
}

func (j *Journal) gitBefore(entry *Entry) (*layer.Layer, error) {
	data, err := j.bodies.Read(entry.GitBefore)
	if err != nil {
		return nil, err
	}
	return layer.Decode(data)
}

func markRecords(used map[bodies.Hash]bool, records ...*layer.Record) {
	for _, record := range records {
		if record != nil && record.Body.Known() {
			used[record.Body] = true
		}
	}
}
