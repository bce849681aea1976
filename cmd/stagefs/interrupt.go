package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"stagefs/control"
)

// mayTakeLong leaves out the calls during which a run's own handling of signals is in force.
func mayTakeLong(method string) bool {
	return strings.HasPrefix(method, "session.") || strings.HasPrefix(method, "store.") || method == "run.begin"
}

// interruption is the error of a call that a signal has stopped.
type interruption struct {
	signal syscall.Signal
	// failure is nil if there is nothing to say.
	failure *control.Error
}

func (i *interruption) Error() string { return i.Unwrap().Error() }

func (i *interruption) Unwrap() error {
	if i.failure == nil {
		return context.Canceled
	}
	return i.failure
}

func interrupted(by os.Signal, message, remedy string) error {
	return &interruption{by.(syscall.Signal), control.NewError(control.Cancelled, message, remedy)}
}

// resend ends the process by the signal, since only that stops a shell's loop or script.
func (i *interruption) resend() int {
	// signal.Reset would leave Go's own handler, which answers QUIT with a stack trace and status 2.
	var defaultAction [4]uint64
	const signalSetBytes = 8
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(i.signal), uintptr(unsafe.Pointer(&defaultAction)), 0, signalSetBytes, 0, 0)
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) // or a core file could land in the real tree
	_ = syscall.Kill(os.Getpid(), i.signal)
	time.Sleep(time.Second) // another thread may be the one to get it
	return 128 + int(i.signal)
}

// echoTime is how soon a second signal is taken for the first again. timeout(1) sends each twice.
const echoTime = 250 * time.Millisecond

// guard makes a signal cancel a call, and the command say whether the call took effect. The call's
// error goes through ended. Nobody need wait to hear how a readOnly call ended.
func (a *app) guard(method string, readOnly bool, cancel func(), progress *progressLine) (ended func(error) error) {
	signals := make(chan os.Signal, 1)
	for _, each := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(each) {
			signal.Notify(signals, each)
		}
	}
	exit := func(err error) {
		progress.end()
		os.Exit(a.finish(err))
	}
	first := make(chan os.Signal, 1)
	go func() {
		defer close(first)
		by, received := <-signals
		if !received {
			return
		}
		if readOnly {
			exit(interrupted(by, "interrupted; nothing was changed", ""))
		}
		go cancel()
		at := time.Now()
		for again := range signals {
			if time.Since(at) > echoTime {
				exit(interrupted(again, "interrupted again before the daemon had answered: it takes effect whole or not at all",
					"Run `stagefs log` and `stagefs status` to see which."))
			}
		}
		first <- by
	}()
	return func(err error) error {
		signal.Stop(signals)
		close(signals)
		by := <-first
		progress.end()
		if by == nil {
			return err
		}
		return a.afterInterrupt(method, by, err)
	}
}

func (a *app) afterInterrupt(method string, by os.Signal, err error) error {
	failure, answered := errors.AsType[*control.Error](err)
	switch {
	case method == "run.begin" && (err == nil || answered && failure.Kind == control.Cancelled):
		return interrupted(by, "interrupted; the command was not started", "")
	case err == nil:
		a.warnf("interrupted too late to stop it: it took effect")
		return nil
	case !answered || failure.Kind != control.Cancelled:
		return err
	case failure.Message != "cancelled":
		return interrupted(by, failure.Message, failure.Remedy) // it says itself how far it got
	}
	return interrupted(by, "interrupted before it took effect; nothing was changed", "")
}
