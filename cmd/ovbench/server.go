package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// stopGrace is how long a fleet has to stop before it is killed.
	stopGrace = 30 * time.Second
	// logTail is how many of a dead fleet's last lines are shown.
	logTail = 10
)

var servingAt = regexp.MustCompile(`"msg":"serving","url":"http://([^"]+)"`)

// A server is one process of ov serve.
type server struct {
	*os.Process
	address string
	halted  atomic.Bool
	exited  chan struct{}
}

// serve starts ov serve on the fleet's folder, and returns once it is serving.
func (f *fleet) serve(ctx context.Context) error {
	logFile, err := os.OpenFile(f.data+".log", os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	cmd := exec.Command(f.ov, "serve", "--sandbox", f.sandbox, "--port", "0", "--data", f.data, "--config", f.config)
	if f.cluster != nil {
		cmd.Args = append(cmd.Args, f.cluster.flags...)
	}
	cmd.Env = append(environWithout("OVERSTORY_"), "no_proxy=127.0.0.1", "OVERSTORY_TOKEN="+f.token, "OVERSTORY_BENCH_KEY=not-the-key-of-any-provider")
	// Ctrl-C must not reach it: our signal would be its second, and end it in the middle of making a container.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	log, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		_ = logFile.Close()
		return fmt.Errorf("start ov serve: %w", err)
	}

	s, address := &server{Process: cmd.Process, exited: make(chan struct{})}, make(chan string, 1)
	go func() {
		defer close(s.exited)
		defer logFile.Close()
		var tail []string
		for lines := bufio.NewScanner(io.TeeReader(log, logFile)); lines.Scan(); {
			if match := servingAt.FindStringSubmatch(lines.Text()); match != nil {
				address <- match[1]
			}
			tail = append(tail[max(0, len(tail)+1-logTail):], lines.Text())
		}
		if _ = cmd.Wait(); !s.halted.Load() { // ProcessState says the same, and describes a clean exit too
			f.died(fmt.Errorf("ov serve ended (%v):\n%s", cmd.ProcessState, strings.Join(tail, "\n")))
		}
	}()
	select {
	case s.address = <-address:
		f.server.Store(s)
		return nil
	case <-ctx.Done():
		s.halt(syscall.SIGTERM)
		return context.Cause(ctx)
	}
}

// halt ends the fleet's process with that signal, and returns when it has gone.
func (f *fleet) halt(signal syscall.Signal) {
	if s := f.server.Swap(nil); s != nil {
		s.halt(signal)
	}
}

func (s *server) halt(signal syscall.Signal) {
	s.halted.Store(true)
	_ = s.Signal(signal) // it may have exited
	defer time.AfterFunc(stopGrace, func() { _ = s.Kill() }).Stop()
	<-s.exited
}
