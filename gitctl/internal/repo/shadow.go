package repo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
)

// Shadow is a throwaway bare repository.
type Shadow struct {
	Dir string
	// Git runs in it, with no configuration but its format.
	Git    gitcmd.Git
	Remove func()
}

// NewShadow makes an empty Shadow.
func (w Workspace) NewShadow(format Format) (*Shadow, error) {
	dir, remove, err := w.TempDir()
	if err != nil {
		return nil, err
	}
	config := "[core]\nrepositoryformatversion = 1\nbare = true\nprotectNTFS = false\nfsync = none\n[extensions]\n"
	if format.SHA256 {
		config += "objectformat = sha256\n"
	}
	if format.Reftable {
		config += "refstorage = reftable\n"
	}
	err = errors.Join(
		os.Mkdir(filepath.Join(dir, "objects"), 0o700),
		os.Mkdir(filepath.Join(dir, "refs"), 0o700),
		os.WriteFile(filepath.Join(dir, "HEAD"), []byte("ref: refs/heads/unborn\n"), 0o600),
		os.WriteFile(filepath.Join(dir, "config"), []byte(config), 0o600))
	if err != nil {
		remove()
		return nil, err
	}
	return &Shadow{Dir: dir, Git: gitcmd.Git{Dir: dir, Isolated: true}.WithEnv("GIT_DIR=" + dir), Remove: remove}, nil
}

// Borrowing returns a Git that also reads the objects of a real repository. A command that writes
// an object which that repository has updates the time of its file.
func (s *Shadow) Borrowing(commonDir string) gitcmd.Git {
	return s.Git.WithEnv("GIT_ALTERNATE_OBJECT_DIRECTORIES=" + Quote(filepath.Join(commonDir, "objects")))
}

// Quote writes a path in git's C-style quoting.
func Quote(path string) string {
	var quoted strings.Builder
	for _, b := range []byte(path) {
		if b < ' ' || b > '~' || b == '"' || b == '\\' {
			fmt.Fprintf(&quoted, `\%03o`, b)
		} else {
			quoted.WriteByte(b)
		}
	}
	return `"` + quoted.String() + `"`
}

// Missing returns those of names that git cannot resolve to an object.
func Missing(ctx context.Context, git gitcmd.Git, names []string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	out, err := git.Output(ctx, gitcmd.Join(names, "\n"), "cat-file", "--batch-check=%(objectname)", "--buffer")
	var missing []string
	for _, line := range gitcmd.Split(out, "\n") {
		if name, ok := strings.CutSuffix(line, " missing"); ok {
			missing = append(missing, name)
		}
	}
	return missing, err
}
