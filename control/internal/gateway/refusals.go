package gateway

import (
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"stagefs/control"
	"stagefs/control/hint"
	"stagefs/control/internal/hosts"
)

const (
	// maxRefusals is how many destinations are counted one by one, and maxDescribed how many get a sentence.
	maxRefusals  = 200
	maxDescribed = 10

	reasonNotListed = "not_listed"
	reasonPrivate   = "private_address"
)

// refusalError is a request that the rules do not allow.
type refusalError struct{ control.Refusal }

func notListed(to hosts.Rule) refusalError {
	return refusalError{control.Refusal{Host: to.Host, Port: to.Port, Reason: reasonNotListed, Allow: to.String()}}
}

func privateAddress(to hosts.Rule, address netip.Addr) refusalError {
	allow := hosts.Rule{Host: address.WithZone("").String(), Port: to.Port}
	return refusalError{control.Refusal{Host: to.Host, Port: to.Port, Reason: reasonPrivate, Allow: allow.String()}}
}

func (e refusalError) Error() string {
	text := "the run's network refused " + hosts.Rule{Host: e.Host, Port: e.Port}.String()
	if e.Count > 1 {
		text += fmt.Sprintf(" %d times", e.Count)
	}
	if e.Reason == reasonPrivate {
		text += ", which leads to a private address"
	}
	return text
}

// refusals counts what was refused.
type refusals struct {
	mu       sync.Mutex // guards what follows
	list     []control.Refusal
	unlisted int
}

// count returns the refusal with its count so far.
func (r *refusals) count(refusal control.Refusal) control.Refusal {
	r.mu.Lock()
	defer r.mu.Unlock()
	at := slices.IndexFunc(r.list, func(earlier control.Refusal) bool {
		earlier.Count = 0
		return earlier == refusal
	})
	switch refusal.Count = 1; {
	case at >= 0:
		r.list[at].Count++
		return r.list[at]
	case len(r.list) < maxRefusals:
		r.list = append(r.list, refusal)
	default:
		r.unlisted++
	}
	return refusal
}

func (r *refusals) all() (list []control.Refusal, unlisted int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.list), r.unlisted
}

// describe gives the sentences of a run's report.
func describe(list []control.Refusal, more int) (notes []string) {
	for i, refusal := range list {
		if i >= maxDescribed {
			more += refusal.Count
			continue
		}
		notes = append(notes, fmt.Sprintf("%v; --net %s allows it", refusalError{refusal}, hint.Word(refusal.Allow)))
	}
	if more > 0 {
		notes = append(notes, fmt.Sprintf("refused requests to other hosts: %d", more))
	}
	return notes
}

// describeLocalhost explains a listed localhost:PORT. A client would connect to the run's own
// loopback, and so fail with no refusal to report.
func describeLocalhost(rules hosts.List) (notes []string) {
	for _, rule := range rules {
		address := hosts.Rule{Host: loopback.String(), Port: rule.Port}
		if rule.Host == "localhost" && !rules.Covers(address) {
			notes = append(notes, fmt.Sprintf("%v is the run's own; --net %v reaches yours", rule, address))
		}
	}
	return notes
}
