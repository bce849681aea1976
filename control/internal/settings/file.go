package settings

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"

	"stagefs/control"
	"stagefs/control/internal/profile"
)

const (
	projectFileName = ".stagefs.toml"
	maxFileBytes    = 256 << 10
	durationRule    = `it must be a positive time with a unit, such as "10m"`
	// Without O_NONBLOCK, a FIFO of that name would hang the call.
	openFlags = os.O_RDONLY | syscall.O_NONBLOCK
)

// file is a settings file. One that does not exist is empty.
type file struct {
	path string
	text []byte
}

func readUserFile(env []string) (file, error) {
	base := profile.Env(env).Get("XDG_CONFIG_HOME")
	if !filepath.IsAbs(base) {
		base = filepath.Join(profile.Env(env).Get("HOME"), ".config")
	}
	if !filepath.IsAbs(base) {
		return file{}, nil
	}
	f := file{path: filepath.Join(base, "stagefs", "config.toml")}
	return f.read(os.OpenFile(f.path, openFlags, 0))
}

func readProjectFile(root string) (file, error) {
	tree, err := os.OpenRoot(root)
	if err != nil {
		return file{}, err
	}
	defer tree.Close()
	return file{path: filepath.Join(root, projectFileName)}.read(tree.OpenFile(projectFileName, openFlags, 0))
}

func (f file) read(opened *os.File, err error) (file, error) {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return f, nil
	} else if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return f, f.refuse(0, pathErr.Err.Error())
	} else if err != nil {
		return f, err
	}
	defer opened.Close()
	if info, err := opened.Stat(); err == nil && !info.Mode().IsRegular() {
		return f, f.refuse(0, "it is not a regular file")
	}
	text, err := io.ReadAll(io.LimitReader(opened, maxFileBytes+1))
	switch {
	case err != nil:
		return f, err
	case len(text) > maxFileBytes:
		return f, f.refuse(0, "it is larger than the limit of 256 KiB")
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return f, f.refuse(0, "it is not UTF-8 text, which TOML requires")
	}
	f.text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	return f, nil
}

func (f file) decode(into *Settings) error {
	err := toml.NewDecoder(bytes.NewReader(f.text)).DisallowUnknownFields().Decode(into)
	if err == nil {
		return cmp.Or(f.checkScratch(into.Scratch), f.checkReach(into),
			f.checkDuration("agent.timeout", into.Agent.Timeout), f.checkDuration("agent.check-timeout", into.Agent.CheckTimeout),
			f.checkHistory(into.History))
	}
	problem, located := errors.AsType[*toml.DecodeError](err)
	if !located {
		return f.refuse(0, strings.TrimPrefix(err.Error(), "toml: "))
	}
	line, column := problem.Position()
	key, what := strings.Join(problem.Key(), "."), strings.TrimPrefix(problem.Error(), "toml: ")
	if _, unknown := errors.AsType[*toml.StrictMissingError](err); unknown {
		return f.refuse(line, "unknown key "+key)
	}
	// The library would name only the first of its two bytes.
	if text := bytes.Split(f.text, []byte("\n"))[line-1]; bytes.HasPrefix(text[min(column-1, len(text)):], []byte("\u00A0")) {
		return f.refuse(line, "a no-break space, as from a web page; type an ordinary one")
	}
	if key != "" {
		what = key + ": " + inUsersWords(what)
	}
	return f.refuse(line, what)
}

func (f file) checkDuration(key string, d Duration) error {
	if d != "" && d.Value() <= 0 {
		return f.refuse(0, key+": "+durationRule)
	}
	return nil
}

// inUsersWords rewords a type mismatch, in which the library names Go's fields and types.
func inUsersWords(problem string) string {
	if !strings.HasPrefix(problem, "cannot decode") && !strings.HasPrefix(problem, "cannot store") {
		return problem
	}
	switch goType := problem[strings.LastIndexByte(problem, ' ')+1:]; goType {
	case "bool":
		return "it must be true or false, without quotes"
	case "string":
		return "it must be a string in quotes"
	case "[]string":
		return `it must be a list of strings, such as ["a", "b"]`
	case "[]control.PortMapping":
		return `it must be a list, such as [3000, "8080:80"]`
	case "settings.Duration":
		return durationRule
	case "settings.Age":
		return ageRule
	case "settings.Size":
		return sizeRule
	default:
		return "the value is of the wrong type"
	}
}

func (f file) name() string { return control.Path(f.path).Display() }

// refuse names the file and, unless it is zero, the line.
func (f file) refuse(line int, problem string) error {
	where := f.name()
	if line > 0 {
		where = fmt.Sprintf("%s:%d", where, line)
	}
	return control.NewError(control.Invalid, fmt.Sprintf("%s: %.300s", where, problem),
		"Correct the file; docs/settings.md lists the keys. Staged work is safe, and status, diff and discard still work.")
}
