//go:build !failpoints

package server

func (*tunables) readTestEnvironment() error { return nil }
