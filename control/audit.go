package control

import (
	"context"
	"time"
)

// AuditParams are the parameters of session.audit.
type AuditParams struct {
	Session string `json:"session,omitempty"`
	// Limit keeps only the newest entries; 0 keeps all.
	Limit int `json:"limit,omitempty"`
}

// AuditEntry is one call that could change something.
type AuditEntry struct {
	Time    time.Time  `json:"time"`
	Session string     `json:"session"`
	Method  string     `json:"method"`
	Paths   List[Path] `json:"paths"`
	// MorePaths counts those left out of Paths.
	MorePaths int `json:"more_paths,omitempty"`
	// Outcome is "ok", the result of a patch that wrote nothing, or the Kind of an error.
	Outcome string `json:"outcome"`
	// InRun marks a call on the restricted socket of a run.
	InRun bool `json:"in_run,omitempty"`
}

// Audit is the result of session.audit, newest first.
type Audit struct {
	Entries List[AuditEntry] `json:"entries"`
}

// Audit calls session.audit.
func (c *Client) Audit(ctx context.Context, params AuditParams) (Audit, error) {
	return call[Audit](ctx, c, "session.audit", params)
}
