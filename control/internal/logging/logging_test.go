package logging

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestAFullLogMovesAside(t *testing.T) {
	path := filepath.Join(t.TempDir(), "daemon.log")
	opened, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer opened.Close()
	log := &file{path: path, fd: int(opened.Fd()), limit: 4}
	for line := range 5 {
		fmt.Fprintln(log, line)
	}
	for name, want := range map[string]string{path + ".old": "2\n3\n", path: "4\n"} {
		if got, err := os.ReadFile(name); string(got) != want {
			t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
		}
	}
}
