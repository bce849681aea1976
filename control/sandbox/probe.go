package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"stagefs/control/sandbox/internal/helper"
	"stagefs/control/sandbox/internal/mounts"
)

const (
	namespaceProbeRole = "stagefs-probe-namespace"
	mountProbeRole     = "stagefs-probe-mount"
)

// ProbeNamespace says why Start could not make its namespaces and mount in them; nil if it could.
func ProbeNamespace() error {
	command := helper.Command(namespaceProbeRole, "")
	if err := helper.Isolate(command.SysProcAttr); err != nil {
		return err
	}
	output, err := command.CombinedOutput()
	if _, ran := errors.AsType[*exec.ExitError](err); ran {
		return fmt.Errorf("mounting in one: %s", bytes.TrimSpace(output))
	} else if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return fmt.Errorf("creating one: %w", errno)
	}
	return err
}

func probeNamespace(string) error { return mounts.Probe() }

// ProbeMount has a helper ask the filesystem at mountpoint a question. It gives up when ctx ends,
// which a thread that waits on a hung mount could not.
func ProbeMount(ctx context.Context, mountpoint string) error {
	command := helper.Command(mountProbeRole, mountpoint)
	if err := command.Start(); err != nil {
		return err
	}
	answer := make(chan error, 1)
	go func() { answer <- command.Wait() }()
	select {
	case err := <-answer:
		if command.ProcessState.ExitCode() == 1 {
			return unix.ENOTCONN
		}
		return err
	case <-ctx.Done():
		_ = command.Process.Kill() // it goes when the mount lets it
		return ctx.Err()
	}
}

func probeMount(mountpoint string) error {
	if err := unix.Statfs(mountpoint, new(unix.Statfs_t)); err == unix.ENOTCONN || err == unix.ECONNABORTED {
		return err
	}
	return nil
}
