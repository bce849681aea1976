package repo

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
)

// Setting is one value in a configuration file. Git gives the section and name of Key in lower case.
type Setting struct{ Key, Value string }

// Config is the content of one configuration file, in order.
type Config []Setting

// ReadConfig parses the file "config" in a git directory as data: it follows no include.
func ReadConfig(ctx context.Context, gitDir Dir) (Config, error) {
	return ReadConfigFile(ctx, gitDir, "config")
}

// ReadConfigFile is ReadConfig for a file of any name.
func ReadConfigFile(ctx context.Context, dir Dir, name string) (Config, error) {
	text, err := dir.Read(name)
	if err != nil || text == "" {
		return nil, err
	}
	out, err := gitcmd.Git{Dir: "/", Isolated: true}.Output(ctx, text, "config", "--file", "-", "--no-includes", "--list", "-z")
	return ParseConfig(out), err
}

// ParseConfig reads the output of `git config --list -z`.
func ParseConfig(listing string) Config {
	var config Config
	for _, record := range gitcmd.Split(listing, "\x00") {
		key, value, hasValue := strings.Cut(record, "\n")
		if !hasValue {
			value = "true"
		}
		config = append(config, Setting{key, value})
	}
	return config
}

// Get returns the last value of a key, or "".
func (c Config) Get(key string) string {
	for _, setting := range slices.Backward(c) {
		if setting.Key == key {
			return setting.Value
		}
	}
	return ""
}

// Format is how a repository stores things. The zero value is SHA-1 with refs in files.
type Format struct{ SHA256, Reftable bool }

// Format returns the format that the configuration declares.
func (c Config) Format() Format {
	return Format{SHA256: c.Get("extensions.objectformat") == "sha256", Reftable: c.Get("extensions.refstorage") == "reftable"}
}

// ZeroID is the object name that stands for nothing.
func (f Format) ZeroID() string {
	if f.SHA256 {
		return strings.Repeat("0", 64)
	}
	return strings.Repeat("0", 40)
}

// EmptyID returns the name of the empty object of a kind, "blob" or "tree".
func (f Format) EmptyID(kind string) string { return f.ObjectID(kind, nil) }

// ObjectID returns the name of an object.
func (f Format) ObjectID(kind string, content []byte) string {
	sum := sha1.New()
	if f.SHA256 {
		sum = sha256.New()
	}
	sum.Write(fmt.Appendf(nil, "%s %d\x00", kind, len(content)))
	sum.Write(content)
	return fmt.Sprintf("%x", sum.Sum(nil))
}
