//go:build !linux

package main

func platformWorkerMode(string) worker { return nil }
