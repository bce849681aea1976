package server

import (
	"context"
	"io"

	"stagefs/control"
	"stagefs/control/autorun"
	"stagefs/overlaystore"
)

// pointOutAutoruns sets Autorun in the changes that will run by themselves.
func pointOutAutoruns(ctx context.Context, session *overlaystore.Session, changes []control.Change) error {
	manifests := map[string]*control.Change{}
	var paths []string
	for i, change := range changes {
		if rule, found := autorun.Of(change); found {
			changes[i].Autorun = rule.Reason
		} else if autorun.HasScripts(change) {
			manifests[string(change.Path)], paths = &changes[i], append(paths, string(change.Path))
		}
	}
	if paths == nil {
		return nil
	}
	comparisons, err := session.Compare(ctx, paths)
	for _, comparison := range comparisons {
		manifests[comparison.Path].Autorun = autorun.InstallScripts(startOf(comparison.Old), startOf(comparison.New))
	}
	return err
}

// startOf returns what can be read of a file that should be small. Less than all of it is no JSON, which
// is reported as such.
func startOf(version *overlaystore.Version) []byte {
	if version == nil {
		return nil
	}
	file, err := version.Open()
	if err != nil {
		return nil
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, control.MaxHunkFileBytes))
	return content
}
