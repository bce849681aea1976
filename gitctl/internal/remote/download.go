package remote

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/inview"
)

// download brings objects, with all that they lead to, into a repository. With a depth it stops
// that many commits back. It returns the commits whose parents the remote has left out.
func (c *connection) download(ctx context.Context, r *inview.Repository, wants []string, depth int) (edge []string, err error) {
	request := packp.NewUploadPackRequest()
	// No thin pack: a partial clone may lack the bases of its deltas.
	request.Capabilities = c.agree(capability.Sideband64k, capability.OFSDelta, capability.IncludeTag, capability.NoProgress, capability.Shallow)
	request.Wants, request.Depth = hashes(wants), packp.DepthCommits(depth)
	shallow, err := r.CommonDir.Read("shallow")
	if err != nil {
		return nil, err
	}
	request.Shallows = hashes(strings.Fields(shallow))
	if err := request.Validate(); err != nil {
		return nil, fmt.Errorf("the remote cannot serve a shallow repository: %w", err)
	}
	if request.Haves, err = haves(ctx, r); err != nil {
		return nil, err
	}
	body, err := c.link.exchange(ctx, func(w io.Writer) error {
		if err := request.UploadRequest.Encode(w); err != nil {
			return err
		}
		if err := request.UploadHaves.Encode(w, false); err != nil {
			return err
		}
		_, err := io.WriteString(w, "0009done\n")
		return err
	})
	if err != nil {
		return nil, err
	}
	response := packp.NewUploadPackResponse(request)
	if err := response.Decode(io.NopCloser(body)); err != nil {
		return nil, fmt.Errorf("cannot read the remote's answer: %w", err)
	}
	pack := c.demultiplex(response, io.Discard)
	const emptyPack = "PACK\x00\x00\x00\x02\x00\x00\x00\x00"
	if header, err := pack.Peek(len(emptyPack)); err != nil {
		return nil, fmt.Errorf("the remote sent no objects: %w", err)
	} else if string(header) != emptyPack {
		_, err := r.Git().Feed(ctx, func(w io.Writer) error {
			_, err := pack.WriteTo(w)
			return err
		}, "index-pack", "--stdin", "--fix-thin")
		if err != nil {
			return nil, fmt.Errorf("the download failed, and no ref was changed: %w", err)
		}
	}
	for _, id := range slices.Concat(response.Shallows, c.Shallows) {
		edge = append(edge, id.String())
	}
	return edge, nil
}

// haves returns the commits to offer as common ground. There is only one round of that, so it names
// the tip of every ref, and the latest commits for a remote that has dropped those tips.
func haves(ctx context.Context, r *inview.Repository) ([]plumbing.Hash, error) {
	tips, err := r.Git().Output(ctx, "", "rev-list", "--all", "--no-walk")
	if err != nil || tips == "" {
		return nil, err
	}
	recent, err := r.Git().Output(ctx, "", "rev-list", "--all", "--max-count=256")
	ids := strings.Fields(tips)
	const maxTips = 10_000
	return hashes(append(ids[:min(len(ids), maxTips)], strings.Fields(recent)...)), err
}

// checkComplete makes sure that no ref will lead to a missing object.
func checkComplete(ctx context.Context, r *inview.Repository, ids []string) error {
	err := r.Git().Run(ctx, gitcmd.Join(ids, "\n"), "rev-list", "--objects", "--quiet", "--missing=allow-promisor", "--stdin", "--not", "--all")
	if err != nil {
		return fmt.Errorf("the remote left out objects, as a shallow one does, so no ref was changed: %w", err)
	}
	return nil
}

// present returns those of the objects that the repository has, and the targets of such tags.
func present(ctx context.Context, r *inview.Repository, ids []string) (map[string]bool, error) {
	found := map[string]bool{}
	if len(ids) == 0 {
		return found, nil
	}
	// Unlike cat-file, this does not try to download what a partial clone lacks.
	out, err := r.Git().Output(ctx, gitcmd.Join(ids, "\n"),
		"rev-list", "--no-walk", "--objects", "--no-object-names", "--filter=tree:0", "--missing=allow-any", "--ignore-missing", "--stdin")
	for _, id := range gitcmd.Split(out, "\n") {
		found[id] = true
	}
	return found, err
}

// tags returns the remote's tags by their full names, sorted.
func (c *connection) tags() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.References)), func(name string) bool { return !strings.HasPrefix(name, "refs/tags/") })
}

func hashes(ids []string) []plumbing.Hash {
	converted := make([]plumbing.Hash, len(ids))
	for i, id := range ids {
		converted[i] = plumbing.NewHash(id)
	}
	return converted
}
