// Probe stands in for ov. As a runner it dials the link and becomes a shell that
// reads commands from it, and has it open as descriptor 3 for answers.
//
// As "probe runner --install DIR" it copies itself there, as ov does in a pod.
//
// As "probe group CMD..." or "probe session CMD..." it leaves a command running
// in a process group or a session of its own. As "probe exec CMD..." it becomes one.
package main

import (
	"errors"
	"flag"
	"log"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

func main() {
	var err error
	if mode := os.Args[1]; mode == "runner" && os.Args[2] == "--install" {
		err = install(os.Args[3])
	} else if mode == "runner" {
		err = runner(os.Args[2:])
	} else if mode == "exec" {
		err = syscall.Exec(os.Args[2], os.Args[2:], os.Environ())
	} else {
		cmd := exec.Command(os.Args[2], os.Args[3:]...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: mode == "group", Setsid: mode == "session"}
		err = cmd.Start()
	}
	if err != nil {
		log.Fatal(err)
	}
}

func install(dir string) error {
	self, err := os.ReadFile("/proc/self/exe")
	return errors.Join(err, os.WriteFile(dir+"/ov", self, 0o755))
}

// dial leaves TLS out, since a shell is to speak on the connection.
func dial(link string) (net.Conn, error) {
	if address, remote := strings.CutPrefix(link, "tls://"); remote {
		return net.Dial("tcp", address)
	}
	if err := os.Chdir(link); err != nil {
		return nil, err
	}
	return net.Dial("unix", "link.sock")
}

func runner(args []string) error {
	for _, name := range []string{"link", "work", "home", "objects", "plugins"} {
		flag.Func(name, "", func(path string) error { return os.Setenv("ARG_"+strings.ToUpper(name), path) })
	}
	if err := errors.Join(flag.CommandLine.Parse(args), os.Setenv("PROBE", os.Args[0])); err != nil {
		return err
	}
	conn, err := dial(os.Getenv("ARG_LINK"))
	if err != nil {
		return err
	}
	file, err := conn.(interface{ File() (*os.File, error) }).File()
	if err != nil {
		return err
	}
	if err := errors.Join(unix.Dup2(int(file.Fd()), 0), unix.SetNonblock(0, false), os.Chdir(os.Getenv("ARG_WORK"))); err != nil {
		return err
	}
	return syscall.Exec("/bin/sh", []string{"sh", "-c", "exec /bin/sh -s 3>&0"}, os.Environ())
}
