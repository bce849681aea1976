package autorun

import (
	"bytes"
	"encoding/json"
	"path"
	"strings"

	"stagefs/control"
)

// installScripts are those that npm, pnpm or yarn run as a part of installing.
var installScripts = []string{
	"preinstall", "install", "postinstall", "prepublish", "preprepare", "prepare", "postprepare", "dependencies", "pnpm:devPreinstall",
}

// HasScripts reports whether a change is one for InstallScripts to look into.
func HasScripts(change control.Change) bool {
	return path.Base(string(change.Path)) == "package.json" && change.Kind != control.Deleted && !change.Directory && !change.Ignored
}

// InstallScripts compares two versions of a package.json. It returns a reason like a Rule's if an
// install script is new or different, and otherwise "".
func InstallScripts(before, after []byte) (reason string) {
	now, err := scriptsOf(after)
	if err != nil {
		return "not readable as JSON, so it may have install scripts"
	}
	old, _ := scriptsOf(before) // then every script is new
	var changed []string
	for _, name := range installScripts {
		if now[name] != "" && now[name] != old[name] {
			changed = append(changed, name)
		}
	}
	if changed == nil {
		return ""
	}
	return "install scripts: " + strings.Join(changed, ", ")
}

func scriptsOf(manifest []byte) (map[string]string, error) {
	// A struct would also take "Scripts", which npm does not.
	var fields, scripts map[string]json.RawMessage
	if err := json.Unmarshal(bytes.TrimPrefix(manifest, []byte("\ufeff")), &fields); err != nil {
		return nil, err
	}
	// npm passes over what has the wrong type, too.
	_ = json.Unmarshal(fields["scripts"], &scripts)
	commands := map[string]string{}
	for name, encoded := range scripts {
		var command string
		_ = json.Unmarshal(encoded, &command)
		commands[name] = command
	}
	return commands, nil
}
