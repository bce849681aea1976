package overlaystore

import (
	"context"
	"errors"
)

// WithThrowaway lends use an empty session that nobody else can name, and then removes it.
func (s *Store) WithThrowaway(ctx context.Context, use func(*Session) error) error {
	session, err := s.create(sessionRecord{Throwaway: true}, nil)
	if err != nil {
		return err
	}
	err = use(session)
	if removal := session.operate(context.WithoutCancel(ctx), func() error { return s.destroy(session) }); removal != nil {
		return errors.Join(err, removal)
	}
	return err
}

// Throwaway is WithThrowaway for a caller that says when it has done. What remove leaves goes at the next start.
func (s *Store) Throwaway() (session *Session, remove func(), err error) {
	if session, err = s.create(sessionRecord{Throwaway: true}, nil); err != nil {
		return nil, nil, err
	}
	return session, func() { _ = session.operate(context.Background(), func() error { return s.destroy(session) }) }, nil
}
