package gateway

import (
	"fmt"
	"testing"

	"stagefs/control/internal/hosts"
)

func TestRefusalsAreAllCountedAndTheFirstDescribed(t *testing.T) {
	var counted refusals
	const destinations = 300
	for i := range 2 * destinations {
		counted.count(notListed(hosts.Rule{Host: fmt.Sprintf("2001:db8::%d", i%destinations), Port: 443}).Refusal)
	}
	list, unlisted := counted.all()
	if len(list) != 200 || unlisted != 200 {
		t.Errorf("%d are listed, and %d requests are not", len(list), unlisted)
	}
	notes := describe(list, unlisted)
	if len(notes) != 11 || notes[10] != "refused requests to other hosts: 580" ||
		notes[1] != `the run's network refused [2001:db8::1]:443 2 times; --net '[2001:db8::1]:443' allows it` {
		t.Errorf("got %q", notes)
	}
}
