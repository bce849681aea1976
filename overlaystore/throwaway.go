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
