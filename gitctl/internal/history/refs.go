package history

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	"stagefs/gitctl/internal/inview"
	"stagefs/gitctl/internal/repo"
)

// Branch is a local branch, or what is known of a remote's.
type Branch struct {
	// Name starts with the remote's name for a remote branch.
	Name, Commit, Upstream string
	Remote, Current        bool
}

// Branches lists the local branches, then the remote ones, each sorted by name.
func Branches(ctx context.Context, r *inview.Repository) ([]Branch, error) {
	s, err := open(ctx, r)
	if err != nil {
		return nil, err
	}
	defer s.close()
	head, err := s.Reference(plumbing.HEAD)
	if err != nil {
		return nil, err
	}
	refs, err := s.refs()
	var branches []Branch
	for _, ref := range refs {
		if name, ok := strings.CutPrefix(ref.Name().String(), repo.BranchPrefix); ok {
			branches = append(branches, Branch{Name: name, Commit: ref.Hash().String(), Upstream: s.upstream(name), Current: head.Target() == ref.Name()})
		} else if name, ok := strings.CutPrefix(ref.Name().String(), "refs/remotes/"); ok {
			branches = append(branches, Branch{Name: name, Commit: ref.Hash().String(), Remote: true})
		}
	}
	return branches, err
}

func (s *store) upstream(branch string) string {
	remote, ref := s.config.Get("branch."+branch+".remote"), s.config.Get("branch."+branch+".merge")
	if remote != "." {
		ref, _ = s.config.Refspecs(remote).Destination(ref)
	}
	return strings.TrimPrefix(strings.TrimPrefix(ref, repo.BranchPrefix), "refs/remotes/")
}

// Tag is a tag. Target is the object that it leads to in the end. Tagger is nil for a plain one.
type Tag struct {
	Name, Target, Message string
	Tagger                *Signature
}

// Tags lists the tags, sorted by name.
func Tags(ctx context.Context, r *inview.Repository) ([]Tag, error) {
	s, err := open(ctx, r)
	if err != nil {
		return nil, err
	}
	defer s.close()
	refs, err := s.refs()
	var tags []Tag
	for _, ref := range refs {
		if name, ok := strings.CutPrefix(ref.Name().String(), "refs/tags/"); ok && err == nil {
			var tag Tag
			tag, err = s.tag(ctx, name, ref.Hash())
			tags = append(tags, tag)
		}
	}
	return tags, err
}

func (s *store) tag(ctx context.Context, name string, id plumbing.Hash) (Tag, error) {
	tag := Tag{Name: name}
	for ctx.Err() == nil {
		encoded, err := s.EncodedObject(plumbing.AnyObject, id)
		if tag.Target = id.String(); err != nil || encoded.Type() != plumbing.TagObject {
			return tag, err
		}
		annotation, err := object.DecodeTag(s, encoded)
		if err != nil {
			return tag, err
		}
		if tag.Tagger == nil {
			tag.Message, tag.Tagger = annotation.Message, new(signature(annotation.Tagger))
		}
		id = annotation.Target
	}
	return tag, ctx.Err()
}

// refs lists the refs that are not symbolic, sorted by name.
func (s *store) refs() ([]*plumbing.Reference, error) {
	all, err := s.IterReferences()
	if err != nil {
		return nil, fmt.Errorf("cannot read the refs: %w", err)
	}
	var refs []*plumbing.Reference
	err = all.ForEach(func(ref *plumbing.Reference) error {
		if ref.Type() == plumbing.HashReference && !ref.Hash().IsZero() {
			refs = append(refs, ref)
		}
		return nil
	})
	slices.SortFunc(refs, func(a, b *plumbing.Reference) int { return strings.Compare(a.Name().String(), b.Name().String()) })
	return refs, err
}
