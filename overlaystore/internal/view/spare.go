package view

import (
	"errors"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Making a file is the slowest thing that a request does. When a program makes many, they are made
// ahead of it, on another processor.
const (
	burstSize = 16
	burstGap  = 100 * time.Millisecond
	spareSize = 64
	// topUpEvery is a clock, since waking the maker for each file would cost as much as making it.
	topUpEvery = 4 * time.Millisecond
)

// emptyWork is a new working file.
type emptyWork struct {
	number uint64
	fd     int
}

// workSupply hands out working files.
type workSupply struct {
	last   atomic.Uint64
	spares chan emptyWork
	// burst counts the files taken since the last pause, and takenAt is when the last one was.
	burst, takenAt atomic.Int64
}

func (v *View) takeWork() (emptyWork, error) {
	supply, at := &v.supply, now()
	if at-supply.takenAt.Swap(at) > int64(burstGap) {
		supply.burst.Store(0)
	}
	select {
	case spare := <-supply.spares:
		return spare, nil
	default:
	}
	if supply.burst.Add(1) >= burstSize && v.refilling.CompareAndSwap(false, true) {
		v.background.Go(v.refill)
	}
	return v.createWork()
}

// refill keeps the spares topped up until the burst is over, and then deletes them.
func (v *View) refill() {
	defer v.refilling.Store(false)
	for unused := time.Duration(0); unused < burstGap; {
		if len(v.supply.spares) == spareSize {
			time.Sleep(topUpEvery)
			unused += topUpEvery
			continue
		}
		unused = 0
		spare, err := v.createWork()
		if err != nil {
			break
		}
		v.supply.spares <- spare
	}
	for {
		select {
		case spare := <-v.supply.spares:
			v.deleteWork(spare)
		default:
			return
		}
	}
}

func (v *View) createWork() (work emptyWork, err error) {
	const flags = unix.O_RDWR | unix.O_CREAT | unix.O_EXCL | unix.O_CLOEXEC | unix.O_NOATIME
	work.number = v.supply.last.Add(1)
	path := v.Manifest.Path(v.WorkFile(work.number))
	if work.fd, err = unix.Open(path, flags, 0o600); errors.Is(err, unix.ENOENT) {
		if err = os.MkdirAll(v.Manifest.Path(v.workDir), 0o700); err == nil {
			work.fd, err = unix.Open(path, flags, 0o600)
		}
	}
	return work, err
}

// deleteWork deletes a file that was never used. One that stays is swept when the session is loaded.
func (v *View) deleteWork(work emptyWork) {
	_ = unix.Close(work.fd)
	_ = unix.Unlink(v.Manifest.Path(v.WorkFile(work.number)))
}
