package supervisor

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// linger lets what is about to finish anyway, such as the tee in `cmd > >(tee log)`, do so.
const linger = 100 * time.Millisecond

// Serve is the supervisor's whole life. controlFD is the number of its socket.
func Serve(controlFD string) error {
	fd, err := strconv.Atoi(controlFD)
	if err != nil {
		return err
	}
	unix.CloseOnExec(fd)
	control := os.NewFile(uintptr(fd), "control")
	requests, replies := gob.NewDecoder(control), gob.NewEncoder(control)
	var plan Plan
	if err := requests.Decode(&plan); err != nil {
		return fmt.Errorf("read the plan: %w", err)
	}
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("become a subreaper: %w", err)
	}
	caller := os.Getppid()
	orders := listen(requests)

	var started startResult
	select {
	case started = <-startOnOwnThread(plan):
	case <-orders.end:
		abandonStart()
		return nil
	}
	if unstartable, ok := errors.AsType[*commandError](started.err); ok {
		say(unstartable.Error())
		_ = replies.Encode(startReport{})
		_ = replies.Encode(Outcome{ExitCode: unstartable.exitCode})
		return nil
	}
	// A reply fails only when the caller has gone, which orders.end tells.
	_ = replies.Encode(reportOf(started.err))
	if started.err == nil {
		family := watchFamily(started.pid)
		outcome := supervise(plan, newJob(plan, started.pid, caller), family, orders)
		if _ = replies.Encode(outcome); outcome.Stays {
			stay(family)
		}
	}
	return nil
}

type orders struct {
	signals chan signalRequest
	end     chan struct{} // receives when everything is to be ended
}

func listen(requests *gob.Decoder) orders {
	heard := orders{signals: make(chan signalRequest, 64), end: make(chan struct{}, 2)}
	go func() {
		for {
			var request signalRequest
			if requests.Decode(&request) != nil {
				heard.end <- struct{}{}
				return
			}
			select {
			case heard.signals <- request:
			default: // signals coalesce; the end of the stream must still be seen
			}
		}
	}()
	terminated := make(chan os.Signal, 1)
	for _, each := range []os.Signal{syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT} {
		if !signal.Ignored(each) {
			signal.Notify(terminated, each)
		}
	}
	go func() {
		<-terminated
		heard.end <- struct{}{}
	}()
	return heard
}

type startResult struct {
	pid int
	err error
}

func startOnOwnThread(plan Plan) <-chan startResult {
	result := make(chan startResult)
	var attempt func()
	attempt = func() {
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() {
			// The main thread cannot exit, and its rights stand for those of the process.
			go attempt()
			select {}
		}
		pid, err := start(plan)
		result <- startResult{pid, err}
		// A confined command could kill us through this thread, which shares its Landlock domain.
		// Any other gets KILL when the thread exits.
		if !plan.Policy.Confine {
			select {}
		}
	}
	go attempt()
	return result
}

func reportOf(err error) startReport {
	if err == nil {
		return startReport{}
	}
	report := startReport{Failure: failedOtherwise, Message: err.Error()}
	if _, ok := errors.AsType[*NoNamespaceError](err); ok {
		report.Failure = failedNoNamespace
	} else if _, ok := errors.AsType[unsupportedError](err); ok {
		report.Failure = failedUnsupported
	} else if _, ok := errors.AsType[NoDirectoryError](err); ok {
		report.Failure = failedNoDirectory
	}
	return report
}

func supervise(plan Plan, command *job, family *family, heard orders) Outcome {
	defer command.returnTerminal()
	var outcome Outcome
	for running := true; running; {
		select {
		case request := <-heard.signals:
			command.signal(request)
		case change := <-family.commandPaused:
			command.mirror(change)
		case <-family.commandExited:
			running = false
		case <-heard.end:
			running, outcome.Cancelled = false, true
		}
	}
	if outcome.Cancelled || (!plan.Keep && !family.goneWithin(linger)) {
		outcome.Ended = family.end(plan.Grace)
	}
	outcome.ExitCode, outcome.Signal = family.exitCode(), family.signal()
	// Only this process's descendants may write the agent's own files.
	passesFiles := plan.Policy.Home != nil && plan.Policy.Home.Key != ""
	isNeeded := plan.gateway() != "" || len(plan.Policy.HiddenPaths) > 0 || passesFiles
	outcome.Stays = plan.Keep && isNeeded && !outcome.Cancelled
	return outcome
}

// stay waits for the kept processes, whose gateway, hidden paths and own files depend on this one. It
// lets go of the caller's descriptors, since someone may be reading those to their end.
func stay(kept *family) {
	entries, _ := os.ReadDir("/proc/self/fd")
	if null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0); err == nil {
		for _, entry := range entries {
			fd, _ := strconv.Atoi(entry.Name())
			if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
				_ = unix.Dup3(int(null.Fd()), fd, 0)
			}
		}
	}
	<-kept.gone
}

// say writes a line for the user, although this process is never the terminal's foreground job.
func say(line string) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer blockTTOU()()
	fmt.Fprintln(os.Stderr, "stagefs: "+line)
}
