package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
)

// A system is a way to get a directory to work in.
type system string

const (
	plain         system = "plain"
	kernelOverlay system = "kernel-overlayfs"
	fuseOverlay   system = "fuse-overlayfs"
	worktree      system = "worktree"
	stagefs       system = "stagefs"
	// withoutSteps is stagefs with no recording. It takes part only in the rows of what steps cost.
	withoutSteps system = "no-steps"
	// otherBuild is the program that -other names. It takes part in the rows that only use a mount.
	otherBuild system = "other"
)

var systems = []system{plain, kernelOverlay, fuseOverlay, worktree, withoutSteps, stagefs, otherBuild}

// A recipe is a system's scripts. They run in the real tree, with an empty $SCRATCH.
type recipe struct {
	// launcher starts the shell in which open and the steps run.
	launcher []string
	// prepare is never timed. open changes to the view's directory.
	prepare, open, close string
}

const (
	makeLayers = `mkdir "$SCRATCH"/{upper,work,view}`
	layers     = `lowerdir="$REAL",upperdir="$SCRATCH/upper",workdir="$SCRATCH/work"`
)

var recipes = map[system]recipe{
	plain: {open: `cd .`},
	kernelOverlay: {
		launcher: []string{"unshare", "--map-current-user", "--keep-caps", "--mount"},
		prepare:  makeLayers,
		open:     `mount -t overlay -o userxattr,` + layers + ` overlay "$SCRATCH/view" && cd "$SCRATCH/view"`,
	},
	fuseOverlay: {
		prepare: makeLayers,
		open:    `fuse-overlayfs -o ` + layers + ` "$SCRATCH/view" && cd "$SCRATCH/view"`,
		close:   `fusermount3 -u "$SCRATCH/view"`,
	},
	worktree: {open: `git worktree add -q --detach "$SCRATCH/view" && cd "$SCRATCH/view"`},
	// The store is in $SCRATCH, so each view has a new daemon that has seen nothing yet.
	stagefs: {
		prepare: `stagefs daemon start`,
		open:    `view=$(stagefs mount) && cd "$view"`,
		close:   `stagefs daemon stop`,
	},
	withoutSteps: {
		prepare: `STAGEFS_STEPS=off stagefs daemon start`,
		open:    `view=$(stagefs mount) && cd "$view"`,
		close:   `stagefs daemon stop`,
	},
	otherBuild: {
		prepare: `"$OTHER" daemon start`,
		open:    `view=$("$OTHER" mount) && cd "$view"`,
		close:   `"$OTHER" daemon stop`,
	},
}

// A view is a shell that stays in one system's directory. Sending it commands costs every system the
// same, whatever namespace the shell is in.
type view struct {
	system        system
	real, scratch string
	env           []string
	shell         *exec.Cmd
	commands      io.WriteCloser
	statuses      *bufio.Scanner
}

func (b *bench) newView(t tree, s system) (*view, error) {
	real, err := b.realTree(t, s)
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp(b.work, "")
	if err != nil {
		return nil, err
	}
	v := &view{system: s, real: real, scratch: scratch}
	v.env = append(b.environment(), "REAL="+real, "SCRATCH="+scratch, "XDG_STATE_HOME="+scratch, "XDG_RUNTIME_DIR="+scratch)
	if _, err := runScript(real, v.env, recipes[s].prepare); err != nil {
		return nil, err
	}
	argv := append(recipes[s].launcher, "bash")
	v.shell = exec.Command(argv[0], argv[1:]...)
	v.shell.Dir, v.shell.Env, v.shell.Stderr = real, v.env, os.Stderr
	if v.commands, err = v.shell.StdinPipe(); err != nil {
		return nil, err
	}
	statuses, err := v.shell.StdoutPipe()
	if err != nil {
		return nil, err
	}
	v.statuses = bufio.NewScanner(statuses)
	if err := v.shell.Start(); err != nil {
		return nil, err
	}
	return v, v.send("true")
}

// send runs a script in the view's shell, and waits for it.
func (v *view) send(script string) error {
	if _, err := fmt.Fprintf(v.commands, "{ %s\n} </dev/null >\"$SCRATCH/out\" 2>\"$SCRATCH/err\"; echo $?\n", script); err != nil {
		return err
	}
	if v.statuses.Scan() && v.statuses.Text() == "0" {
		return nil
	}
	said, _ := os.ReadFile(v.scratch + "/err")
	return fmt.Errorf("%s: %s: exit status %s: %.2000s", v.system, script, v.statuses.Text(), said)
}

// output returns the lines that the last script printed.
func (v *view) output() ([]string, error) {
	text, err := os.ReadFile(v.scratch + "/out")
	return strings.Split(string(text), "\n"), err
}

func (v *view) close() error {
	if err := errors.Join(v.commands.Close(), v.shell.Wait()); err != nil {
		return err
	}
	_, err := runScript(v.real, v.env, recipes[v.system].close+"\n"+`chmod -R u+rwX "$SCRATCH"; rm -rf --one-file-system "$SCRATCH"`)
	return err
}
