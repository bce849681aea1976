package main_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"
)

// These are set by `make test` and scripts/unprivileged, which describes the fixtures.
var (
	stagefsBinary = os.Getenv("STAGEFS_TEST_BINARY")
	fixturesDir   = os.Getenv("STAGEFS_TEST_FIXTURES")
)

func TestMain(m *testing.M) {
	if fixturesDir == "" {
		os.Exit(rerunUnprivileged())
	}
	if stagefsBinary == "" {
		fmt.Fprintln(os.Stderr, "no binary to test: use `make test`, or `go test` without -exec")
		os.Exit(1)
	}
	// Under nohup, children would inherit the ignored hangup. They do not inherit one that we catch.
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	os.Exit(m.Run())
}

// rerunUnprivileged does for a plain `go test` what `make test` does beforehand.
func rerunUnprivileged() int {
	binary, err := filepath.Abs("../../.tools/test/stagefs")
	for _, argv := range [][]string{
		{"go", "build", "-tags", "failpoints", "-o", binary, "."},
		append([]string{"../../scripts/unprivileged"}, append(os.Args, "-test.testlogfile=")...),
	} {
		if err == nil {
			cmd := exec.Command(argv[0], argv[1:]...)
			cmd.Env = append(os.Environ(), "STAGEFS_TEST_BINARY="+binary, "STAGEFS_TEST_OFFLINE=1")
			cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
			err = cmd.Run()
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// checkoutPath returns the absolute name of a path in stagefs's own source tree.
func checkoutPath(name string) string {
	return filepath.Join(os.Getenv("STAGEFS_TEST_CHECKOUT"), name)
}

// smallDisk lends the test an empty filesystem of 32 MiB. Call it before newProject, so that the
// daemon has stopped when the disk is wiped. Then point XDG_STATE_HOME or p.real at a directory in it.
func smallDisk(t *testing.T) string {
	t.Helper()
	disks, _ := filepath.Glob(fixturesDir + "/disks/*")
	for _, disk := range disks {
		lease := filepath.Join(disk, "lease")
		if os.Mkdir(lease, 0o700) == nil {
			t.Cleanup(func() { noError(t, removeTree(lease)) })
			return lease
		}
	}
	t.Fatalf("all %d small disks are in use; add one in scripts/unprivileged", len(disks))
	return ""
}

// fillDisk uses up all but spare bytes of a small disk, and returns a function that frees them again.
func fillDisk(t *testing.T, disk string, spare int64) (free func()) {
	t.Helper()
	filler, err := os.CreateTemp(disk, "filler")
	noError(t, err)
	defer filler.Close()
	written, err := filler.Write(make([]byte, 33<<20))
	if !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling %s: %v", disk, err)
	}
	noError(t, filler.Truncate(max(0, int64(written)-spare)))
	return func() { noError(t, os.Remove(filler.Name())) }
}

// catAsOtherUser is a cat that runs under another user id, outside `stagefs run`.
func catAsOtherUser() string { return fixturesDir + "/other-user/cat" }

// withoutAllowOther takes user_allow_other out of /etc/fuse.conf. The test must not be parallel.
func withoutAllowOther(t *testing.T) {
	t.Helper()
	t.Setenv("STAGEFS_TEST_ALONE", "1") // Setenv refuses a parallel test.
	noError(t, os.WriteFile("/etc/fuse.conf", nil, 0o644))
	t.Cleanup(func() { noError(t, os.WriteFile("/etc/fuse.conf", []byte("user_allow_other\n"), 0o644)) })
}

// withClosedFuseDevice makes /dev/fuse refuse the user. The test must not be parallel.
func withClosedFuseDevice(t *testing.T) {
	t.Helper()
	t.Setenv("STAGEFS_TEST_ALONE", "1") // Setenv refuses a parallel test.
	noError(t, os.Chmod("/dev/fuse", 0))
	t.Cleanup(func() { noError(t, os.Chmod("/dev/fuse", 0o666)) })
}
