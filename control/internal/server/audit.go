package server

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"time"

	"stagefs/control"
	"stagefs/control/internal/events"
)

// subject is all that is recorded of a call's parameters. The rest may hold content or credentials.
type subject struct {
	Session string         `json:"session"`
	Path    control.Path   `json:"path"`
	Paths   []control.Path `json:"paths"`
	Repo    control.Path   `json:"repo"`
	From    control.Path   `json:"from"`
	To      control.Path   `json:"to"`
	DryRun  bool           `json:"dry_run"`
}

// recordCall tells the audit journal and the subscribers of a call that has ended.
func (c *conn) recordCall(name string, params json.RawMessage, result any, failure error) {
	if c.methods[name].skipsAudit {
		return
	}
	var about subject
	_ = json.Unmarshal(params, &about) // bad parameters are the call's failure
	if about.DryRun {
		return
	}
	entry := control.AuditEntry{Time: time.Now(), Method: name, Paths: about.Paths, Outcome: "ok", InRun: c.restricted()}
	named := []control.Path{about.Path, about.Repo}
	if name == "fs.move" {
		named = []control.Path{about.From, about.To}
	}
	entry.Paths = append(entry.Paths, slices.DeleteFunc(named, func(path control.Path) bool { return path == "" })...)
	var err error
	if entry.Session, err = c.sessionName(about.Session); err != nil {
		entry.Session, _ = c.sessionName("")
	}
	if failure != nil {
		entry.Outcome = string(c.explain(failure).Kind)
	} else {
		c.recordResult(&entry, result)
	}
	if err := c.journal.Append(entry); err != nil {
		slog.Error("cannot write the audit journal", "error", err)
	}
	if name != "session.unmount" { // a summary would mount it again
		c.events.Follow(entry.Session, c.store.Session)
	}
}

// recordResult replaces what a call asked for with what it did.
func (s *Server) recordResult(entry *control.AuditEntry, result any) {
	listed := func() control.SessionCommitted {
		count := min(len(entry.Paths), events.MaxPaths)
		return control.SessionCommitted{Paths: entry.Paths[:count], Truncated: count < len(entry.Paths)}
	}
	withHome := func(paths []control.Path, other *control.OtherRoots) []control.Path {
		return slices.Concat(paths, cmp.Or(other, &control.OtherRoots{}).Paths)
	}
	switch result := result.(type) {
	case control.CommitResult:
		if entry.Paths = result.CommittedPaths; result.Branch == "" {
			s.events.Publish(entry.Session, listed())
		}
		entry.Paths = withHome(entry.Paths, result.OtherRoots)
	case control.DiscardResult:
		entry.Paths = result.DiscardedPaths
		s.events.Publish(entry.Session, control.SessionDiscarded(listed()))
		entry.Paths = withHome(entry.Paths, result.OtherRoots)
	case control.SyncResult:
		entry.Paths = slices.Concat(result.MergedPaths, result.MarkedPaths)
	case control.RestoreResult:
		entry.Paths = result.RestoredPaths
	case control.RewindResult:
		entry.Paths = result.Paths
	case control.UndoResult:
		entry.Paths = withHome(result.UndonePaths, result.OtherRoots)
	case control.PatchResult:
		if result.Result != control.Applied {
			entry.Outcome = string(result.Result)
		}
	case control.Run:
		entry.Session = result.Session
	case control.RenameResult:
		entry.Session = result.Session
	case control.SessionResult:
		entry.Session = result.Session
	}
}

func (c *conn) auditEntries(_ context.Context, params control.AuditParams) (control.Audit, error) {
	if params.Limit < 0 {
		return control.Audit{}, invalidf("limit cannot be negative")
	}
	name, err := c.sessionName(params.Session)
	if err != nil {
		return control.Audit{}, err
	}
	entries, err := c.journal.Entries(name)
	return control.Audit{Entries: entries[:min(len(entries), cmp.Or(params.Limit, len(entries)))]}, err
}
