package settings_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"

	"stagefs/control/internal/settings"
)

func load(t *testing.T, user, project string) (settings.Settings, error) {
	t.Helper()
	top := t.TempDir()
	for path, text := range map[string]string{"config/stagefs/config.toml": user, "real/.stagefs.toml": project} {
		path = filepath.Join(top, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return settings.Load(top+"/real", []string{"HOME=/home/someone", "XDG_CONFIG_HOME=" + top + "/config"})
}

func TestTheProjectComesFirstAndHidesAddUp(t *testing.T) {
	const user = "check = 'make'\nallow_remote_writes = true\n[run]\nnew = true\nkeep = true\nallow = ['~/cache']\nhide = ['a']\n" +
		"[agent]\nmodel = 'mine'\ntimeout = '5m'\n"
	const project = "check = 'make test'\n[run]\nnew = false\nno-network = true\nhide = ['b']\n[agent]\nmodel = 'ours'"
	want := settings.Settings{
		Check: "make test", AllowRemoteWrites: true,
		Run:   settings.Run{Keep: true, Confine: true, NoNetwork: true, Allow: []string{"/home/someone/cache"}, Hide: []string{"a", "b"}},
		Agent: settings.Agent{Model: "ours", Timeout: "5m"},
	}
	for name, save := range map[string]func(string) string{
		"plain":        func(text string) string { return text },
		"from Notepad": func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") },
	} {
		if got, err := load(t, save(user), save(project)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v\n got %+v\nwant %+v", name, err, got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	const strict = "[run]\nconfine = true\nno-network = true\n[agent]\nno-network = true\nanswer = true\nonly = ['src']\n"
	for _, each := range []struct{ user, project, want string }{
		{"", "\n[run]\nconfin = true", ".stagefs.toml:3: unknown key run.confin"},
		{"[rum]\nkeep = true", "", "config.toml:1: unknown key rum"},
		{"", "[run]\r\nconfine = 'yes'", ".stagefs.toml:2: run.confine: it must be true or false"},
		{"", "[run]\nhide = '*.pem'", ".stagefs.toml:2: run.hide: it must be a list of strings"},
		{"", "[run]\nhide = [1]", ".stagefs.toml:2: run.hide: it must be a string"},
		{"", "check = ['make']", ".stagefs.toml:1: check: it must be a string"},
		{"", "run = 1", ".stagefs.toml:1: run: the value is of the wrong type"},
		{"", "[agent]\ntimeout = 'soon'", ".stagefs.toml: agent.timeout: it must be a positive time"},
		{"", "[agent]\ntimeout = 30", ".stagefs.toml:2: agent.timeout: it must be a positive time"},
		{"", "\ncheck = make", ".stagefs.toml:2: "},
		{"", "\ncheck =\u00A0'make'", ".stagefs.toml:2: a no-break space"},
		{"", "[run]\nhide = [\n", ".stagefs.toml:"},
		{"", "\xff\xfec\x00", "not UTF-8"},
		{"", strings.Repeat("#", 256<<10+1), "larger than the limit"},
		{"[run]\nallow = ['cache']", "", `config.toml: run.allow holds "cache"`},

		{"", "allow_remote_writes = true", ".stagefs.toml: allow_remote_writes would widen"},
		{"", "run.allow = ['/']", "run.allow would widen"},
		{"", "RUN = { Allow = ['/'] }", "run.allow would widen"},
		{"", "run.hide = ['!a']", "run.hide would widen"},
		{"", "agent.hide = ['!.env']", "agent.hide would widen"},
		{"", "agent.allow = ['/']", "agent.allow would widen"},
		{"", "agent.env = ['TOKEN']", "agent.env would widen"},
		{"", "agent.command = 'sh'", "agent.command would widen"},
		{"", "agent.commit = true", "agent.commit would widen"},
		{"", "agent.attach = ['a']", "agent.attach would widen"},
		{"", "agent.skill = ['a']", "agent.skill would widen"},
		{"", "agent.no-default-hides = true", "agent.no-default-hides would widen"},
		{strict, "run.confine = false", "run.confine = false would widen"},
		{strict, "run.no-network = false", "run.no-network = false would widen"},
		{strict, "agent.no-network = false", "agent.no-network = false would widen"},
		{strict, "agent.answer = false", "agent.answer = false would widen"},
		{strict, "agent.only = []", "agent.only would widen"},
	} {
		if _, err := load(t, each.user, each.project); err == nil || !strings.Contains(err.Error(), each.want) {
			t.Errorf("%.40q over %q: got %v, want %q", each.project, each.user, err, each.want)
		}
	}
}

func TestOnlyARegularFileInTheTreeIsRead(t *testing.T) {
	for want, create := range map[string]func(path string) error{
		"not a regular file": func(path string) error { return syscall.Mkfifo(path, 0o644) },
		"escapes":            func(path string) error { return os.Symlink("../elsewhere", path) },
	} {
		root := t.TempDir()
		if err := create(root + "/.stagefs.toml"); err != nil {
			t.Fatal(err)
		}
		if _, err := settings.Load(root, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
