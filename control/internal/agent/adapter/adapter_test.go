package adapter_test

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "stagefs/control/internal/agent/adapter"
)

type parsed struct {
	line string
	want []Event
}

var claudeLines = []parsed{
	{`{"type":"system","subtype":"init","session_id":"85c8-1a26"}`, []Event{{Kind: Began, Text: "85c8-1a26"}}},
	{`{"type":"system","subtype":"init","session_id":"--continue"}`, nil},
	{`{"type":"system","subtype":"api_retry","error":"overloaded"}`, []Event{{Kind: Warning, Text: "retrying a request that failed: overloaded"}}},
	{`{"type":"system","subtype":"permission_denied","message":"a string, where others have an object"}`, nil},
	{`{"type":"stream_event","event":{"delta":{"type":"text_delta","text":"I "}},"parent_tool_use_id":null}`, []Event{{Kind: Words, Text: "I "}}},
	{`{"type":"stream_event","event":{"delta":{"type":"text_delta","text":"aside"}},"parent_tool_use_id":"t0"}`, nil},
	{
		`{"type":"assistant","message":{"content":[{"type":"text","text":"Now"},{"type":"tool_use","id":"t1","name":"Bash","input":{"pattern":7,"command":"ls"}}]}}`,
		[]Event{{Kind: Said, Text: "Now"}, {Kind: ToolBegan, ID: "t1", Text: "Bash ls"}},
	},
	{`{"type":"assistant","error":"unknown","message":{"content":[{"type":"text","text":"API Error"}]}}`, nil},
	{`{"type":"user","message":{"content":[{"type":"text","text":"echo"},{"type":"tool_result","tool_use_id":"t1"}]}}`, []Event{{Kind: ToolEnded, ID: "t1"}}},
	{
		`{"type":"result","subtype":"success","result":"Done","permission_denials":[{"tool_name":"Bash"}],` +
			`"usage":{"input_tokens":1,"cache_creation_input_tokens":20,"cache_read_input_tokens":300,"output_tokens":4}}` + "\r\n",
		[]Event{{Kind: Denied, Text: "Bash"}, {Kind: Said, Text: "Done"}, {Kind: Finished, Tokens: Tokens{321, 4}}},
	},
	{`{"type":"result","subtype":"success","is_error":true,"result":"API Error: 400"}`, []Event{{Kind: Failed, Text: "API Error: 400"}, {Kind: Finished}}},
	{`{"type":"result","subtype":"error_max_turns"}`, []Event{{Kind: Failed, Text: "error_max_turns"}, {Kind: Finished}}},
	{`{"type":"result","is_error":true,"errors":["a","b"]}`, []Event{{Kind: Failed, Text: "a; b"}, {Kind: Finished}}},
	{`{"type":"result","result":"cut sh`, nil},
}

var codexLines = []parsed{
	{`{"type":"thread.started","thread_id":"01a2-6507"}`, []Event{{Kind: Began, Text: "01a2-6507"}}},
	{`{"type":"thread.started","thread_id":"a b"}`, nil},
	{`{"type":"item.completed","item":{"id":"i0","type":"error","message":"unknown model"}}`, []Event{{Kind: Warning, Text: "unknown model"}}},
	{`{"type":"item.completed","item":{"id":"i1","type":"agent_message","text":"Done"}}`, []Event{{Kind: Said, Text: "Done"}}},
	{`{"type":"item.started","item":{"id":"i2","type":"todo_list"}}`, nil},
	{`{"type":"item.started","item":{"id":"i3","type":"file_change","changes":[{"path":"a"},{"path":"b"}]}}`, []Event{{Kind: ToolBegan, ID: "i3", Text: "Edit a b"}}},
	{`{"type":"item.completed","item":{"id":"i4","type":"command_execution","command":"false","status":"failed"}}`, []Event{{Kind: ToolEnded, ID: "i4"}}},
	{
		`{"type":"item.completed","item":{"id":"i5","type":"command_execution","command":"ls","status":"declined"}}`,
		[]Event{{Kind: Denied, Text: "Run ls"}, {Kind: ToolEnded, ID: "i5"}},
	},
	{
		`{"type":"item.completed","item":{"id":"i6","type":"command_execution","command":"ls","status":"failed","aggregated_output":"bwrap: no\n"}}`,
		[]Event{{Kind: Denied, Text: "Run ls (bwrap: no)"}, {Kind: ToolEnded, ID: "i6"}},
	},
	{`{"type":"error","message":"Reconnecting"}`, []Event{{Kind: Warning, Text: "Reconnecting"}}},
	{`{"type":"turn.failed","error":{"message":"bad model"}}`, []Event{{Kind: Failed, Text: "bad model"}}},
	{`{"type":"turn.completed","usage":{"input_tokens":400,"output_tokens":28}}`, []Event{{Kind: Finished, Tokens: Tokens{400, 28}}}},
	{`warning: not JSON`, nil},
}

func named(t testing.TB, name string) Adapter {
	a, err := Named(name, nil)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestParse(t *testing.T) {
	for name, lines := range map[string][]parsed{"claude": claudeLines, "codex": codexLines} {
		for _, c := range lines {
			if got := named(t, name).Parse([]byte(c.line)); !slices.Equal(got, c.want) {
				t.Errorf("%s: %s\n got %+v\nwant %+v", name, c.line, got, c.want)
			}
		}
	}
}

func TestCodexLogsItsRefusals(t *testing.T) {
	for problem, want := range map[string][]Kind{
		"patch rejected: writing is blocked by read-only sandbox": {Denied},
		"`rm -f x` rejected: not permitted. Use a safer approach": {Warning},
		"apply_patch verification failed":                         nil,
	} {
		var got []Kind
		for _, event := range named(t, "codex").ParseStderr([]byte("10:23Z ERROR codex_core::tools::router: error=" + problem)) {
			got = append(got, event.Kind)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", problem, got, want)
		}
	}
}

func FuzzClaude(f *testing.F) { fuzzParse(f, "claude", claudeLines) }
func FuzzCodex(f *testing.F)  { fuzzParse(f, "codex", codexLines) }

func fuzzParse(f *testing.F, name string, seeds []parsed) {
	for _, seed := range seeds {
		f.Add([]byte(seed.line))
	}
	parse, safeArgument := named(f, name).Parse, regexp.MustCompile(`^\w[\w-]*$`)
	f.Fuzz(func(t *testing.T, line []byte) {
		for _, event := range parse(line) {
			switch {
			case !json.Valid(line):
				t.Errorf("%+v from a line that is not JSON", event)
			case event.Kind < Began || event.Kind > Finished, event.Tokens.Input < 0, event.Tokens.Output < 0:
				t.Errorf("impossible event %+v", event)
			case event.Kind == Began && !safeArgument.MatchString(event.Text):
				t.Errorf("the conversation %q is not safe as an argument", event.Text)
			case event.Kind == Failed && event.Text == "":
				t.Error("a failure with no reason")
			}
		}
	})
}

func TestThePromptIsNoArgumentAndTheUsersOptionsWin(t *testing.T) {
	for name, option := range map[string]string{"claude": "--permission-mode", "codex": "--sandbox"} {
		launch := named(t, name).Start(Call{Prompt: "--secret", Model: "-m", Args: []string{option + "=mine"}})
		args, stdin := launch.Args, launch.Stdin
		line := strings.Join(args, " ")
		if strings.Contains(line, "secret") || !strings.Contains(string(stdin), "--secret") ||
			strings.Count(line, option) != 1 || !slices.Contains(args, "--model=-m") {
			t.Errorf("%s %s <<< %s", name, line, stdin)
		}
	}
}
