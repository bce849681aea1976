package server

import (
	"context"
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
func (s *Server) scratchRule() func(path string, isDir bool) bool {
	loaded, err := s.loadSettings(os.Environ())
	if err != nil {
		loaded = settings.Settings{}
	}
	rule, _ := gitctl.PatternRule(loaded.ScratchPatterns()) // Load has checked them
	return rule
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
		AgentNew: loaded.Agent.New,
	}, err
}
