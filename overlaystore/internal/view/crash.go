package view

import (
	"log/slog"
	"os"
	"runtime/debug"
)

// exitOnPanic is given what recover returns, by each function that ends a critical section. A panic
// may have left a change half made. Unwinding would log that half, and show it to other requests. So
// the process ends with mu held, and the next one starts from the last whole change.
func exitOnPanic(cause any) {
	if cause != nil {
		slog.Error("a change to a view panicked, so the daemon exits", "cause", cause)
		_, _ = os.Stderr.Write(debug.Stack())
		os.Exit(2)
	}
}
