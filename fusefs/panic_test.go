package fusefs

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/hanwen/go-fuse/v2/fuse"
)

type panicking struct{ fuse.RawFileSystem }

func (panicking) StatFs(<-chan struct{}, *fuse.InHeader, *fuse.StatfsOut) fuse.Status {
	panic("a fault in a handler")
}

func TestAPanicInAHandlerIsLoggedAndEndsTheProcess(t *testing.T) {
	const variable = "STAGEFS_TEST_MOUNT_POINT"
	if dir := os.Getenv(variable); dir != "" {
		m := &Mount{dir: dir, done: make(chan struct{})}
		if err := m.serve(helper, panicking{fuse.NewDefaultRawFileSystem()}, &fuse.MountOptions{}, func() {}); err != nil {
			t.Fatal(err)
		}
		_ = exec.Command("stat", "--file-system", dir).Run()
		<-m.done
		return
	}
	dir := t.TempDir()
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=30s")
	child.Env = append(os.Environ(), variable+"="+dir)
	output, _ := child.CombinedOutput()
	if err := ClearDead(dir); err != nil {
		t.Error(err)
	}
	log := string(output)
	if child.ProcessState.ExitCode() != 2 || !strings.Contains(log, "a fault in a handler") || !strings.Contains(log, "panicking.StatFs") || strings.Contains(log, "timed out") {
		t.Errorf("%v: %s", child.ProcessState, log)
	}
}
