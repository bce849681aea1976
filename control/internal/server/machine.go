package server

import (
	"os/exec"

	"stagefs/control"
	"stagefs/control/internal/audit"
	"stagefs/control/internal/events"
	"stagefs/control/internal/files"
	"stagefs/fusefs"
)

// describeMachine adds what this machine supports, and the limits on files and events.
func (s *Server) describeMachine(offers *control.Capabilities) {
	_, gitErr := exec.LookPath("git")
	offers.Supports = control.Supports{
		Mount:          fusefs.Options{}.Supported(),
		AllowOther:     fusefs.Options{AllowOther: true}.Supported(),
		UserNamespaces: s.probeNamespace() == nil,
		Git:            gitErr == nil,
	}
	limits := &offers.Limits
	limits.MaxContentBytes, limits.MaxFileBytes = files.MaxContentBytes, files.MaxFileBytes
	limits.MaxListEntries, limits.MaxPathBytes = files.MaxEntries, files.MaxPathBytes
	limits.MaxEventPaths, limits.MaxEventQueueBytes, limits.MaxAuditBytes = events.MaxPaths, events.MaxQueuedBytes, audit.MaxBytes
}
