package main

import (
	"context"
	"fmt"
	"os"
	"strings"
)

// These are lines of a process's status in /proc.
const (
	residentSize = "VmRSS"
	privateSize  = "RssAnon" // without the program's file, which all runners share
)

// memoryOf returns a probe of the greatest such size among those processes, in MB.
func memoryOf(size string, pids ...int) probe {
	return func(context.Context) (greatest float64, _ error) {
		for _, pid := range pids {
			status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
			var kib float64
			if _, line, _ := strings.Cut(string(status), size+":"); err == nil {
				_, err = fmt.Sscan(line, &kib)
			}
			if err != nil {
				return 0, fmt.Errorf("read the %s of the process %d: %w", size, pid, err)
			}
			greatest = max(greatest, kib*1024/1e6)
		}
		return greatest, nil
	}
}
