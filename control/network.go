package control

import (
	"bytes"
	"context"
	"fmt"
	"strconv"
	"strings"
)

// PortMapping publishes a port of a run on the owner's loopback. It is written "[OUTSIDE:]INSIDE".
type PortMapping struct {
	// Outside is zero for the number of Inside if that is free, and otherwise for any.
	Outside, Inside uint16
}

func (m PortMapping) String() string {
	if m.Outside == 0 {
		return strconv.Itoa(int(m.Inside))
	}
	return fmt.Sprintf("%d:%d", m.Outside, m.Inside)
}

// MarshalText implements encoding.TextMarshaler.
func (m PortMapping) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *PortMapping) UnmarshalText(text []byte) error {
	*m = PortMapping{}
	for _, part := range strings.SplitN(string(text), ":", 2) {
		number, err := strconv.ParseUint(part, 10, 16)
		if err != nil || number == 0 {
			return fmt.Errorf("the port %.40q is not [OUTSIDE:]INSIDE, with numbers from 1 to 65535", text)
		}
		m.Outside, m.Inside = m.Inside, uint16(number)
	}
	return nil
}

// UnmarshalJSON also takes a bare number.
func (m *PortMapping) UnmarshalJSON(data []byte) error {
	return m.UnmarshalText(bytes.Trim(data, `"`))
}

// Network says what a run's own network lets through, and what it has refused.
type Network struct {
	// Label is the start of the run's command line.
	Label string              `json:"label"`
	Hosts List[string]        `json:"hosts"`
	Ports List[PublishedPort] `json:"ports"`
	// Refusals are in the order of their first time. Unlisted counts those that found the list full.
	Refusals List[Refusal] `json:"refusals"`
	Unlisted int           `json:"unlisted_refusals"`
	// Notes sum up the refusals in sentences, with the flags that would allow them.
	Notes List[string] `json:"notes"`
}

// PublishedPort is where the owner reaches a port of a run. It is also an event.
type PublishedPort struct {
	Inside uint16 `json:"inside"`
	// Address is as in "127.0.0.1:3000".
	Address string `json:"address"`
}

func (p PublishedPort) String() string {
	return fmt.Sprintf("port %d of the run is at http://%s", p.Inside, p.Address)
}

// Refusal counts the times that the proxy has refused one destination. Each time, it is also an event.
type Refusal struct {
	Host string `json:"host"`
	Port uint16 `json:"port"`
	// Reason is "not_listed", or "private_address" for a listed name that leads to an unlisted one.
	Reason string `json:"reason"`
	// Allow is the value of --net that would let it through.
	Allow string `json:"allow"`
	Count int    `json:"count"`
}

// EventType implements EventBody.
func (PublishedPort) EventType() string { return "net.published" }

// EventType implements EventBody.
func (Refusal) EventType() string { return "net.refused" }

// Networks are those of a session's live runs.
type Networks struct {
	Session  string        `json:"session"`
	Networks List[Network] `json:"networks"`
}

// Networks calls net.status.
func (c *Client) Networks(ctx context.Context, params SessionParams) (Networks, error) {
	return call[Networks](ctx, c, "net.status", params)
}

// AllowHostsParams are the parameters of net.allow. Hosts are written as in Reach.Net.
type AllowHostsParams struct {
	Session string   `json:"session,omitempty"`
	Hosts   []string `json:"hosts"`
}

// AllowHosts calls net.allow, and returns the networks that it widened.
func (c *Client) AllowHosts(ctx context.Context, params AllowHostsParams) (Networks, error) {
	return call[Networks](ctx, c, "net.allow", params)
}
