package server

import (
	"stagefs/control"
	"stagefs/control/internal/files"
	"stagefs/overlaystore"
)

// storePaths checks that paths from a client stay inside the workspace, and cleans them.
func storePaths(paths []control.Path) ([]string, error) {
	if paths != nil && len(paths) == 0 {
		// A host whose user selected nothing must not commit or discard everything.
		return nil, invalidf("paths is empty; leave it out to mean every path")
	}
	var cleaned []string
	for _, p := range paths {
		name, err := files.Clean(p)
		if err != nil {
			return nil, err
		}
		cleaned = append(cleaned, name)
	}
	return cleaned, nil
}

func selection(paths []control.Path, ignored bool) (overlaystore.Selection, error) {
	cleaned, err := storePaths(paths)
	return overlaystore.Selection{Paths: cleaned, Ignored: ignored}, err
}

func wirePaths(paths []string) control.List[control.Path] {
	return convert(paths, func(name string) control.Path { return control.Path(name) })
}

func pathReasons(failures []overlaystore.Failure) control.List[control.PathReason] {
	return convert(failures, func(failure overlaystore.Failure) control.PathReason {
		return control.PathReason{Path: control.Path(failure.Path), Reason: failure.Reason}
	})
}

func convert[From, To any](items []From, one func(From) To) control.List[To] {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = one(item)
	}
	return converted
}
