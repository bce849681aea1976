package remote

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/inview"
)

// programLink talks to a service on a program's standard streams.
type programLink struct {
	input, output *os.File
	buffered      *bufio.Reader
	stop          context.CancelFunc
	ended         chan error
	// written gives the outcome of the request; nil until there is one.
	written chan error
}

// startLocal serves a repository of the view from inside the sandbox.
func startLocal(ctx context.Context, view inview.View, dir, service string) (link, error) {
	source, err := view.Exactly(dir)
	if err != nil {
		return nil, err
	}
	return startProgram(ctx, func(ctx context.Context, stdin, stdout *os.File) error {
		return source.Git().Stream(ctx, stdin, stdout, service, ".")
	})
}

// startSSH uses the owner's ssh, which alone knows their keys, hosts and agent.
func startSSH(ctx context.Context, owner gitcmd.Git, at sshAddress, service string) (link, error) {
	configured, err := owner.Lookup(ctx, "config", "--get", "core.sshCommand")
	if err != nil {
		return nil, err
	}
	shell := cmp.Or(os.Getenv("GIT_SSH_COMMAND"), configured, `"${GIT_SSH:-ssh}"`)
	args := []string{"-c", "exec env " + shell + ` "$@"`, "ssh", "-o", "BatchMode=yes"}
	if at.port != "" {
		args = append(args, "-p", at.port)
	}
	quoted := "'" + strings.NewReplacer("'", `'\''`, "!", `'\!'`).Replace(at.path) + "'"
	args = append(args, at.destination, "git-"+service+" "+quoted)
	return startProgram(ctx, func(ctx context.Context, stdin, stdout *os.File) error {
		var stderr gitcmd.Excerpt
		cmd := exec.CommandContext(ctx, "/bin/sh", args...)
		cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = owner.Dir, stdin, stdout, &stderr
		cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "GIT_PROTOCOL=") })
		cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}, time.Second
		// The kernel sends the parent-death signal when the starting thread ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		// ErrWaitDelay is a success whose stderr is late, or held by a connection that ssh keeps.
		if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
			return errors.New(cmp.Or(stderr.String(), "ssh: "+err.Error()))
		}
		return nil
	})
}

func startProgram(ctx context.Context, run func(ctx context.Context, stdin, stdout *os.File) error) (link, error) {
	stdin, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	output, stdout, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, stdin.Close(), input.Close())
	}
	l := &programLink{input: input, output: output, buffered: bufio.NewReader(output), ended: make(chan error, 1)}
	ctx, l.stop = context.WithCancel(ctx)
	// A child of the program may keep the pipes open after it has been ended.
	context.AfterFunc(ctx, func() {
		input.Close()
		output.Close()
	})
	go func() {
		l.ended <- run(ctx, stdin, stdout)
		stdin.Close()
		stdout.Close()
	}()
	return l, nil
}

func (l *programLink) advertisement(context.Context) (io.Reader, error) { return l.buffered, nil }

// exchange writes while the caller reads, since the service answers before the request has ended.
func (l *programLink) exchange(_ context.Context, request func(io.Writer) error) (io.Reader, error) {
	l.written = make(chan error, 1)
	go func() {
		l.written <- request(l.input)
		l.input.Close()
	}()
	return l.buffered, nil
}

func (l *programLink) close() string {
	if l.written == nil {
		_, _ = io.WriteString(l.input, "0000") // asks for nothing, if anyone is still listening
	}
	l.input.Close()
	l.output.Close()
	defer l.stop()
	defer time.AfterFunc(5*time.Second, l.stop).Stop()
	err := <-l.ended
	if l.written != nil {
		err = errors.Join(err, <-l.written)
	}
	if err == nil {
		return ""
	}
	return err.Error()
}
