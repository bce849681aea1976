package pnpm

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestKeepStore(t *testing.T) {
	const usual = "/home/.local/share/pnpm/store"
	type files = map[string]string
	for name, c := range map[string]struct {
		files    files
		old, new string
	}{
		"no pnpm":                 {files{"top/package.json": ""}, "", ""},
		"lock file above":         {files{"top/pnpm-lock.yaml": ""}, usual, usual},
		"fresh project":           {files{"bin/pnpm": "", "top/sub/package.json": ""}, usual, usual},
		"npm is spared a warning": {files{"bin/pnpm": "", "top/package.json": "", "top/package-lock.json": ""}, "", usual},
		"install by pnpm 9":       {files{"disk/v3": "", "top/node_modules/.modules.yaml": "a: b\nstoreDir: ROOT/disk/v3\n"}, "/disk", "/disk"},
		"install by pnpm 12":      {files{"disk/v11": "", "top/node_modules/.modules.yaml": "{\n  \"storeDir\": \"ROOT/disk/v11\",\n}"}, "", "/disk"},
		"store has gone":          {files{"top/node_modules/.modules.yaml": "storeDir: ROOT/disk/v3\n"}, usual, usual},
		"user's setting":          {files{"top/pnpm-lock.yaml": "", "home/.npmrc": "\ufeffstore-dir = /mine\r\n"}, "", ""},
		"project's setting":       {files{"top/pnpm-workspace.yaml": "storeDir: /mine"}, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			for file, text := range c.files {
				path := filepath.Join(root, file)
				text = strings.ReplaceAll(text, "ROOT", root)
				if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o755)); err != nil {
					t.Fatal(err)
				}
			}
			for _, name := range []string{variable, oldVariable, "PNPM_HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"} {
				t.Setenv(name, "")
			}
			t.Setenv("HOME", root+"/home")
			t.Setenv("PATH", root+"/bin")
			if err := KeepStore(root+"/top", root+"/top/sub", "sh"); err != nil {
				t.Fatal(err)
			}
			for name, want := range map[string]string{oldVariable: c.old, variable: c.new} {
				if got := strings.TrimPrefix(os.Getenv(name), root); got != want {
					t.Errorf("%s = %q, want %q", name, got, want)
				}
			}
		})
	}
}
