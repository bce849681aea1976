package mcp

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	"stagefs/control"
)

// render turns a method's result into text for a model.
func render(method string, result json.RawMessage) (string, error) {
	switch method {
	case "fs.read":
		return renderFile(result)
	case "exec.run":
		return renderExec(result)
	case "session.blame":
		return renderBlame(result)
	case "session.diff", "session.show":
		return renderDiff(result)
	case "git.diff":
		return renderGitDiff(result)
	case "git.show":
		return renderGitShow(result)
	default:
		return renderJSON(result)
	}
}

// renderJSON gives a result as it is, but for the \u003c that the wire has for "<".
func renderJSON(result json.RawMessage) (string, error) {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(result))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return "", err
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return strings.TrimSuffix(text.String(), "\n"), err
}

func renderFile(result json.RawMessage) (string, error) {
	var file control.ReadResult
	err := json.Unmarshal(result, &file)
	return fmt.Sprintf("hash: %s\nsize: %d\nencoding: %s\ntruncated: %t\n\n%s", file.Hash, file.Size, file.Encoding, file.Truncated, file.Content), err
}

func renderExec(result json.RawMessage) (string, error) {
	var run control.ExecResult
	err := json.Unmarshal(result, &run)
	text := fmt.Sprintf("exit_code: %d\n", run.ExitCode)
	if run.TimedOut {
		text += "timed_out: true\n"
	}
	if run.Truncated {
		text += "truncated: true (only the end of the output was kept)\n"
	}
	if run.Stderr != "" {
		text += "\nstderr:\n" + legible(run.Stderr, run.StderrEncoding)
	}
	if run.Stdout != "" {
		text += "\nstdout:\n" + legible(run.Stdout, run.StdoutEncoding)
	}
	return text, err
}

func renderDiff(result json.RawMessage) (string, error) {
	var diff control.Diff
	if err := json.Unmarshal(result, &diff); err != nil || diff.Patch == "" {
		return renderJSON(result)
	}
	return legible(diff.Patch, diff.Encoding), nil
}

func renderBlame(result json.RawMessage) (string, error) {
	var blame control.Blame
	err := json.Unmarshal(result, &blame)
	var text strings.Builder
	for _, step := range blame.Steps {
		fmt.Fprintf(&text, "%s is %q\n", step.ID, step.Command)
	}
	for _, line := range blame.Lines {
		fmt.Fprintf(&text, "%s\t%d\t%s\n", cmp.Or(line.Step, "^"), line.Line, line.Text)
	}
	return strings.ToValidUTF8(text.String(), "\uFFFD"), err
}

func renderGitDiff(result json.RawMessage) (string, error) {
	var diff control.GitDiff
	err := json.Unmarshal(result, &diff)
	return cmp.Or(hunks(diff.Files), "no differences"), err
}

func renderGitShow(result json.RawMessage) (string, error) {
	var show control.GitShow
	if err := json.Unmarshal(result, &show); err != nil {
		return "", err
	}
	commit := show.Commit
	if file := show.File; file != nil {
		return fmt.Sprintf("commit: %s\nsize: %d\nencoding: %s\ntruncated: %t\n\n%s", commit.ID, file.Size, file.Encoding, file.Truncated, file.Content), nil
	}
	return fmt.Sprintf("commit: %s\nparents: %s\nauthor: %s <%s>, %s\n\n%s\n%s", commit.ID, strings.Join(commit.Parents, " "),
		commit.Author.Name, commit.Author.Email, commit.Author.Time, commit.Message, hunks(show.Files)), nil
}

// hunks writes differences as a patch does, which takes a fraction of the JSON's length.
func hunks(files []control.GitFileDiff) string {
	var text strings.Builder
	signs := map[string]string{"context": " ", "added": "+", "removed": "-"}
	noteIf := func(applies bool, note string) {
		if applies {
			fmt.Fprintf(&text, " (%s)", note)
		}
	}
	for _, file := range files {
		fmt.Fprintf(&text, "%s %s", file.Kind, file.Path.Display())
		noteIf(file.OldPath != "", "from "+file.OldPath.Display())
		noteIf(file.OldMode != file.NewMode && file.OldMode != "" && file.NewMode != "", "mode "+file.NewMode)
		noteIf(file.Binary, "binary")
		noteIf(file.Conflict, "conflict")
		noteIf(file.Truncated, "truncated")
		text.WriteByte('\n')
		for _, hunk := range file.Hunks {
			fmt.Fprintf(&text, "@@ -%d,%d +%d,%d @@ %s\n", hunk.OldStart, hunk.OldLines, hunk.NewStart, hunk.NewLines, hunk.Heading)
			for _, line := range hunk.Lines {
				text.WriteString(signs[line.Kind] + line.Text + "\n")
				if line.NoNewline {
					text.WriteString("\\ No newline at end of file\n")
				}
			}
		}
	}
	return text.String()
}

// legible keeps one stray byte from turning a whole log into base64.
func legible(text string, encoding control.Encoding) string {
	if encoding != control.Base64 {
		return text
	}
	data, _ := base64.StdEncoding.DecodeString(text) // the daemon encoded it
	return strings.ToValidUTF8(string(data), "\uFFFD")
}
