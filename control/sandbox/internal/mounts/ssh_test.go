package mounts

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestIncludedFilesAreFoundAsSSHFindsThem(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"config": "# Include commented\r\n  INCLUDE = *.conf \"with space\" # commented\r\nInclude " + dir + "/link writable missing",
		"a.conf": "Include nested a.conf\n", "nested": "", "with space": "", "target": "", "commented": "", "writable": "",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for _, err := range []error{os.Symlink("target", dir+"/link"), os.Chmod(dir+"/writable", 0o666)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	copies := map[string][]byte{}
	collectIncluded(dir+"/config", dir, copies)
	want := []string{dir + "/a.conf", dir + "/nested", dir + "/target", dir + "/with space"}
	if got := slices.Sorted(maps.Keys(copies)); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
