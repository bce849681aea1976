// Package doctor checks that a machine can run stagefs, and says how to fix what it lacks.
//
// It tries things wherever it can, since no setting tells the whole story. It needs no daemon and
// leaves nothing behind but an empty runtime directory. Only helper processes touch a mount.
//
// Trap: the program must have called sandbox.Main.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"stagefs/control"
	"stagefs/control/internal/workspace"
)

// Status is the outcome of a check.
type Status string

// The outcomes.
const (
	OK Status = "ok"
	// Warning means that stagefs works, with less speed or protection.
	Warning Status = "warning"
	Failed  Status = "failed"
)

// Check is one thing that was looked at.
type Check struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	// Fix is empty when Status is OK.
	Fix string `json:"fix"`
}

// Report is the result of Examine.
type Report struct {
	// OK is false if a check has failed.
	OK     bool    `json:"ok"`
	Checks []Check `json:"checks"`
}

// patience bounds each check, whatever it waits for.
const patience = 15 * time.Second

// Examine checks the machine, and the workspace around dir if there is one.
func Examine(ctx context.Context, dir string) (Report, error) {
	if os.Getenv("STAGEFS_SOCKET") != "" {
		return Report{}, control.NewError(control.Rejected, "doctor cannot see the machine from inside a run",
			"Leave this run or stagefs shell first.")
	}
	findRoot := sync.OnceValues(func() (string, error) {
		place, err := workspace.Find(dir)
		if err == nil {
			return place.Root, nil
		}
		if refusal, ok := errors.AsType[*control.Error](err); ok && refusal.Kind == control.NotFound {
			return "", err
		}
		return "", nil // it is also run where nothing can be staged, as in a home directory
	})
	checks := []Check{}
	add := func(name string, check func() Check) { checks = append(checks, bounded(ctx, name, check)) }
	add("fuse_device", checkDevice)
	add("fusermount3", checkFusermount)
	if !slices.ContainsFunc(checks, Check.failed) {
		add("mount", checkMounting)
	}
	add("user_namespaces", checkNamespaces)
	add("landlock", func() Check { return judgeLandlock(landlockVersion()) })
	add("inotify", func() Check {
		root, _ := findRoot()
		return checkInotify(root)
	})
	add("git", func() Check { return checkGit(ctx) })
	add("disk_space", func() Check {
		root, err := findRoot()
		if err != nil {
			return failed("Change to the project's directory, or name it with -C.", "%v", err)
		}
		return checkDisks(root)
	})
	add("dead_mounts", func() Check { return checkMounts(ctx) })
	return Report{OK: !slices.ContainsFunc(checks, Check.failed), Checks: checks}, nil
}

func (c Check) failed() bool { return c.Status == Failed }

func bounded(ctx context.Context, name string, check func() Check) (result Check) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	done := make(chan Check, 1)
	go func() { done <- check() }()
	select {
	case result = <-done:
	case <-ctx.Done():
		result = failed("Look for a hung disk or mount, and run doctor from another directory.", "no answer within %v", patience)
	}
	result.Name = name
	return result
}

func passed(format string, args ...any) Check {
	return Check{Status: OK, Detail: fmt.Sprintf(format, args...)}
}

func warning(fix, format string, args ...any) Check {
	return Check{Status: Warning, Detail: fmt.Sprintf(format, args...), Fix: fix}
}

func failed(fix, format string, args ...any) Check {
	return Check{Status: Failed, Detail: fmt.Sprintf(format, args...), Fix: fix}
}

// shellWord quotes a path for a command that the user will paste.
func shellWord(path string) string { return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'" }
