package main

import _ "unsafe" // for go:linkname

// From its initializer on, the NATS server's package samples the process's CPU time
// every second, until it cannot read this file. It has no switch.
//
//go:linkname sampledFile github.com/nats-io/nats-server/v2/server/pse.procStatFile
var sampledFile string

// stopSampler ends that, which is most of what an idle runner would cost. Only
// the name's length changes, so a sample that is under way sees one name or the other.
func stopSampler() { sampledFile = sampledFile[:0] }
