package policy

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestEverySecretIsDocumented(t *testing.T) {
	manual, err := os.ReadFile(cmp.Or(os.Getenv("STAGEFS_TEST_CHECKOUT"), "../../..") + "/docs/secrets.md")
	if err != nil {
		t.Fatal(err)
	}
	usual := strings.NewReplacer("$XDG_CONFIG_HOME", "~/.config", "$XDG_DATA_HOME", "~/.local/share", "$XDG_CACHE_HOME", "~/.cache")
	for _, secret := range slices.Concat(secretPaths, untrackedSecrets) {
		if name := usual.Replace(strings.TrimPrefix(secret, "!")); !strings.Contains(string(manual), "`"+name+"`") {
			t.Errorf("docs/secrets.md does not list %s", name)
		}
	}
}
