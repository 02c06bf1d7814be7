package config

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"strconv"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
)

const (
	// maxServices keeps one sandbox from taking a whole machine.
	maxServices = 8
	// defaultServiceMemory fits a database of test data.
	defaultServiceMemory Size = 1 << 30
)

var (
	// A service's name is part of its container's.
	validServiceName = lazyre.New(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$`)
	// usualPorts is where stock images listen, by the last part of their name.
	usualPorts = map[string]int{
		"postgres": 5432, "postgis": 5432, "pgvector": 5432, "mysql": 3306, "mariadb": 3306, "mongo": 27017,
		"redis": 6379, "valkey": 6379, "memcached": 11211, "rabbitmq": 5672, "nats": 4222,
	}
)

// A Service is a container beside each sandbox, and how to tell that it is ready.
type Service struct {
	sandbox.Service
	Port  int
	Ready string // a command for the sandbox that succeeds once it is, or ""
}

// readServices takes a map by name, as Compose has it, or a list.
func (s *Sandbox) readServices(r reader, n *node) error {
	if n.kind != listKind {
		if err := n.expect(mapKind); err != nil {
			return err
		}
	}
	s.Services = nil
	for _, child := range n.children {
		if child.kind == nullKind {
			continue
		}
		service, err := readService(r, child)
		if err != nil {
			return err
		}
		for _, other := range s.Services {
			if other.Name == service.Name {
				return child.wrong(invalid("two services are named "+other.Name, "give each its own name"))
			}
			if other.Port == service.Port {
				return child.wrong(invalid(fmt.Sprintf("%s has the port %d too", other.Name, other.Port), "they share one loopback, so have one listen on another"))
			}
		}
		s.Services = append(s.Services, service)
	}
	if len(s.Services) > maxServices {
		return n.wrong(invalid(fmt.Sprintf("there are more than %d services", maxServices), "keep those that the tests need"))
	}
	return nil
}

func readService(r reader, n *node) (s Service, err error) {
	s.Env = map[string]string{}
	ram := defaultServiceMemory
	if n.kind == scalarKind {
		s.Image, err = scalar(n, image)
	} else {
		err = keys{
			"name":    set(swarmLevel, &s.Name, label),
			"image":   set(swarmLevel, &s.Image, image),
			"env":     {lowest: swarmLevel, read: each(variable(s.Env))},
			"command": {lowest: swarmLevel, read: list(&s.Command, textItem)},
			"memory":  set(swarmLevel, &ram, memory),
			"port":    set(swarmLevel, &s.Port, servicePort),
			"ready":   set(swarmLevel, &s.Ready, text),
		}.read(r, n)
	}
	if err != nil {
		return s, err
	}
	kind, _, _ := strings.Cut(strings.ReplaceAll(path.Base(s.Image), "@", ":"), ":")
	s.Name, s.Port, s.Memory = cmp.Or(s.Name, n.name, kind), cmp.Or(s.Port, usualPorts[kind]), int64(ram)
	switch {
	case s.Image == "":
		return s, n.wrong(invalid("a service needs an image", "write it like {image: 'postgres:17', port: 5432}"))
	case !validServiceName().MatchString(s.Name):
		return s, n.wrong(unexpected(s.Name, "a service's name", "use letters, digits, '-' and '_'"))
	case s.Port == 0:
		return s, n.wrong(invalid("the service has no port", "set port to the one that it listens on, so that sandboxes can wait for it"))
	}
	return s, nil
}

func servicePort(s string) (int, error) {
	n, err := strconv.Atoi(s)
	if err != nil || n < 1 || n > math.MaxUint16 {
		return 0, unexpected(s, "a port", "write the one that the service listens on, like 5432; ports are not mapped")
	}
	return n, nil
}
