package device

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	vigilLength = 100 * time.Microsecond
	maxCredit   = 16
	missCost    = 2
	// retryEvery is how many waits pass between two vigils that there is no credit for.
	retryEvery = 16
)

// A vigil is one reader's short, busy wait for the next request. It is kept only while it pays: not for
// a program that asks seldom, nor when the program needs the processor that the vigil is using.
type vigil struct {
	mu              sync.Mutex // held by the reader that keeps it
	credit, skipped int
}

// keep repeats receive while it gives EAGAIN, if that is likely to end soon.
func (v *vigil) keep(receive func() (int, error)) (int, error) {
	if !v.mu.TryLock() {
		return 0, unix.EAGAIN
	}
	defer v.mu.Unlock()
	if v.credit == 0 {
		if v.skipped = (v.skipped + 1) % retryEvery; v.skipped != 0 {
			return 0, unix.EAGAIN
		}
	}
	for start, late := time.Now(), false; !late; late = time.Since(start) > vigilLength {
		if size, err := receive(); err != unix.EAGAIN {
			v.credit = min(v.credit+1, maxCredit)
			return size, err
		}
	}
	v.credit = max(v.credit-missCost, 0)
	return 0, unix.EAGAIN
}
