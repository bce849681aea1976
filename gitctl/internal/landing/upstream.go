package landing

import (
	"context"
	"slices"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/intent"
	"stagefs/gitctl/internal/repo"
)

// upstreams returns the upstream settings of the session's new branches.
func (s *survey) upstreams(ctx context.Context) (settings []intent.Setting, err error) {
	created := slices.DeleteFunc(s.changedRefs(), func(name string) bool {
		return !strings.HasPrefix(name, repo.BranchPrefix) || s.base.refs[name] != "" || s.realRefs[name] != ""
	})
	if len(created) == 0 {
		return nil, nil
	}
	inView, err := repo.ReadConfig(ctx, s.view.dir)
	if gitcmd.ExitCode(err) > 0 {
		// A file that git cannot parse stays a guarded change.
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for _, name := range created {
		section := "branch." + strings.TrimPrefix(name, repo.BranchPrefix) + "."
		// A remote may also be given as a URL, and a URL can name a command to run.
		if remote := inView.Get(section + "remote"); remote != "." && s.config.Get("remote."+remote+".url") == "" {
			continue
		}
		for _, key := range []string{section + "remote", section + "merge", section + "rebase"} {
			if value := inView.Get(key); value != "" && s.config.Get(key) == "" {
				settings = append(settings, intent.Setting{Key: intent.Bytes(key), Value: intent.Bytes(value)})
			}
		}
	}
	return settings, nil
}
