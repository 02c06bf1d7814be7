//go:build !linux

package main

func stopSampler() {}
