package fusefs

import "testing"

func TestKernelsThatKeepMissingNames(t *testing.T) {
	for release, want := range map[string]bool{
		"5.19.0": false, "6.1.0-18-amd64": false, "6.18.9": false, "6.19-rc1": true, "7.0.0-14-generic": true,
		"7.1.3": true, "7.2.0": false, "7.10.1": false, "8.0": false,
	} {
		if got := keepsMissingNames(release); got != want {
			t.Errorf("keepsMissingNames(%q) = %v", release, got)
		}
	}
}
