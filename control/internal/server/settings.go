package server

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"stagefs/control"
	"stagefs/control/internal/settings"
	"stagefs/gitctl"
	"stagefs/overlaystore"
)

func settingsMethods() []method {
	return []method{handle("run.settings", (*conn).runSettings).readOnly()}
}

// loadSettings reads the settings files. env comes from conn.callerEnv.
func (s *Server) loadSettings(env []string) (settings.Settings, error) {
	return settings.Load(s.workspace.Root, env)
}

// scratchRule falls back on the defaults while a settings file is broken, so that status works then.
// Commit reports the file.
func (s *Server) scratchRule() (rule func(path string, isDir bool) bool, version string) {
	loaded, err := s.loadSettings(os.Environ())
	if err != nil {
		loaded = settings.Settings{}
	}
	patterns := loaded.ScratchPatterns()
	rule, _ = gitctl.PatternRule(patterns) // Load has checked them
	return rule, fmt.Sprintf("%q", patterns)
}

// retention reads the history settings. The user's file is found by the daemon's own environment.
func (s *Server) retention() (overlaystore.Retention, error) {
	loaded, err := s.loadSettings(os.Environ())
	history := loaded.History
	return overlaystore.Retention{MaxAge: history.MaxAge.Value(), MaxBytes: history.MaxSize.Value(), UndoAge: history.UndoAge.Value()}, err
}

func (c *conn) runSettings(_ context.Context, params control.RunSettingsParams) (control.RunSettings, error) {
	env, err := c.callerEnv(params.Env)
	if err != nil {
		return control.RunSettings{}, err
	}
	loaded, err := c.loadSettings(env)
	run := loaded.Run
	return control.RunSettings{
		New: run.New, Keep: run.Keep, Confine: run.Confine, Allow: wirePaths(run.Allow), Hide: run.Hide, NoNetwork: run.NoNetwork,
		AgentNew: loaded.Agent.New, From: cmp.Or(run.From, loaded.From), AgentFrom: cmp.Or(loaded.Agent.From, loaded.From),
	}, err
}
