package doctor

import (
	"errors"
	"strings"
	"testing"
)

// No test can give the kernel these settings.
func TestDeniedNamespacesGetTheFixForTheirCause(t *testing.T) {
	for _, c := range []struct {
		setting         string
		value, landlock int
		status          Status
		fix             string
	}{
		{"kernel.apparmor_restrict_unprivileged_userns", 1, 4, Warning, "apparmor_parser --replace"},
		{"kernel.apparmor_restrict_unprivileged_userns", 0, 3, Warning, "--cap-add SYS_ADMIN"},
		{"kernel.unprivileged_userns_clone", 0, 2, Failed, "sysctl kernel.unprivileged_userns_clone=1"},
	} {
		check := judgeNamespaces(errors.New("denied"), c.landlock, func(name string) int {
			if name == c.setting {
				return c.value
			}
			return -1
		})
		if check.Status != c.status || !strings.Contains(check.Fix, c.fix) {
			t.Errorf("%+v: got %+v", c, check)
		}
	}
}

func TestLandlockWarnsUntilItHasScopes(t *testing.T) {
	for version, want := range map[int]Status{0: Warning, 5: Warning, 6: OK} {
		if check := judgeLandlock(version); check.Status != want || (check.Fix == "") != (want == OK) {
			t.Errorf("version %d: got %+v", version, check)
		}
	}
}
