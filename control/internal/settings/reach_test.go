package settings_test

import (
	"fmt"
	"strings"
	"testing"

	"stagefs/control"
	"stagefs/control/internal/policy"
)

func TestTheNetworkOfBothFilesAndTheFlags(t *testing.T) {
	const unlimited = "unlimited"
	for _, each := range []struct{ user, project, flag, want string }{
		{"", "", "", unlimited},
		{"run.net = []", "", "", "[] []"},
		{"", "run.net = []", "", "[] []"},
		{"", "agent.net = []", "", unlimited},
		{"", "run.net = ['a.test']", "", "[a.test] []"},
		{"", "run.net = ['a.test']", "b.test", "[b.test] []"},
		{"run.net = ['a.test']", "", "b.test", "[a.test b.test] []"},
		{"run.net = ['*.a.test', 'b.test']", "run.net = ['www.a.test:443']", "", "[www.a.test:443] []"},
		{"run.net = ['a.test']", "run.net = []", "", "[] []"},
		{"run.net = ['a.test']", "run.no-network = true", "", "[] []"},
		{"run.port = [3000, '8080:80']", "", "", "[] [3000 8080:80]"},
	} {
		loaded, err := load(t, each.user, each.project)
		if err != nil {
			t.Fatalf("%+v: %v", each, err)
		}
		var asked control.PolicyParams
		if each.flag != "" {
			asked.Net = []string{each.flag}
		}
		resolved, err := policy.Resolve(policy.Request{PolicyParams: asked, Root: "/project"}, loaded.ForRun())
		got := unlimited
		if resolved.Network != nil {
			got = fmt.Sprint(resolved.Network.Hosts, resolved.Network.Ports)
		}
		if err != nil || got != each.want {
			t.Errorf("%+v: got %s, %v", each, got, err)
		}
	}
}

func TestRefusalsOfReach(t *testing.T) {
	for _, each := range []struct{ user, project, want string }{
		{"run.hide-secrets = true", "run.hide-secrets = false", "run.hide-secrets = false would widen"},
		{"agent.hide-secrets = true", "agent.hide-secrets = false", "agent.hide-secrets = false would widen"},
		{"run.net = ['a.test']", "run.net = ['b.test']", "run.net would widen"},
		{"run.net = ['a.test:443']", "run.net = ['a.test']", "run.net would widen"},
		{"run.net = ['www.a.test']", "run.net = ['*.a.test']", "run.net would widen"},
		{"run.net = ['*']", "run.net = ['127.0.0.1:5432']", "run.net would widen"},
		{"run.net = []", "run.net = ['@npm']", "run.net would widen"},
		{"run.port = [3000]", "run.net = ['a.test']", "run.net would widen"},
		{"agent.no-network = true", "agent.net = ['a.test']", "agent.net would widen"},
		{"", "run.port = [3000]", "run.port would widen"},
		{"run.port = [3000]", "run.port = []", "run.port would widen"},
		{"", "run.env = ['GITHUB_TOKEN']", "run.env would widen"},
		{"", "run.hide = ['!~/.ssh']", "run.hide would widen"},
		{"", "profile.claude.hosts = ['a.test']", "a profile would widen"},

		{"run.net = ['https://a.test']", "", `config.toml: run.net: the host "https://a.test" has a slash`},
		{"", "run.net = 'a.test'", ".stagefs.toml:1: run.net: it must be a list of strings"},
		{"run.port = 3000", "", `config.toml:1: run.port: it must be a list, such as [3000, "8080:80"]`},
		{"run.port = [70000]", "", `the port "70000" is not [OUTSIDE:]INSIDE`},
		{"run.port = [{outside = 80}]", "", `config.toml: run.port: it must be a list`},
		{"[profile.tool]\nwrite = ['~/.tool']", "", "config.toml:2: unknown key profile.tool.write"},
		{"profile.tool.writes = ['.tool']", "", `profile.tool.writes: ".tool" is not a path`},
		{"profile.tool.files = ['$A|b']", "", `profile.tool.files: "b" is not a path`},
		{"profile.tool.commands = ['/bin/tool']", "", "profile.tool.commands: "},
		{"profile.tool.env = ['A=b']", "", "profile.tool.env: "},
		{"profile.tool.hosts = ['a b']", "", "profile.tool.hosts: "},
		{"profile.none.env = []", "", `"none" cannot be a profile's name`},
	} {
		if _, err := load(t, each.user, each.project); err == nil || !strings.Contains(err.Error(), each.want) {
			t.Errorf("%+v: got %v", each, err)
		}
	}
}
