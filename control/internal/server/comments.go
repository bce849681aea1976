package server

import (
	"context"
	"encoding/json"

	"stagefs/control"
)

func commentMethods() []method {
	return []method{
		handle("comments.add", (*conn).addComment),
		handle("comments.list", (*conn).listComments).alsoInRuns().readOnly().bulky().
			asTool("comments", "all", "List the reviewer's open comments, each with its id, the lines where it is now, and the code that it was made on."),
		handle("comments.resolve", (*conn).resolveComments).alsoInRuns().
			asTool("resolve_comments", "ids!", "Mark review comments as dealt with."),
		handle("marks.get", (*conn).marks).readOnly().bulky(),
		handle("marks.set", (*conn).setMarks).unaudited(),
	}
}

func (c *conn) addComment(ctx context.Context, params control.CommentParams) (control.Comment, error) {
	paths, err := c.sessionPaths(params.Session, []control.Path{params.Path})
	if err != nil {
		return control.Comment{}, err
	}
	session, err := c.session(params.Session)
	if err != nil {
		return control.Comment{}, err
	}
	comment, err := c.comments.Add(ctx, session, paths[0], params)
	if err == nil {
		c.events.Publish(session.Name(), control.CommentsChanged{})
	}
	return comment, err
}

func (c *conn) listComments(ctx context.Context, params control.CommentsParams) (control.Comments, error) {
	session, err := c.sessionToRead(params.Session)
	if session == nil {
		return control.Comments{}, err
	}
	listed, err := c.comments.List(ctx, session, params.All, c.restricted())
	return control.Comments{Comments: listed}, err
}

func (c *conn) resolveComments(ctx context.Context, params control.ResolveParams) (control.ResolveResult, error) {
	session, err := c.session(params.Session)
	if err != nil {
		return control.ResolveResult{}, err
	}
	open, err := c.comments.Resolve(ctx, session, params, c.restricted())
	if err == nil {
		c.events.Publish(session.Name(), control.CommentsChanged{})
	}
	return control.ResolveResult{Open: open}, err
}

// marksName is that of the session's annotation which holds them.
const marksName = "marks"

func (c *conn) marks(_ context.Context, params control.SessionParams) (marks control.Marks, err error) {
	session, err := c.sessionToRead(params.Session)
	if session == nil {
		return marks, err
	}
	annotations, err := session.Annotations()
	if encoded := annotations[marksName]; encoded != nil {
		err = json.Unmarshal(encoded, &marks)
	}
	return marks, err
}

func (c *conn) setMarks(_ context.Context, params control.SetMarksParams) (control.None, error) {
	session, err := c.session(params.Session)
	if err != nil {
		return control.None{}, err
	}
	return control.None{}, session.Annotate(func(annotations map[string][]byte) (err error) {
		annotations[marksName], err = json.Marshal(params.Marks)
		return err
	})
}
