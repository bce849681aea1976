package main_test

import (
	"strings"
	"testing"
	"time"
)

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

func wantContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, tail(text))
		}
	}
}

// waitUntil polls a condition, and fails the test if it never holds.
func waitUntil(t *testing.T, what string, holds func() bool) {
	t.Helper()
	if !eventually(30*time.Second, holds) {
		t.Fatalf("gave up waiting until %s", what)
	}
}

func eventually(limit time.Duration, holds func() bool) bool {
	deadline := time.Now().Add(limit)
	for pause := time.Millisecond; !holds(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

// tail shortens output for a failure message.
func tail(output string) string {
	const limit = 4000
	if len(output) > limit {
		return "…" + output[len(output)-limit:]
	}
	return output
}
