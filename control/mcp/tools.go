package mcp

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"stagefs/control"
)

// tool is a method as a model sees it.
type tool struct {
	name, method, description string
	// params names those that the model may give; a required one ends in "!".
	params   string
	schema   func(*jsonschema.ForOptions) (*jsonschema.Schema, error)
	readOnly bool
	render   func(result json.RawMessage) (string, error)
}

func tools() []tool {
	return []tool{
		offer[control.ListParams]("fs_list", "fs.list", "path depth max_entries include_hidden",
			"List a directory, by default the top of the project, to a depth of 1.").reading(),
		offer[control.ReadParams]("fs_read", "fs.read", "path! offset max_bytes",
			"Read a file, with the hash that fs_patch expects. offset is in bytes. A binary file comes as base64.").
			reading().rendered(renderFile),
		offer[control.WriteParams]("fs_write", "fs.write", "path! content! encoding overwrite",
			"Create or replace a whole file, and its parent directories. encoding is utf8 (default) or base64."),
		offer[control.PatchParams]("fs_patch", "fs.patch", "path! content! expected_hash! encoding",
			"Replace a file's whole content, only if it still has the hash that fs_read gave. On stale_base, read it again."),
		offer[control.DeleteParams]("fs_delete", "fs.delete", "path! recursive", "Delete a file or a directory."),
		offer[control.MoveParams]("fs_move", "fs.move", "from! to! create_parents overwrite", "Move or rename a file or a directory."),
		offer[control.MkdirParams]("fs_mkdir", "fs.mkdir", "path! recursive", "Make a directory."),

		offer[control.ExecParams]("exec", "exec.run", "argv! cwd env stdin timeout_ms",
			`Run a program in the staged view, and wait for it. No shell reads argv: for one, use ["sh", "-c", "…"]. `+
				"What it leaves running is ended.").rendered(renderExec),

		offer[control.StatusParams]("status", "session.status", "all",
			"List the session's pending changes. all lists each file of an ignored directory.").reading(),
		offer[control.DiffParams]("diff", "session.diff", "paths ignored stat",
			"Show the pending changes as a patch, or with stat only their line counts.").reading().rendered(renderDiff),
		offer[control.CheckpointParams]("checkpoint", "session.checkpoint", "name",
			"Save the session's state, so that its owner can go back to it."),
		// With paths, a model could name what is guarded: git's hooks, and the settings that hold the check.
		offer[control.CommitParams]("commit", "session.commit", "dry_run expect",
			"Apply the pending changes to the real files, all or nothing. This is not a git commit. expect is a digest from status."),

		offer[control.GitReposParams]("git_repos", "git.repos", "repo depth", "Find the git repositories in the project.").reading(),
		offer[control.GitParams]("git_status", "git.status", "repo", "Give the branch, and git's status of each changed file.").reading(),
		offer[control.GitDiffParams]("git_diff", "git.diff", "repo staged from to paths context",
			"Compare what `git diff [--staged] [FROM [TO]]` does.").reading().rendered(renderGitDiff),
		offer[control.GitLogParams]("git_log", "git.log", "repo ref skip limit paths", "List commits, newest first.").reading(),
		offer[control.GitShowParams]("git_show", "git.show", "repo ref paths context path offset max_bytes",
			"Show a commit with its diff, or with path a file as that commit has it.").reading().rendered(renderGitShow),
		offer[control.GitParams]("git_branches", "git.branches", "repo", "List local and remote branches.").reading(),
		offer[control.GitParams]("git_tags", "git.tags", "repo", "List tags.").reading(),
		offer[control.GitCheckoutParams]("git_checkout", "git.checkout", "repo ref! create start_point detach",
			"Switch the view to a branch; with create to a new one, and with detach to any commit."),
		offer[control.GitCreateTagParams]("git_create_tag", "git.create_tag", "repo name! target message",
			"Make a tag, annotated if it has a message."),
		offer[control.GitDeleteBranchParams]("git_delete_branch", "git.delete_branch", "repo name! force",
			"Delete a local branch in the view; with force also one that is not merged."),
		offer[control.GitCloneParams]("git_clone", "git.clone", "url! repo! branch depth",
			"Clone a repository into the view. repo is the directory to make."),
		offer[control.GitFetchParams]("git_fetch", "git.fetch", "repo remote prune", "Fetch from a remote into the view."),
		offer[control.GitPullParams]("git_pull", "git.pull", "repo remote branch", "Fetch, and fast-forward the current branch in the view."),
		offer[control.GitPushParams]("git_push", "git.push", "repo remote ref set_upstream",
			"Push a branch or a tag. This is not staged and cannot be undone, so it is refused unless the owner's settings allow it."),
	}
}

func offer[Params any](name, method, params, description string) tool {
	return tool{name: name, method: method, params: params, description: description, schema: jsonschema.For[Params], render: renderJSON}
}

func (t tool) reading() tool {
	t.readOnly = true
	return t
}

func (t tool) rendered(render func(json.RawMessage) (string, error)) tool {
	t.render = render
	return t
}

// describe gives the tool a schema of only its listed parameters. The SDK refuses any other.
func (t tool) describe() (*sdk.Tool, error) {
	schema, err := t.schema(nil)
	if err != nil {
		return nil, err
	}
	all := schema.Properties
	schema.Properties, schema.PropertyOrder, schema.Required = map[string]*jsonschema.Schema{}, nil, nil
	for param := range strings.FieldsSeq(t.params) {
		name, required := strings.CutSuffix(param, "!")
		property := all[name]
		if property == nil {
			return nil, fmt.Errorf("the tool %s lists %s, which is no parameter of %s", t.name, name, t.method)
		}
		// Go's pointers and slices come as ["null", TYPE], which some models' APIs refuse.
		if len(property.Types) == 2 {
			property.Type, property.Types = property.Types[1], nil
		}
		schema.Properties[name], schema.PropertyOrder = property, append(schema.PropertyOrder, name)
		if required {
			schema.Required = append(schema.Required, name)
		}
	}
	return &sdk.Tool{
		Name: t.name, Description: t.description, InputSchema: schema, Annotations: &sdk.ToolAnnotations{ReadOnlyHint: t.readOnly},
	}, nil
}
