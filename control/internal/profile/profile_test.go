package profile_test

import (
	"fmt"
	"strings"
	"testing"

	"stagefs/control/internal/profile"
)

func TestTheBuiltInProfilesFollowTheRulesForUsers(t *testing.T) {
	if err := profile.All(nil).Check(); err != nil {
		t.Error(err)
	}
}

func TestProfilesFollowTheCommand(t *testing.T) {
	all := profile.All(profile.Set{"claude": {Commands: []string{"my-claude"}}, "tool": {Commands: []string{"tool"}}})
	for _, each := range []struct{ command, asked, want string }{
		{"/opt/bin/claude -p go", "", "claude"},
		{"my-claude", "", "claude"},
		{"tool claude", "", "tool"},
		{"sh -c claude", "", ""},
		{"npx -y @openai/codex@1.2.3 exec", "", "codex npm"},
		{"npx cowsay codex", "", "npm"},
		{"npx -y", "", "npm"},
		{"bash", "codex", "codex"},
		{"npx @openai/codex", "none", "npm"},
	} {
		names, err := all.Of(strings.Fields(each.command), each.asked)
		if got := strings.Join(names, " "); err != nil || got != each.want {
			t.Errorf("%+v: got %q, %v", each, got, err)
		}
	}
	if got := profile.All(nil)["claude"].Commands; strings.Contains(fmt.Sprint(got), "my-claude") {
		t.Errorf("one user's command has stayed in the built-in profile: %v", got)
	}
}

func TestPathTakesTheFirstCompleteChoice(t *testing.T) {
	env := profile.Env{"HOME=/old", "HOME=/h", "TOOL=/t/$X|y", "RELATIVE=r", "GOPATH=/first:/second", "XDG_CACHE_HOME=/c", "XDG_DATA_HOME=relative"}
	for template, want := range map[string]string{
		"~/.tool/": "/h/.tool", "$TOOL/cache|~/.tool": "/t/$X|y/cache", "$UNSET/cache|~/.tool": "/h/.tool", "$RELATIVE|/other": "/other",
		"$UNSET/cache": "", "$GOPATH/pkg": "/first/pkg", "$XDG_CACHE_HOME/a": "/c/a", "$XDG_DATA_HOME/a": "/h/.local/share/a",
	} {
		if got := env.Path(template); got != want {
			t.Errorf("%s: got %q, want %q", template, got, want)
		}
	}
	if got := (profile.Env{}).Path("~/.tool|$XDG_CACHE_HOME/tool"); got != "" {
		t.Errorf("with no HOME: got %q", got)
	}
}

func TestAVariableGivesTheHostOfItsURL(t *testing.T) {
	tool := profile.Profile{Hosts: []string{"$URL"}}
	for url, want := range map[string]string{
		"https://me:made-up@Models.test/v1": "[models.test:443]", "http://localhost:8080": "[127.0.0.1:8080]", "http://[::1]/": "[[::1]:80]",
		"": "[]", "no url": "[]", "https://*/": "[]",
	} {
		if got := fmt.Sprint(tool.HostsIn(profile.Env{"URL=" + url})); got != want {
			t.Errorf("%q: got %s, want %s", url, got, want)
		}
	}
}
