package device

import (
	"errors"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// meeting answers no lookup until all that it expects are in their handlers.
type meeting struct {
	fuse.RawFileSystem
	awaited *atomic.Int32
}

func (m meeting) Lookup(_ <-chan struct{}, _ *fuse.InHeader, _ string, _ *fuse.EntryOut) fuse.Status {
	for m.awaited.Add(-1); m.awaited.Load() > 0; {
		time.Sleep(time.Millisecond)
	}
	return fuse.Status(unix.ENOMSG)
}

func TestRequestsAreServedWhileOthersWait(t *testing.T) {
	dir := t.TempDir()
	mounted, err := Mount("fusermount3", dir, []string{"fsname=test"})
	if err != nil {
		t.Fatal(err)
	}
	awaited, served := new(atomic.Int32), make(chan struct{})
	go func() {
		mounted.Serve(meeting{fuse.NewDefaultRawFileSystem(), awaited}, &fuse.MountOptions{})
		close(served)
	}()
	hang := time.AfterFunc(time.Minute, func() { panic("a request got no reader, or the readers did not end") })
	defer hang.Stop()

	// The second round starts from one reader again.
	for range 2 {
		awaited.Store(40)
		output, _ := exec.Command("bash", "-c", `for n in {1..40}; do LC_ALL=C stat "$0/$n" & done; wait`, dir).CombinedOutput()
		if got := strings.Count(string(output), "No message of desired type"); got != 40 {
			t.Errorf("%d of 40 lookups got their answer: %s", got, output)
		}
	}
	if err := Unmount("fusermount3", dir, false); err != nil {
		t.Fatal(err)
	}
	<-served
	if _, err := unix.FcntlInt(uintptr(mounted.fd), unix.F_GETFD, 0); !errors.Is(err, unix.EBADF) {
		t.Errorf("the device is still open: %v", err)
	}
}

func TestAVigilThatDoesNotPayIsSeldomKept(t *testing.T) {
	var v vigil
	kept := func(waits int, outcome error) (count int) {
		for range waits {
			asked := false
			_, _ = v.keep(func() (int, error) { asked = true; return 0, outcome })
			if asked {
				count++
			}
		}
		return count
	}
	if got := kept(10*retryEvery, unix.EAGAIN); got != 10 {
		t.Errorf("with no request coming, %d vigils were kept; want 10", got)
	}
	kept(retryEvery, nil)
	if got := kept(100, nil); got != 100 {
		t.Errorf("with requests coming, %d of 100 vigils were kept", got)
	}
}
