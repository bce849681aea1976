//go:build !failpoints

package server

func (*settings) readTestEnvironment() error { return nil }
