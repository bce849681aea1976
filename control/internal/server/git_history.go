package server

import (
	"cmp"
	"context"
	"encoding/base64"
	"math"
	"unicode/utf8"

	"stagefs/control"
	"stagefs/gitctl"
)

const (
	maxGitLogCommits = 10_000
	maxGitFileBytes  = 8 << 20
	// maxGitPathBytes keeps the paths of a diff within what a command line holds.
	maxGitPathBytes = 100 << 10
)

func (c *conn) gitDiff(ctx context.Context, params control.GitDiffParams) (control.GitDiff, error) {
	format, err := gitDiffFormat(params.GitDiffFormat)
	if err != nil {
		return control.GitDiff{}, err
	}
	return inRepository(ctx, c, params.GitParams, func(repository gitctl.Repository) (control.GitDiff, error) {
		files, err := repository.Diff(ctx, gitctl.DiffOptions{Staged: params.Staged, From: string(params.From), To: string(params.To), Format: format})
		return control.GitDiff{Files: convert(files, wireGitFileDiff)}, err
	})
}

func gitDiffFormat(params control.GitDiffFormat) (gitctl.DiffFormat, error) {
	format := gitctl.DiffFormat{Context: 3}
	var pathsErr, contextErr, capErr error
	format.Paths, pathsErr = gitPaths(params.Paths)
	if params.Context != nil {
		format.Context, contextErr = gitNumber("context", *params.Context, 0, 1_000_000)
	}
	format.MaxFileBytes, capErr = gitNumber("max_file_bytes", params.MaxFileBytes, 256<<10, maxGitFileBytes)
	return format, cmp.Or(pathsErr, contextErr, capErr)
}

func gitPaths(paths []control.Path) ([]string, error) {
	size := 0
	for _, path := range paths {
		size += len(path) + 1
	}
	if size > maxGitPathBytes {
		return nil, control.NewError(control.TooLarge, "paths is longer than the limit of 100 KiB", "Name their directories, or make several calls.")
	}
	return storePaths(paths)
}

func wireGitFileDiff(file gitctl.FileDiff) control.GitFileDiff {
	return control.GitFileDiff{
		Path: control.Path(file.Path), OldPath: control.Path(file.OldPath), Kind: file.Kind, OldMode: file.OldMode, NewMode: file.NewMode,
		LinesAdded: file.Added, LinesRemoved: file.Removed, Binary: file.Binary, Image: file.Image, Conflict: file.Conflict, Truncated: file.Truncated,
		Hunks: convert(file.Hunks, func(hunk gitctl.Hunk) control.GitHunk {
			return control.GitHunk{
				OldStart: hunk.OldStart, OldLines: hunk.OldLines, NewStart: hunk.NewStart, NewLines: hunk.NewLines, Heading: hunk.Heading,
				Lines: convert(hunk.Lines, func(line gitctl.Line) control.GitLine { return control.GitLine(line) }),
			}
		}),
	}
}

func (c *conn) gitLog(ctx context.Context, params control.GitLogParams) (control.GitLog, error) {
	paths, pathsErr := gitPaths(params.Paths)
	skip, skipErr := gitNumber("skip", params.Skip, 0, math.MaxInt32)
	limit, limitErr := gitNumber("limit", params.Limit, 100, maxGitLogCommits)
	if err := cmp.Or(pathsErr, skipErr, limitErr); err != nil {
		return control.GitLog{}, err
	}
	return inRepository(ctx, c, params.GitParams, func(repository gitctl.Repository) (control.GitLog, error) {
		commits, more, err := repository.Log(ctx, gitctl.LogOptions{Ref: string(params.Ref), Skip: skip, Limit: limit, Paths: paths})
		return control.GitLog{Commits: convert(commits, wireGitCommit), HasMore: more}, err
	})
}

func wireGitCommit(commit gitctl.Commit) control.GitCommit {
	return control.GitCommit{
		ID: commit.ID, Parents: commit.Parents, Author: control.GitSignature(commit.Author), Committer: control.GitSignature(commit.Committer),
		Subject: commit.Subject, Message: commit.Message,
	}
}

func (c *conn) gitShow(ctx context.Context, params control.GitShowParams) (control.GitShow, error) {
	asksForDiff := params.Paths != nil || params.Context != nil || params.MaxFileBytes != 0
	if params.Path != "" && asksForDiff || params.Path == "" && (params.Offset != 0 || params.MaxBytes != 0) {
		return control.GitShow{}, invalidf("offset and max_bytes go with path; paths, context and max_file_bytes go without it")
	}
	if params.Path != "" {
		return c.gitShowFile(ctx, params)
	}
	format, err := gitDiffFormat(params.GitDiffFormat)
	if err != nil {
		return control.GitShow{}, err
	}
	return inRepository(ctx, c, params.GitParams, func(repository gitctl.Repository) (control.GitShow, error) {
		commit, files, err := repository.Show(ctx, string(params.Ref), format)
		return control.GitShow{Commit: wireGitCommit(commit), Files: convert(files, wireGitFileDiff)}, err
	})
}

func (c *conn) gitShowFile(ctx context.Context, params control.GitShowParams) (control.GitShow, error) {
	path, pathErr := gitPath(params.Path)
	offset, offsetErr := gitNumber("offset", params.Offset, 0, math.MaxInt)
	maxBytes, sizeErr := gitNumber("max_bytes", params.MaxBytes, 1<<20, maxGitFileBytes)
	if err := cmp.Or(pathErr, offsetErr, sizeErr); err != nil {
		return control.GitShow{}, err
	}
	return inRepository(ctx, c, params.GitParams, func(repository gitctl.Repository) (control.GitShow, error) {
		file, err := repository.ReadFile(ctx, gitctl.FileOptions{Ref: string(params.Ref), Path: path, Offset: int64(offset), MaxBytes: int64(maxBytes)})
		shown := &control.GitFile{
			Content: string(file.Content), Encoding: "utf8", Size: file.Size, Binary: file.Binary,
			Truncated: int64(offset+len(file.Content)) < file.Size,
		}
		if file.Binary || !utf8.Valid(file.Content) {
			shown.Content, shown.Encoding = base64.StdEncoding.EncodeToString(file.Content), "base64"
		}
		return control.GitShow{Commit: wireGitCommit(file.Commit), File: shown}, err
	})
}
