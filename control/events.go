package control

import (
	"context"
	"encoding/json"
	"net"
	"time"

	"github.com/creachadair/jrpc2"

	"stagefs/control/internal/unixsocket"
)

// EventHeader is what every event has. The fields of its body travel next to these.
type EventHeader struct {
	Type    string `json:"type"`
	Session string `json:"session"`
	// Revision rises from one event to the next, and means nothing across epochs.
	Revision uint64 `json:"revision"`
	// Epoch names one run of the daemon.
	Epoch string    `json:"epoch"`
	Time  time.Time `json:"time"`
}

// EventBody is what is particular to one type of event.
type EventBody interface{ EventType() string }

// Event is an event as a subscriber gets it.
type Event struct {
	EventHeader
	// JSON is the whole event.
	JSON json.RawMessage
}

// Decode fills in the body that Type names.
func (e Event) Decode(body EventBody) error { return json.Unmarshal(e.JSON, body) }

// FilesChanged names paths of the view that changed in one way, for one cause.
type FilesChanged struct {
	Paths List[Path] `json:"paths"`
	// Kind is "created", "modified" or "deleted". A rename is a deletion and a creation.
	Kind string `json:"kind"`
	// Source is "mount", "api" or "real_tree".
	Source string `json:"source"`
	// Truncated says that too much changed to name it all.
	Truncated  bool        `json:"truncated"`
	OtherRoots *OtherRoots `json:"other_roots,omitempty"`
}

// GitChanged is the new state of the repository at the top of the view.
type GitChanged struct {
	// Head is a commit ID; empty before the first commit.
	Head   string `json:"head"`
	Branch Path   `json:"branch"`
	Dirty  bool   `json:"dirty"`
	Ahead  int    `json:"ahead"`
	Behind int    `json:"behind"`
}

// SessionPending sums up the changes that session.status would list.
type SessionPending struct {
	Count int   `json:"count"`
	Bytes int64 `json:"bytes"`
}

// SessionCommitted is a commit to the real tree.
type SessionCommitted struct {
	Paths      List[Path]  `json:"paths"`
	Truncated  bool        `json:"truncated"`
	OtherRoots *OtherRoots `json:"other_roots,omitempty"`
}

// SessionDiscarded is a discard.
type SessionDiscarded SessionCommitted

// EventsMissed stands in for events that a subscriber was too slow to read.
type EventsMissed struct {
	Count int `json:"count"`
}

// EventType implements EventBody.
func (FilesChanged) EventType() string { return "fs.changed" }

// EventType implements EventBody.
func (GitChanged) EventType() string { return "git.changed" }

// EventType implements EventBody.
func (SessionPending) EventType() string { return "session.pending" }

// EventType implements EventBody.
func (SessionCommitted) EventType() string { return "session.commit" }

// EventType implements EventBody.
func (SessionDiscarded) EventType() string { return "session.discard" }

// EventType implements EventBody.
func (EventsMissed) EventType() string { return "events.missed" }

// SubscribeParams are the parameters of events.subscribe.
type SubscribeParams struct {
	Session string `json:"session,omitempty"`
	// Types selects events; nil is all of them.
	Types []string `json:"types,omitzero"`
}

// Subscribed is the result of events.subscribe. Every event to come has a higher Revision.
type Subscribed struct {
	Session  string `json:"session"`
	Revision uint64 `json:"revision"`
	Epoch    string `json:"epoch"`
}

// Subscription is a stream of events. One goroutine may read it.
type Subscription struct {
	Subscribed
	ctx     context.Context
	conn    net.Conn
	decoder *json.Decoder
	release func() bool
	// early holds the events that overtook the reply.
	early []json.RawMessage
}

type streamMessage struct {
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
	Result *Subscribed     `json:"result"`
	Error  *jrpc2.Error    `json:"error"`
}

// Subscribe calls events.subscribe, and lasts until ctx ends or it is closed. It has a connection of
// its own, so events keep their order and a slow reader holds up no call; UseSession does not apply.
func (c *Client) Subscribe(ctx context.Context, params SubscribeParams) (*Subscription, error) {
	conn, err := unixsocket.Dial(ctx, c.socket)
	if err != nil {
		return nil, err
	}
	s := &Subscription{ctx: ctx, conn: conn, decoder: json.NewDecoder(conn)}
	s.release = context.AfterFunc(ctx, func() { conn.Close() })
	err = json.NewEncoder(conn).Encode(struct {
		Version string          `json:"jsonrpc"`
		ID      int             `json:"id"`
		Method  string          `json:"method"`
		Params  SubscribeParams `json:"params"`
	}{jrpc2.Version, 1, "events.subscribe", params})
	for err == nil {
		var message streamMessage
		switch err = s.decoder.Decode(&message); {
		case message.Result != nil:
			s.Subscribed = *message.Result
			return s, nil
		case message.Error != nil:
			err = message.Error
		case message.Method == "event":
			s.early = append(s.early, message.Params)
		}
	}
	s.Close()
	return nil, callError(ctx, err)
}

// Next waits for an event. It gives ErrDisconnected when the daemon has gone.
func (s *Subscription) Next() (Event, error) {
	var message streamMessage
	if len(s.early) > 0 {
		message.Method, message.Params, s.early = "event", s.early[0], s.early[1:]
	}
	for message.Method != "event" {
		if err := s.decoder.Decode(&message); err != nil {
			return Event{}, callError(s.ctx, err)
		}
	}
	event := Event{JSON: message.Params}
	err := json.Unmarshal(event.JSON, &event.EventHeader)
	return event, err
}

// Close ends the subscription.
func (s *Subscription) Close() error {
	s.release()
	return s.conn.Close()
}
