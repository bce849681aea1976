package view

import (
	"errors"
	"runtime"
)

// Git, a search of the real tree and a large copy are too slow to wait for with mu held, since every
// other request would wait too. Code that needs one of them asks for an errand and fails, before it
// has changed a name or a file. withErrands runs the errand, which releases mu while it works, and
// then starts the operation again from the top, so that all that it relies on is checked anew.

// An errand is called with mu held, and adds what it learns to found.
type errand func(found *findings) error

// findings is what the errands of one operation have learned.
type findings struct {
	// searchedLinks says that hardLinks has been searched since the operation began.
	searchedLinks bool
	// listed has the directories below which all has been listed.
	listed []*node
	copies map[*node]realCopy
	// positions has the answers of Policy.Position, by directory.
	positions  map[string]string
	comparison *comparison
}

var errNeedsErrand = errors.New("an errand was asked for outside withErrands")

// need asks for an errand, and returns the error with which the attempt must end.
func (v *View) need(next errand) error {
	v.errand = next
	return errNeedsErrand
}

// pendingErrand is for callers of a function that asks for an errand but cannot fail.
func (v *View) pendingErrand() error {
	if v.errand != nil {
		return errNeedsErrand
	}
	return nil
}

// withErrands repeats attempt for as long as it fails having asked for an errand. mu is held, and
// attempt must not release it.
func (v *View) withErrands(attempt func() error) error {
	var found findings
	for {
		v.errand, v.found = nil, found
		err := attempt()
		next := v.errand
		v.errand, v.found = nil, findings{}
		if err == nil || next == nil {
			return err
		}
		extended := found // so that only an operation with an errand allocates
		if err := next(&extended); err != nil {
			return err
		}
		found = extended
	}
}

// attrWithErrands is withErrands for an operation that describes a node.
func (v *View) attrWithErrands(attempt func() (Attr, error)) (attr Attr, err error) {
	err = v.withErrands(func() (err error) {
		attr, err = attempt()
		return err
	})
	return attr, err
}

// askWithErrands is withErrands for a question that changes nothing if it asks for an errand.
func (v *View) askWithErrands(question func() bool) (answer bool) {
	_ = v.withErrands(func() error { // only the errand that copies can fail
		answer = question()
		return v.pendingErrand()
	})
	return answer
}

// aside is unlocked for work that cannot fail.
func (v *View) aside(work func()) {
	v.unlock()
	defer v.mu.Lock()
	work()
}

// letOthersIn releases mu for a moment, between two steps of long work.
func (v *View) letOthersIn() { v.aside(runtime.Gosched) }

// listBelow is the errand that lists a whole tree, a directory at a time.
func (v *View) listBelow(top *node) errand {
	return func(found *findings) error {
		for waiting := []*node{top}; len(waiting) > 0 && !v.closed; waiting = waiting[1:] {
			v.list(waiting[0])
			waiting = appendSubdirs(waiting, waiting[0])
			v.letOthersIn()
		}
		found.listed = append(found.listed, top)
		return nil
	}
}
