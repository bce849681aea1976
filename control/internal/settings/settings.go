// Package settings reads the user's config.toml, and over it the project's .stagefs.toml.
//
// Only the daemon uses it, because only the daemon sees the real tree from every view. Load reads
// the files anew each time, so call it where a setting is needed and nowhere else: a broken file
// must not stand between people and their staged work.
//
// To add a key, add a field. If it can widen what a process reaches, add it to widening too.
package settings

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"stagefs/control"
	"stagefs/control/internal/profile"
)

// Settings are the keys of both files.
type Settings struct {
	// Check is the shell command that gates a commit which names none.
	Check             string `toml:"check"`
	AllowRemoteWrites bool   `toml:"allow_remote_writes"`
	// From makes each session of --new a branch session from this revision, unless Run or Agent has its own.
	From string `toml:"from"`
	// Scratch has gitignore patterns for the caches among ignored files. See ScratchPatterns.
	Scratch []string `toml:"scratch"`
	Run     Run      `toml:"run"`
	Start   Start    `toml:"start"`
	Agent   Agent    `toml:"agent"`
	History History  `toml:"history"`

	Profiles profile.Set `toml:"profile"`

	noDefaultScratch bool
}

// Run has the flags of run and shell.
type Run struct {
	New  bool   `toml:"new"`
	From string `toml:"from"`
	Keep bool   `toml:"keep"`
	// Confine is also set by Allow, as with the flags.
	Confine bool `toml:"confine"`
	// Allow holds absolute paths.
	Allow     []string `toml:"allow"`
	Hide      []string `toml:"hide"`
	NoNetwork bool     `toml:"no-network"`
	Env       []string `toml:"env"`
	Reach
}

// Start has the defaults of start.
type Start struct {
	// Command is a program and its arguments.
	Command []string `toml:"command"`
}

// Agent has the flags of agent.
type Agent struct {
	New     bool     `toml:"new"`
	From    string   `toml:"from"`
	Model   string   `toml:"model"`
	Command string   `toml:"command"`
	Env     []string `toml:"env"`
	// Allow holds absolute paths.
	Allow []string `toml:"allow"`
	Hide  []string `toml:"hide"`
	// NoDefaultHides shows the untracked secrets and logs that an agent is otherwise kept from.
	NoDefaultHides bool     `toml:"no-default-hides"`
	NoNetwork      bool     `toml:"no-network"`
	Answer         bool     `toml:"answer"`
	Only           []string `toml:"only"`
	Check          string   `toml:"check"`
	Commit         bool     `toml:"commit"`
	Attach         []string `toml:"attach"`
	Skill          []string `toml:"skill"`
	Timeout        Duration `toml:"timeout"`
	CheckTimeout   Duration `toml:"check-timeout"`
	Reach
}

// Duration is a time with a unit, as in "10m". It is not a TextUnmarshaler, because the library
// cannot say where one of those was given a number.
type Duration string

// Value returns the time, or zero if it is not set.
func (d Duration) Value() time.Duration {
	value, _ := time.ParseDuration(string(d)) // file.decode has checked it
	return value
}

// Load returns the settings of the real tree at root, for the user whose environment is env.
func Load(root string, env []string) (Settings, error) {
	userFile, err := readUserFile(env)
	if err != nil {
		return Settings{}, err
	}
	projectFile, err := readProjectFile(root)
	if err != nil {
		return Settings{}, err
	}
	var user, project, merged Settings
	// A decode sets only the keys that are in the file.
	if err := cmp.Or(
		userFile.decode(&user), projectFile.decode(&project), userFile.decode(&merged), projectFile.decode(&merged),
	); err != nil {
		return Settings{}, err
	}
	if key := widening(user, project, merged); key != "" {
		return Settings{}, control.NewError(control.Invalid,
			fmt.Sprintf("%s: %s would widen what a process may reach, which a project's file cannot do", projectFile.name(), key),
			"Remove the key. To have it, use the flag, or put it in your own ~/.config/stagefs/config.toml.")
	}
	merged.Run.noteSource(user.Run.Reach)
	merged.Agent.noteSource(user.Agent.Reach)
	merged.addScratch(user.Scratch, project.Scratch)
	merged.Run.Hide = slices.Concat(user.Run.Hide, project.Run.Hide)
	merged.Agent.Hide = slices.Concat(user.Agent.Hide, project.Agent.Hide)
	merged.Run.Confine = merged.Run.Confine || len(user.Run.Allow) > 0
	for key, paths := range map[string]*[]string{
		"run.allow": &merged.Run.Allow, "agent.allow": &merged.Agent.Allow, "run.also": &merged.Run.Also, "agent.also": &merged.Agent.Also,
	} {
		if *paths, err = userFile.absolute(key, *paths, env); err != nil {
			return Settings{}, err
		}
	}
	return merged, nil
}

// widening returns the first key with which the project's file asks for more than the user's gives.
func widening(user, project, merged Settings) string {
	unhides := func(pattern string) bool { return strings.HasPrefix(pattern, "!") }
	for _, rule := range []struct {
		key    string
		widens bool
	}{
		{"allow_remote_writes", project.AllowRemoteWrites},
		{"a profile", len(project.Profiles) > 0},
		{"run.env", len(project.Run.Env) > 0},
		{"run.allow", len(project.Run.Allow) > 0},
		{"run.confine = false", user.Run.Confine && !merged.Run.Confine},
		{"run.no-network = false", user.Run.NoNetwork && !merged.Run.NoNetwork},
		{"a ! pattern in run.hide", slices.ContainsFunc(project.Run.Hide, unhides)},
		{"start.command", len(project.Start.Command) > 0},
		{"agent.allow", len(project.Agent.Allow) > 0},
		{"agent.env", len(project.Agent.Env) > 0},
		{"agent.command", project.Agent.Command != ""},
		{"agent.commit", project.Agent.Commit},
		{"agent.attach", len(project.Agent.Attach) > 0},
		{"agent.skill", len(project.Agent.Skill) > 0},
		{"agent.no-default-hides", project.Agent.NoDefaultHides},
		{"agent.no-network = false", user.Agent.NoNetwork && !merged.Agent.NoNetwork},
		{"agent.answer = false", user.Agent.Answer && !merged.Agent.Answer},
		{"agent.only", len(user.Agent.Only) > 0 && !slices.Equal(user.Agent.Only, merged.Agent.Only)},
		{"a ! pattern in agent.hide", slices.ContainsFunc(project.Agent.Hide, unhides)},
	} {
		if rule.widens {
			return rule.key
		}
	}
	return cmp.Or(
		widerReach("run", user.Run.Reach, project.Run.Reach, merged.Run.Reach, user.Run.NoNetwork),
		widerReach("agent", user.Agent.Reach, project.Agent.Reach, merged.Agent.Reach, user.Agent.NoNetwork))
}

// absolute expands a leading ~, which no shell has done in a file.
func (f file) absolute(key string, paths, env []string) ([]string, error) {
	var expanded []string
	for _, path := range paths {
		if path == "~" || strings.HasPrefix(path, "~/") {
			if home := profile.Env(env).Get("HOME"); home != "" {
				path = home + path[1:]
			}
		}
		if !filepath.IsAbs(path) {
			return nil, f.refuse(0, fmt.Sprintf("%s holds %q, which is neither absolute nor starts with ~/", key, path))
		}
		expanded = append(expanded, filepath.Clean(path))
	}
	return expanded, nil
}
