//go:build failpoints

package server

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// readTestEnvironment applies the variables that only a build for tests knows:
//
//	STAGEFS_FAILPOINT=NAME[:N]           the daemon kills itself at the Nth hit of NAME
//	STAGEFS_FAILPOINT_ACTION=error       it returns an error there instead
//	STAGEFS_FAILPOINT_ACTION=wait:FIFO   it reads FIFO to its end, then goes on
//	STAGEFS_IDLE, STAGEFS_LINGER         timeouts, such as 50ms; STAGEFS_PERMISSION and STAGEFS_INPUT_GRACE too
func (s *tunables) readTestEnvironment() error {
	for variable, timeout := range map[string]*time.Duration{
		"STAGEFS_IDLE": &s.idle, "STAGEFS_LINGER": &s.linger, "STAGEFS_PERMISSION": &s.permission,
		"STAGEFS_INPUT_GRACE": &s.inputGrace,
	} {
		if text := os.Getenv(variable); text != "" {
			duration, err := time.ParseDuration(text)
			if err != nil || duration <= 0 {
				return fmt.Errorf("%s=%s is not a positive duration", variable, text)
			}
			*timeout = duration
		}
	}
	point, countText, _ := strings.Cut(os.Getenv("STAGEFS_FAILPOINT"), ":")
	if point == "" {
		return nil
	}
	count, err := strconv.ParseInt(cmp.Or(countText, "1"), 10, 64)
	if err != nil || count < 1 {
		return fmt.Errorf("STAGEFS_FAILPOINT: %q is not a positive count", countText)
	}
	act, err := failPointAction(point, os.Getenv("STAGEFS_FAILPOINT_ACTION"))
	if err != nil {
		return err
	}
	var hits atomic.Int64
	s.failPoint = func(name string) error {
		if name == point && hits.Add(1) == count {
			return act()
		}
		return nil
	}
	return nil
}

func failPointAction(point, action string) (func() error, error) {
	fifo, waits := strings.CutPrefix(action, "wait:")
	switch {
	case waits:
		return func() error {
			_, err := os.ReadFile(fifo)
			return err
		}, nil
	case action == "error":
		return func() error { return fmt.Errorf("failure point %s", point) }, nil
	case action == "":
		return func() error { return syscall.Kill(os.Getpid(), syscall.SIGKILL) }, nil
	default:
		return nil, fmt.Errorf("STAGEFS_FAILPOINT_ACTION: unknown action %q", action)
	}
}
