package control

import (
	"context"
	"time"
)

// SessionFacts say what a session has changed, and what is going on in it.
type SessionFacts struct {
	// Changes, and the lines, leave out what git ignores. Commits counts the git commits that would land.
	Changes      int `json:"changes"`
	Commits      int `json:"commits"`
	LinesAdded   int `json:"lines_added"`
	LinesRemoved int `json:"lines_removed"`
	// HasWork says that something is left to land, so that removing the session needs force.
	HasWork bool `json:"has_work"`
	// Conflicts counts the paths that conflict with the real tree; in a branch session, those at which
	// session.sync would stop. ConflictPaths has the first of them.
	Conflicts     int        `json:"conflicts"`
	ConflictPaths List[Path] `json:"conflict_paths"`
	// Behind counts the commits that a branch session's starting ref has gained.
	Behind   int           `json:"behind"`
	Overlaps List[Overlap] `json:"overlaps"`

	Running List[RunningCommand] `json:"running"`
	// LatestStep is nil if the session has no step.
	LatestStep *LatestStep         `json:"latest_step"`
	Ports      List[PublishedPort] `json:"ports"`
	// Refusals are those since the session last began to run something.
	Refusals List[Refusal] `json:"refusals"`
	// Started says that the session remembers a policy from session.start.
	Started bool `json:"started"`
	// Problem, if set, says why the changes could not be counted.
	Problem string `json:"problem,omitempty"`
}

// Overlap has the paths that another session has changed too: the first of Count.
type Overlap struct {
	Session string     `json:"session"`
	Count   int        `json:"count"`
	Paths   List[Path] `json:"paths"`
}

// RunningCommand is a run, a command of the API, an agent's turn or a check.
type RunningCommand struct {
	// Command is the start of its command line.
	Command string    `json:"command"`
	Since   time.Time `json:"since"`
}

// LatestStep names the newest step of a session.
type LatestStep struct {
	ID      string    `json:"id"`
	Command string    `json:"command"`
	Time    time.Time `json:"time"`
}

// ListSessionsParams are the parameters of session.list.
type ListSessionsParams struct {
	// Brief leaves out the SessionFacts, which cost a status and a diff of each session.
	Brief bool `json:"brief,omitempty"`
}

// ListSessions calls session.list with all of its parameters.
func (c *Client) ListSessions(ctx context.Context, params ListSessionsParams) (Sessions, error) {
	return call[Sessions](ctx, c, "session.list", params)
}

// WatchedSession is a Session without its disk use and its mount.
type WatchedSession struct {
	Name   string `json:"name"`
	Mode   string `json:"mode"`
	Branch string `json:"branch,omitempty"`
	From   string `json:"from,omitempty"`
	// Counting says that its changes, and its latest step, are not known yet.
	Counting bool `json:"counting,omitempty"`
	SessionFacts
}

// WatchedSessions is the result of session.watch, sorted by name.
type WatchedSessions struct {
	Sessions List[WatchedSession] `json:"sessions"`
}

// WatchSessions calls session.watch. A connection's first call answers at once. Each later one waits
// until the answer differs from the last.
func (c *Client) WatchSessions(ctx context.Context) (WatchedSessions, error) {
	return call[WatchedSessions](ctx, c, "session.watch", None{})
}

// SessionNames is a list of sessions, sorted.
type SessionNames struct {
	Sessions List[string] `json:"sessions"`
}

// SessionsWithWork calls session.with_work, which names the sessions that have something to commit.
func (c *Client) SessionsWithWork(ctx context.Context) (SessionNames, error) {
	return call[SessionNames](ctx, c, "session.with_work", None{})
}
