package gitctl

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"stagefs/overlaystore"
)

// A large file that a patch will not show line by line need not be read: git is given a short
// stand-in, which is binary, and equal to another only if the files are. So a hole costs nothing.

const (
	// minStandIn is the size up to which git sees the file itself, and can tell that it was edited and renamed.
	minStandIn = 8 << 20
	// gitBinarySize is the size past which git calls any file binary, and sniffBytes how far it looks for a NUL.
	gitBinarySize, sniffBytes = 512 << 20, 8000
)

// fingerprinter is open content that can name itself without reading all of it.
type fingerprinter interface {
	Fingerprint(ctx context.Context) (string, error)
}

// withStandIns replaces the versions that git need not read. For a whole patch, those are the ones too
// large for it, which are refused unless they were only renamed or made executable.
func withStandIns(ctx context.Context, diffs []overlaystore.FileDiff, statOnly bool) ([]overlaystore.FileDiff, error) {
	diffs = slices.Clone(diffs)
	if !statOnly {
		if failures := tooLargeBySize(diffs); failures != nil {
			return nil, errPatchTooLarge(failures)
		}
	}
	// moved has, for each stand-in, how many more files begin to have it than cease to.
	moved, fingerprints := map[string]int{}, make([][2]string, len(diffs))
	for i := range diffs {
		for side, version := range []**overlaystore.Version{&diffs[i].Old, &diffs[i].New} {
			fingerprint, err := fingerprintIfUnread(ctx, *version, statOnly)
			if err != nil {
				return nil, fmt.Errorf("reading %q: %w", diffs[i].Path, err)
			}
			if fingerprint != "" {
				*version, fingerprints[i][side] = standIn(*version, fingerprint), fingerprint
				moved[fingerprint] += 2*side - 1
			}
		}
	}
	var failures []overlaystore.Failure
	for i, diff := range diffs {
		before, after := fingerprints[i][0], fingerprints[i][1]
		endOfRename := (diff.Old == nil || diff.New == nil) && moved[before+after] == 0
		if !statOnly && before != after && !endOfRename {
			failures = append(failures, tooLarge(diff))
		}
	}
	if failures != nil {
		return nil, errPatchTooLarge(failures)
	}
	return diffs, nil
}

// tooLargeBySize finds, without reading, the files that cannot fit and were not just renamed.
func tooLargeBySize(diffs []overlaystore.FileDiff) (failures []overlaystore.Failure) {
	surplus := map[int64]int{}
	for _, diff := range diffs {
		if diff.Old != nil {
			surplus[diff.Old.Size]--
		}
		if diff.New != nil {
			surplus[diff.New.Size]++
		}
	}
	cannotFit := func(v *overlaystore.Version) bool { return v != nil && v.Size > maxPatchBytes && surplus[v.Size] != 0 }
	for _, diff := range diffs {
		if cannotFit(diff.Old) || cannotFit(diff.New) {
			failures = append(failures, tooLarge(diff))
		}
	}
	return failures
}

func tooLarge(diff overlaystore.FileDiff) overlaystore.Failure {
	return overlaystore.Failure{Path: diff.Path, Reason: "too large for a patch"}
}

// fingerprintIfUnread returns "" for a version that git is to read.
func fingerprintIfUnread(ctx context.Context, version *overlaystore.Version, statOnly bool) (string, error) {
	if version == nil || version.Size <= minStandIn || !statOnly && version.Size <= maxPatchBytes {
		return "", nil
	}
	content, err := version.Open()
	if err != nil {
		return "", err
	}
	defer content.Close()
	named, ok := content.(fingerprinter)
	if !ok {
		return "", nil
	}
	start := make([]byte, sniffBytes)
	if _, err := io.ReadFull(content, start); err != nil {
		return "", errors.Join(errors.New("it shrank meanwhile; try again"), err)
	}
	if version.Size <= gitBinarySize && bytes.IndexByte(start, 0) < 0 {
		return "", nil
	}
	return named.Fingerprint(ctx)
}

func standIn(version *overlaystore.Version, fingerprint string) *overlaystore.Version {
	content := "\x00" + fingerprint
	return &overlaystore.Version{
		Mode: version.Mode, Size: int64(len(content)),
		Open: func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(content)), nil },
	}
}
