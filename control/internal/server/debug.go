package server

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"runtime"
	"runtime/pprof"
	"sync"
	"time"

	"stagefs/control"
	"stagefs/control/internal/logging"
)

// These take none of the store's or the mounts' locks, so that they answer when those are stuck. They are
// the owner's alone: stacks and traces name what a run is not to know.
func debugMethods() []method {
	return []method{
		handle("daemon.log_level", (*conn).logLevel).unaudited(),
		handle("daemon.profile", (*conn).profile).readOnly(),
	}
}

func (c *conn) logLevel(_ context.Context, params control.LogLevelParams) (control.LogLevelResult, error) {
	if params.Level != "" {
		if err := logging.SetLevel(params.Level); err != nil {
			return control.LogLevelResult{}, err
		}
	}
	return control.LogLevelResult{Level: logging.Level(), Log: control.Path(c.workspace.Log())}, nil
}

// logCall notes the start of a call, and returns the function that notes its end. Parameters may hold
// secrets, so they are left out.
func logCall(ctx context.Context, method string, inRun bool) (ended func(error)) {
	began := time.Now()
	slog.DebugContext(ctx, "call", "method", method, "in_run", inRun)
	return func(err error) {
		slog.DebugContext(ctx, "call ended", "method", method, "took", time.Since(began), "error", err)
	}
}

// sampling is held while a profile is being taken over time, since the runtime's switches are global.
var sampling sync.Mutex

func (c *conn) profile(ctx context.Context, params control.ProfileParams) (_ control.ProfileResult, err error) {
	if params.DurationMS < 0 || params.DurationMS > control.MaxProfileMS {
		return control.ProfileResult{}, invalidf("a profile is taken for up to 10 minutes")
	}
	var data bytes.Buffer
	switch params.Kind {
	case "goroutines":
		const likeAPanic = 2
		err = pprof.Lookup("goroutine").WriteTo(&data, likeAPanic)
	case "heap", "allocs":
		runtime.GC() // the figures are those of the last collection
		err = pprof.Lookup(params.Kind).WriteTo(&data, 0)
	case "cpu", "mutex", "block":
		err = sample(ctx, params.Kind, cmp.Or(time.Duration(params.DurationMS)*time.Millisecond, 10*time.Second), &data)
	default:
		err = invalidf("%.40q is no kind of profile; there are goroutines, cpu, heap, allocs, mutex and block", params.Kind)
	}
	return control.ProfileResult{Data: data.Bytes()}, err
}

func sample(ctx context.Context, kind string, duration time.Duration, data *bytes.Buffer) error {
	if !sampling.TryLock() {
		return control.NewError(control.Conflict, "another profile is being taken", "Wait for it to end.")
	}
	defer sampling.Unlock()
	switch kind {
	case "cpu":
		if err := pprof.StartCPUProfile(data); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	case "mutex":
		defer runtime.SetMutexProfileFraction(runtime.SetMutexProfileFraction(1))
	case "block":
		runtime.SetBlockProfileRate(1)
		defer runtime.SetBlockProfileRate(0)
	}
	select {
	case <-time.After(duration):
	case <-ctx.Done():
		return ctx.Err()
	}
	if kind == "cpu" {
		return nil
	}
	return pprof.Lookup(kind).WriteTo(data, 0)
}
