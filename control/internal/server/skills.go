package server

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/creachadair/jrpc2"

	"stagefs/control"
)

const (
	// skillsPatience is short because a host that has no skills may not answer at all.
	skillsPatience = 5 * time.Second
	maxHostSkills  = 100
)

// hostSkills are those that one connection's client supplies.
type hostSkills struct {
	// offers rises each time the client says that it may have new ones.
	offers atomic.Uint64

	mu       sync.Mutex // guards what follows, also while the client is asked
	fetched  uint64     // what offers was then
	skills   []control.Skill
	problems []string
}

func (c *conn) updateSkills(context.Context, control.None) (control.None, error) {
	c.skills.offers.Add(1)
	return control.None{}, nil
}

// Skills asks the client, unless its skills have not changed since it was last asked.
func (h turnHost) Skills(ctx context.Context) (skills []control.Skill, problems []string) {
	known := &h.skills
	known.mu.Lock()
	defer known.mu.Unlock()
	if offers := known.offers.Load(); offers != known.fetched {
		if known.skills, known.problems = h.fetchSkills(ctx); ctx.Err() == nil {
			known.fetched = offers
		}
	}
	return known.skills, known.problems
}

func (c *conn) fetchSkills(ctx context.Context) (skills []control.Skill, problems []string) {
	list, err := askForSkills[control.SkillList](ctx, c, "skills.list", control.None{})
	if reply, ok := errors.AsType[*jrpc2.Error](err); ok && reply.Code == jrpc2.MethodNotFound {
		return nil, nil
	} else if err != nil {
		return nil, []string{fmt.Sprintf("the host's skills are left out: %.500v", err)}
	}
	if len(list.Skills) > maxHostSkills {
		list.Skills, problems = list.Skills[:maxHostSkills], []string{fmt.Sprintf("only the host's first %d skills are used", maxHostSkills)}
	}
	room := control.MaxSkillBytes
	for _, listed := range list.Skills {
		skill, err := askForSkills[control.Skill](ctx, c, "skills.fetch", listed)
		if errors.Is(err, errSilentHost) || ctx.Err() != nil {
			return skills, append(problems, fmt.Sprintf("the host's skills from %.200q on are left out: %v", listed.Name, err))
		}
		if err == nil && len(skill.Content) > room {
			err = errors.New("skills are limited to 200 KB in all")
		}
		if err != nil {
			problems = append(problems, fmt.Sprintf("the host's skill %.200q is left out: %.500v", listed.Name, err))
			continue
		}
		skills, room = append(skills, control.Skill{Name: listed.Name, Content: skill.Content}), room-len(skill.Content)
	}
	return skills, problems
}

var errSilentHost = fmt.Errorf("it did not answer within %v", skillsPatience)

func askForSkills[Result, Params any](ctx context.Context, c *conn, method string, params Params) (Result, error) {
	ctx, cancel := context.WithTimeout(ctx, skillsPatience)
	defer cancel()
	result, err := callHost[Result](ctx, c, method, params)
	if errors.Is(err, context.DeadlineExceeded) {
		err = errSilentHost
	}
	return result, err
}
