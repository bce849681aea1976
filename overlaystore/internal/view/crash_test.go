package view

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/manifest"
)

func TestAPanicLogsNoHalfOfAChange(t *testing.T) {
	const variable = "STAGEFS_TEST_PANIC"
	if os.Getenv(variable) != "" {
		s := newErrandScene(t, nil)
		os.Stdout.WriteString(s.v.Manifest.Path(".") + "\n")
		checked(s.Create(RootID, "whole", NewNode{Mode: unix.S_IFDIR | 0o755}))
		s.v.Observe(func(Event) { panic("half way") })
		defer func() { _ = recover() }() // as go-fuse does
		_, _ = s.Create(RootID, "half", NewNode{Mode: unix.S_IFDIR | 0o755})
		return
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"=1", "TMPDIR="+t.TempDir())
	output, _ := child.CombinedOutput()
	store, log, _ := strings.Cut(string(output), "\n")
	if child.ProcessState.ExitCode() != 2 || !strings.Contains(log, "half way") || !strings.Contains(log, "names.go") {
		t.Fatalf("%v: %s", child.ProcessState, output)
	}
	stored := checked(manifest.Open(store))
	defer stored.Close()
	var keys string
	if err := stored.Scan(keysOf(1), func(key, _ []byte) error { keys += string(key); return nil }); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(keys, "whole") || strings.Contains(keys, "half") {
		t.Errorf("the store has %q", keys)
	}
}
