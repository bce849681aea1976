package agent

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"stagefs/control"
	"stagefs/control/internal/agent/adapter"
	"stagefs/control/internal/profile"
)

const (
	maxFiles      = 100
	byteOrderMark = "\uFEFF"
)

// gatherFiles joins the attachments and skills of the parameters with those that the settings name.
func (t *Turn) gatherFiles(params control.AgentParams, caller Caller, root string) error {
	t.attachments, t.skills = params.Attachments, params.Skills
	for _, name := range caller.Settings.Agent.Attach {
		content, err := readNamed(name, root, caller.Env, control.MaxAttachmentBytes)
		if err != nil {
			return invalidf("the setting agent.attach: %v", err)
		}
		t.attachments = append(t.attachments, control.Attachment{Name: name, Content: content})
	}
	for _, name := range caller.Settings.Agent.Skill {
		content, err := readNamed(name, root, caller.Env, control.MaxSkillBytes)
		if err != nil {
			return invalidf("the setting agent.skill: %v", err)
		}
		t.skills = append(t.skills, control.Skill{Name: name, Content: string(content)})
	}

	attached := 0
	for _, attachment := range t.attachments {
		attached += len(attachment.Content)
	}
	switch {
	case max(len(t.attachments), len(t.skills)) > maxFiles:
		return control.NewError(control.TooLarge, fmt.Sprintf("a turn takes at most %d attachments, and as many skills", maxFiles), "")
	case attached > control.MaxAttachmentBytes:
		return control.NewError(control.TooLarge, "the attachments are larger than the limit of 10 MiB in all", "")
	case skillBytes(t.skills) > control.MaxSkillBytes:
		return control.NewError(control.TooLarge, "the skills are larger than the limit of 200 KB in all", "")
	}
	for _, skill := range t.skills {
		if !isText(skill.Content) {
			return invalidf("the skill %.200q is not UTF-8 text", skill.Name)
		}
	}
	return nil
}

// readNamed reads up to one byte more than limit of a file that the user's settings name.
func readNamed(name, root string, env []string, limit int64) ([]byte, error) {
	if inHome, found := strings.CutPrefix(name, "~/"); found {
		name = filepath.Join(profile.Env(env).Get("HOME"), inHome)
	} else if !filepath.IsAbs(name) {
		name = filepath.Join(root, name)
	}
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%q is not a regular file", name)
	}
	return io.ReadAll(io.LimitReader(file, limit+1))
}

func skillBytes(skills []control.Skill) (total int) {
	for _, skill := range skills {
		total += len(skill.Content)
	}
	return total
}

func isText(content string) bool { return utf8.ValidString(content) && !hasNUL(content) }

// placed is an attachment that the agent can read at path, outside the view.
type placed struct {
	control.Attachment
	path string
	// imageType is empty unless models take it as a picture.
	imageType string
}

// place writes the attachments into a new directory below parent, which the caller removes.
func place(parent string, attachments []control.Attachment) (dir string, files []placed, err error) {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", nil, err
	}
	if dir, err = os.MkdirTemp(parent, ""); err != nil {
		return "", nil, err
	}
	for i, attachment := range attachments {
		file := placed{Attachment: attachment, path: filepath.Join(dir, fmt.Sprintf("%03d-%s", i+1, safeName(attachment.Name)))}
		if kind := http.DetectContentType(attachment.Content); slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, kind) {
			file.imageType = kind
		}
		if err := os.WriteFile(file.path, attachment.Content, 0o400); err != nil {
			return "", nil, errors.Join(err, os.RemoveAll(dir))
		}
		files = append(files, file)
	}
	return dir, files, nil
}

// safeName keeps the end of a name, with its extension, in characters that no CLI or shell acts on.
func safeName(name string) string {
	const longest = 80
	safe := strings.Map(func(r rune) rune {
		if r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r) || r == '.' || r == '-') {
			return r
		}
		return '_'
	}, filepath.Base(name))
	return safe[max(0, len(safe)-longest):]
}

func images(files []placed) (found []adapter.Image) {
	for _, file := range files {
		if file.imageType != "" {
			found = append(found, adapter.Image{Path: file.path, MediaType: file.imageType, Content: file.Content})
		}
	}
	return found
}
