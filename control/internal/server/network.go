package server

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"stagefs/control"
	"stagefs/control/hint"
	"stagefs/control/internal/gateway"
	"stagefs/control/internal/profile"
)

func networkMethods() []method {
	return []method{
		handle("net.status", (*conn).networkStatus).readOnly(),
		handle("net.allow", (*conn).allowHosts),
	}
}

// gateways are those of the live runs.
type gateways struct {
	mu        sync.Mutex // guards bySession
	bySession map[string][]*gateway.Gateway
}

func (all *gateways) add(session string, g *gateway.Gateway) (remove func()) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.bySession == nil {
		all.bySession = map[string][]*gateway.Gateway{}
	}
	all.bySession[session] = append(all.bySession[session], g)
	return func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		all.bySession[session] = slices.DeleteFunc(all.bySession[session], func(other *gateway.Gateway) bool { return other == g })
		if len(all.bySession[session]) == 0 {
			delete(all.bySession, session)
		}
	}
}

func (all *gateways) of(session string) []*gateway.Gateway {
	all.mu.Lock()
	defer all.mu.Unlock()
	return slices.Clone(all.bySession[session])
}

// enforce does the daemon's part of a policy: the roots and the home, the hiding in them, and the
// gateway, all of which it adds to the policy. session is the one that hears of the network.
func (s *Server) enforce(ctx context.Context, r *run, session, label string, bounds *control.Policy) (err error) {
	if err := s.addRoots(ctx, r.lease.Session, bounds.Also, profile.Env(plainPaths(bounds.Env)).Get("HOME")); err != nil {
		return err
	}
	bounds.Roots = r.stagedRoots()
	if err := s.hide(ctx, r, *bounds); err != nil {
		return err
	}
	if err := s.enterHome(ctx, r, bounds); err != nil || bounds.Network == nil || !bounds.Network.NeedsGateway() {
		return err
	}
	if err := s.workspace.MakeRuntimeDir(); err != nil {
		return err
	}
	bounds.Network.Gateway = control.Path(filepath.Join(s.workspace.RuntimeDir(), fmt.Sprintf("net-%d.sock", s.runNumber.Add(1))))
	r.gateway, err = gateway.Open(gateway.Config{
		Policy: *bounds.Network, Label: label, Env: plainPaths(bounds.Env),
		Hint: func(host string) string {
			return hint.Reader{Session: session}.Command(fmt.Sprintf("stagefs net allow %q", host))
		},
		Refused: func(refusal control.Refusal) {
			s.activity.NoteRefusal(session, refusal)
			s.events.Publish(session, refusal)
		},
	})
	if err != nil {
		return err
	}
	unlist := s.gateways.add(session, r.gateway)
	r.closeGateway = sync.OnceFunc(func() {
		unlist()
		s.observers.tell()
		r.gateway.Close()
	})
	bounds.Env = slices.Concat(bounds.Env, r.gateway.Variables())
	for _, port := range r.gateway.Report().Ports {
		s.events.Publish(session, port)
	}
	return nil
}

// traffic is nil for a run without a gateway.
func (r *run) traffic() *control.Network {
	if r.gateway == nil {
		return nil
	}
	return new(r.gateway.Report())
}

// stopNetwork waits, with keep, for the last process or for the unmount.
func (r *run) stopNetwork(keep bool) {
	switch {
	case r.gateway == nil:
	case keep:
		go func() {
			r.gateway.Wait()
			r.closeGateway()
		}()
		go func() {
			<-r.lease.Gone()
			r.closeGateway()
		}()
	default:
		r.closeGateway()
	}
}

func (c *conn) networkStatus(_ context.Context, params control.SessionParams) (control.Networks, error) {
	name, err := c.sessionName(params.Session)
	return control.Networks{Session: name, Networks: convert(c.gateways.of(name), (*gateway.Gateway).Report)}, err
}

func (c *conn) allowHosts(_ context.Context, params control.AllowHostsParams) (widened control.Networks, err error) {
	if widened.Session, err = c.sessionName(params.Session); err != nil {
		return widened, err
	}
	if len(params.Hosts) == 0 {
		return widened, invalidf("hosts needs at least one, such as example.com:443")
	}
	for _, g := range c.gateways.of(widened.Session) {
		if !g.HasProxy() {
			continue
		}
		if err := g.Allow(params.Hosts); err != nil {
			return widened, err
		}
		widened.Networks = append(widened.Networks, g.Report())
	}
	if len(widened.Networks) == 0 {
		return widened, control.NewError(control.NotFound, fmt.Sprintf("session %s has no live run with a limited network", widened.Session),
			"Name the run's session with -s. For a later run, give the host to --net.")
	}
	return widened, nil
}
