package sandbox

import (
	"os"
	"os/signal"
	"syscall"

	"stagefs/control/sandbox/internal/supervisor"
)

// catchSignals collects the signals that are meant for a foreground command until release.
func catchSignals() (signals chan os.Signal, release func()) {
	signals = make(chan os.Signal, 16)
	for _, each := range []os.Signal{
		syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1,
		syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGWINCH, syscall.SIGCONT,
	} {
		// What nohup made us ignore, the command must inherit as ignored.
		if !signal.Ignored(each) {
			signal.Notify(signals, each)
		}
	}
	return signals, func() {
		signal.Stop(signals)
		close(signals)
	}
}

func forwardSignals(signals <-chan os.Signal, to *supervisor.Client) {
	for each := range signals {
		if number, ok := each.(syscall.Signal); ok {
			_ = to.Forward(number) // it fails only when the command has gone
		}
	}
}
