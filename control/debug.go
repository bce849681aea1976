package control

import "context"

// LogLevel says how much the daemon logs. Each level has all that those before it have.
type LogLevel string

// The levels. LogDebug adds each call of the API, and LogTrace each FUSE request.
const (
	LogError LogLevel = "error"
	LogWarn  LogLevel = "warn"
	LogInfo  LogLevel = "info"
	LogDebug LogLevel = "debug"
	LogTrace LogLevel = "trace"
)

// LogLevelParams are the parameters of daemon.log_level.
type LogLevelParams struct {
	// Level, if set, holds until the daemon stops.
	Level LogLevel `json:"level,omitempty"`
}

// LogLevelResult is the result of daemon.log_level.
type LogLevelResult struct {
	Level LogLevel `json:"level"`
	Log   Path     `json:"log"`
}

// LogLevel calls daemon.log_level.
func (c *Client) LogLevel(ctx context.Context, params LogLevelParams) (LogLevelResult, error) {
	return call[LogLevelResult](ctx, c, "daemon.log_level", params)
}

// MaxProfileMS is the longest that a profile is taken for.
const MaxProfileMS = 10 * 60 * 1000

// ProfileParams are the parameters of daemon.profile.
type ProfileParams struct {
	// Kind is "goroutines", which is text, or one of pprof's: "cpu", "heap", "allocs", "mutex" or "block".
	Kind string `json:"kind"`
	// DurationMS is how long cpu, mutex and block are watched; 10 seconds if it is 0.
	DurationMS int64 `json:"duration_ms,omitempty"`
}

// ProfileResult is the result of daemon.profile.
type ProfileResult struct {
	Data []byte `json:"data"`
}

// Profile calls daemon.profile.
func (c *Client) Profile(ctx context.Context, params ProfileParams) (ProfileResult, error) {
	return call[ProfileResult](ctx, c, "daemon.profile", params)
}
