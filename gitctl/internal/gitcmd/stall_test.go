package gitcmd

import (
	"errors"
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func TestOnlyAQueryThatDoesNothingIsStopped(t *testing.T) {
	const longPause = 3 * shortPatience
	run := func(verb, script string, stdin io.Reader) (string, error) {
		lastStall.Store(new(time.Now()))
		var output strings.Builder
		cmd := exec.Command("sh", "-c", script)
		cmd.Stdin, cmd.Stdout = stdin, &output
		err := runUnlessStalled(cmd, verb)
		return output.String(), err
	}
	if _, err := run("config", "sleep 600; true", nil); !errors.Is(err, errStalled) {
		t.Errorf("a query that sleeps: %v", err)
	}
	if _, err := run("fetch", "sleep 1", nil); err != nil {
		t.Errorf("a command that may wait: %v", err)
	}
	reader, writer := io.Pipe()
	time.AfterFunc(longPause, func() {
		_, err := io.WriteString(writer, "late")
		writer.CloseWithError(err)
	})
	if output, err := run("cat-file", "cat", reader); output != "late" || err != nil {
		t.Errorf("a query that waits for its input: %q, %v", output, err)
	}
}
